/* GPU memory: allocating it, telling its kinds apart, and sharing it between processes. */
#include <stdlib.h>
#include <string.h>

#include "device/cuda/gpu.h"

_Static_assert(sizeof(CUipcMemHandle) == sizeof(device_handle), "a handle is the driver's own");

static CUresult allocate(size_t bytes, void **memory)
{
    CUdeviceptr address = 0;
    CUresult result = cuda.cuMemAlloc(&address, bytes);
    *memory = (void *)address;
    return result;
}

rdl_status cuda_alloc(rdl_device *device, size_t bytes, void **memory)
{
    CUDA_RETURN(cuda_enter_relaxed(device), allocate(bytes, memory), "allocate GPU memory");
}

rdl_status cuda_free(rdl_device *device, void *memory)
{
    if (!memory)
        return RDL_OK;
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuMemFree((CUdeviceptr)memory), "free GPU memory");
}

/* All zeros for a pointer that the driver does not know. It writes its booleans as one byte or as
 * four, so they are zeroed words here. */
typedef struct pointer_facts {
    unsigned type; /* a CUmemorytype */
    unsigned managed;
    unsigned exportable;
    int ordinal;
    CUdeviceptr address; /* in the current context, or 0 if that cannot reach it */
    CUdeviceptr base;
    size_t bytes;
    unsigned long long id;
} pointer_facts;

/* How many of the questions below it takes. */
enum {
    TO_LOCATE = 4,
    TO_DESCRIBE = 8
};

static bool ask_about(rdl_device *device, const void *pointer, unsigned count, pointer_facts *facts)
{
    CUpointer_attribute questions[TO_DESCRIBE] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,
    };
    void *answers[] = {&facts->type,       &facts->managed, &facts->ordinal, &facts->address,
                       &facts->exportable, &facts->base,    &facts->bytes,   &facts->id};
    cuda_visit visit = cuda_enter(device);
    CUresult result = visit.result;
    if (result == CUDA_SUCCESS)
        result = cuda.cuPointerGetAttributes(count, questions, answers, (CUdeviceptr)pointer);
    cuda_leave(&visit);
    return result == CUDA_SUCCESS;
}

/* Pools and mapped ranges are device memory like any other, only not exportable. */
static device_memory_kind kind_of(const rdl_device *device, const pointer_facts *facts)
{
    if (facts->managed)
        return DEVICE_MEMORY_OWN;
    if (facts->type == CU_MEMORYTYPE_DEVICE)
        return facts->ordinal == device->info.ordinal ? DEVICE_MEMORY_OWN : DEVICE_MEMORY_FOREIGN;
    if (facts->type == CU_MEMORYTYPE_HOST && facts->address)
        return DEVICE_MEMORY_PINNED;
    return DEVICE_MEMORY_PAGEABLE;
}

static void describe(rdl_device *device, const void *pointer, unsigned questions,
                     device_pointer *description)
{
    *description = (device_pointer){.kind = DEVICE_MEMORY_PAGEABLE, .address = (uintptr_t)pointer};
    pointer_facts facts = {0};
    if (!ask_about(device, pointer, questions, &facts))
        return;
    description->kind = kind_of(device, &facts);
    if (description->kind == DEVICE_MEMORY_PAGEABLE)
        return;
    if (description->kind == DEVICE_MEMORY_PINNED)
        description->address = facts.address;
    description->id = facts.id;
    if ((uintptr_t)pointer - facts.base >= facts.bytes)
        return;
    description->base = facts.base;
    description->bytes = facts.bytes;
    description->exportable =
        description->kind == DEVICE_MEMORY_OWN && facts.exportable && !facts.managed;
}

void cuda_describe(rdl_device *device, const void *pointer, device_pointer *description)
{
    describe(device, pointer, TO_DESCRIBE, description);
}

void cuda_locate(rdl_device *device, const void *pointer, device_pointer *description)
{
    describe(device, pointer, TO_LOCATE, description);
}

static CUresult export_handle(uint64_t base, device_handle *handle)
{
    CUipcMemHandle exported = {0};
    CUresult result = cuda.cuIpcGetMemHandle(&exported, base);
    memcpy(handle, &exported, sizeof exported);
    return result;
}

rdl_status cuda_export_memory(rdl_device *device, uint64_t base, device_handle *handle)
{
    CUDA_RETURN(cuda_enter_relaxed(device), export_handle(base, handle),
                "share GPU memory with another process");
}

/* Several communicators may map one allocation. The driver counts the openings of a handle, but
 * fails one of two that come at once, and compute-sanitizer takes the first closing for the last.
 * So all closings are put off until the last. */
typedef struct mapping {
    const rdl_device *device;
    uint64_t base;
    uint64_t openings;
    uint64_t closings;
    struct mapping *next;
} mapping;

static pthread_mutex_t mapping_lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *mappings;

/* Returns the end of the list if there is none. */
static mapping **find_mapping(const rdl_device *device, uint64_t base)
{
    mapping **at = &mappings;
    while (*at && ((*at)->device != device || (*at)->base != base))
        at = &(*at)->next;
    return at;
}

static CUresult close_handle(const rdl_device *device, uint64_t base)
{
    (void)pthread_mutex_lock(&mapping_lock);
    mapping **at = find_mapping(device, base);
    mapping *m = *at;
    CUresult result = m ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    if (m && ++m->closings == m->openings) {
        while (m->closings-- > 0 && result == CUDA_SUCCESS)
            result = cuda.cuIpcCloseMemHandle(base);
        *at = m->next;
        free(m);
    }
    (void)pthread_mutex_unlock(&mapping_lock);
    return result;
}

static CUresult count_opening(const rdl_device *device, uint64_t base)
{
    mapping **at = find_mapping(device, base);
    if (*at) {
        (*at)->openings++;
        return CUDA_SUCCESS;
    }
    *at = malloc(sizeof **at);
    if (!*at) {
        (void)cuda.cuIpcCloseMemHandle(base);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    **at = (mapping){device, base, .openings = 1};
    return CUDA_SUCCESS;
}

static CUresult open_handle(const rdl_device *device, const device_handle *handle, uint64_t *base)
{
    CUipcMemHandle exported;
    memcpy(&exported, handle, sizeof exported);
    CUdeviceptr address = 0;
    (void)pthread_mutex_lock(&mapping_lock);
    CUresult result =
        cuda.cuIpcOpenMemHandle(&address, exported, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (result == CUDA_SUCCESS)
        result = count_opening(device, address);
    (void)pthread_mutex_unlock(&mapping_lock);
    *base = address;
    return result;
}

rdl_status cuda_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base)
{
    CUDA_RETURN(cuda_enter_relaxed(device), open_handle(device, handle, base),
                "map a peer's GPU memory");
}

rdl_status cuda_close_memory(rdl_device *device, uint64_t base)
{
    CUDA_RETURN(cuda_enter_relaxed(device), close_handle(device, base),
                "unmap a peer's GPU memory");
}
