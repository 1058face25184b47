/* Pinned host memory. A driver registers a range once for all GPUs, so its users are counted. */
#include <stdlib.h>

#include "base/error.h"
#include "device/gpu/common.h"

typedef struct pinned_range {
    struct pinned_range *next;
    void *memory;
    size_t bytes;
    rdl_device *registrar; /* whose context holds the registration */
    int users;
} pinned_range;

/* The link to the range that starts at `memory`, or the NULL one at the end. */
static pinned_range **find_range(gpu_pins *pins, const void *memory)
{
    pinned_range **link = &pins->ranges;
    while (*link && (*link)->memory != memory)
        link = &(*link)->next;
    return link;
}

static rdl_status add_user(gpu_pins *pins, rdl_device *device, void *memory, size_t bytes)
{
    pinned_range **link = find_range(pins, memory);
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
    rdl_status status = pins->register_range(device, memory, bytes);
    if (status == RDL_OK)
        *link = range;
    else
        free(range);
    return status;
}

static rdl_status drop_user(gpu_pins *pins, void *memory)
{
    pinned_range **link = find_range(pins, memory);
    pinned_range *range = *link;
    REQUIRE(range, "cannot unpin %p: no pinned range starts there", memory);
    if (--range->users > 0)
        return RDL_OK;
    *link = range->next;
    rdl_status status = pins->unregister_range(range->registrar, memory);
    free(range);
    return status;
}

rdl_status gpu_pin(gpu_pins *pins, rdl_device *device, void *memory, size_t bytes,
                   uint64_t *address)
{
    uint64_t mapped = 0;
    (void)pthread_mutex_lock(&pins->lock);
    rdl_status status = add_user(pins, device, memory, bytes);
    if (status == RDL_OK) {
        status = pins->address_on(device, memory, &mapped);
        if (status != RDL_OK)
            (void)drop_user(pins, memory);
    }
    (void)pthread_mutex_unlock(&pins->lock);
    *address = mapped;
    return status;
}

rdl_status gpu_unpin(gpu_pins *pins, void *memory)
{
    (void)pthread_mutex_lock(&pins->lock);
    rdl_status status = drop_user(pins, memory);
    (void)pthread_mutex_unlock(&pins->lock);
    return status;
}
