/* Pinned host memory. The driver registers a range once for all GPUs, so its users are counted. */
#include <stdlib.h>

#include "base/error.h"
#include "device/cuda/gpu.h"

typedef struct pinned_range {
    struct pinned_range *next;
    void *memory;
    size_t bytes;
    rdl_device *registrar; /* whose context holds the registration */
    int users;
} pinned_range;

static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static pinned_range *ranges;

/* The link to the range that starts at `memory`, or the NULL one at the end. */
static pinned_range **find_range(const void *memory)
{
    pinned_range **link = &ranges;
    while (*link && (*link)->memory != memory)
        link = &(*link)->next;
    return link;
}

static rdl_status register_range(const pinned_range *range)
{
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUDA_RETURN(cuda_enter_relaxed(range->registrar),
                cuda.cuMemHostRegister(range->memory, range->bytes, flags), "pin host memory");
}

static rdl_status unregister_range(const pinned_range *range)
{
    CUDA_RETURN(cuda_enter_relaxed(range->registrar), cuda.cuMemHostUnregister(range->memory),
                "unpin host memory");
}

static rdl_status address_on(rdl_device *device, void *memory, CUdeviceptr *address)
{
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuMemHostGetDevicePointer(address, memory, 0),
                "map host memory for the GPU");
}

static rdl_status add_user(rdl_device *device, void *memory, size_t bytes)
{
    pinned_range **link = find_range(memory);
    if (*link) {
        REQUIRE(bytes <= (*link)->bytes, "cannot pin %zu bytes at %p: %zu are pinned there already",
                bytes, memory, (*link)->bytes);
        (*link)->users++;
        return RDL_OK;
    }
    pinned_range *range = malloc(sizeof *range);
    if (!range)
        return error_no_memory("a pinned range");
    *range = (pinned_range){.memory = memory, .bytes = bytes, .registrar = device, .users = 1};
    rdl_status status = register_range(range);
    if (status == RDL_OK)
        *link = range;
    else
        free(range);
    return status;
}

static rdl_status drop_user(void *memory)
{
    pinned_range **link = find_range(memory);
    pinned_range *range = *link;
    REQUIRE(range, "cannot unpin %p: no pinned range starts there", memory);
    if (--range->users > 0)
        return RDL_OK;
    *link = range->next;
    rdl_status status = unregister_range(range);
    free(range);
    return status;
}

rdl_status cuda_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address)
{
    CUdeviceptr mapped = 0;
    (void)pthread_mutex_lock(&ranges_lock);
    rdl_status status = add_user(device, memory, bytes);
    if (status == RDL_OK) {
        status = address_on(device, memory, &mapped);
        if (status != RDL_OK)
            (void)drop_user(memory);
    }
    (void)pthread_mutex_unlock(&ranges_lock);
    *address = mapped;
    return status;
}

rdl_status cuda_unpin(rdl_device *device, void *memory)
{
    (void)device;
    (void)pthread_mutex_lock(&ranges_lock);
    rdl_status status = drop_user(memory);
    (void)pthread_mutex_unlock(&ranges_lock);
    return status;
}
