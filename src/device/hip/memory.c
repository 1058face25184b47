/* GPU memory: allocating and pinning it, telling its kinds apart, and sharing it between processes.
 */
#include <string.h>

#include "device/hip/gpu.h"

_Static_assert(sizeof(hip_handle) == sizeof(device_handle), "a handle is the runtime's own");

rdl_status hip_alloc(rdl_device *device, size_t bytes, void **memory)
{
    HIP_RETURN(device, hip.hipMalloc(memory, bytes), "allocate GPU memory");
}

/* Ordinary memory is coherent with other GPUs only between kernels. */
rdl_status hip_alloc_for_peers(rdl_device *device, size_t bytes, void **memory)
{
    HIP_RETURN(device, hip.hipExtMallocWithFlags(memory, bytes, HIP_FINE_GRAINED),
               "allocate GPU memory");
}

rdl_status hip_free(rdl_device *device, void *memory)
{
    if (!memory)
        return RDL_OK;
    HIP_RETURN(device, hip.hipFree(memory), "free GPU memory");
}

/* Such memory is fine-grained unless a flag says otherwise: a running kernel sees the host's
 * writes. */
static rdl_status register_range(rdl_device *device, void *memory, size_t bytes)
{
    HIP_RETURN(device, hip.hipHostRegister(memory, bytes, HIP_PIN_PORTABLE | HIP_PIN_MAPPED),
               "pin host memory");
}

static rdl_status unregister_range(rdl_device *device, void *memory)
{
    HIP_RETURN(device, hip.hipHostUnregister(memory), "unpin host memory");
}

/* The GPU's address of registered memory is seldom the host's. */
static int map_range(const void *memory, uint64_t *address)
{
    void *mapped = NULL;
    int result = hip.hipHostGetDevicePointer(&mapped, (void *)memory, 0);
    *address = (uintptr_t)mapped;
    return result;
}

static rdl_status address_on(rdl_device *device, void *memory, uint64_t *address)
{
    HIP_RETURN(device, map_range(memory, address), "map host memory for the GPU");
}

static gpu_pins pins = {register_range, unregister_range, address_on, PTHREAD_MUTEX_INITIALIZER,
                        NULL};

rdl_status hip_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address)
{
    return gpu_pin(&pins, device, memory, bytes, address);
}

rdl_status hip_unpin(rdl_device *device, void *memory)
{
    (void)device;
    return gpu_unpin(&pins, memory);
}

/* The runtime writes a boolean as one byte and an id as four, so these are zeroed words. The kind
 * of memory is not asked for, since ROCm 6 changed its numbers. */
typedef struct pointer_facts {
    void *on_host; /* NULL for device memory */
    uint64_t managed;
    uint64_t id;
    int ordinal; /* negative for a pointer that the runtime does not know */
} pointer_facts;

static int ask_about(const void *pointer, pointer_facts *facts)
{
    int questions[] = {HIP_ASK_HOST_POINTER, HIP_ASK_MANAGED, HIP_ASK_BUFFER_ID, HIP_ASK_ORDINAL};
    void *answers[] = {&facts->on_host, &facts->managed, &facts->id, &facts->ordinal};
    *facts = (pointer_facts){.ordinal = -1};
    return hip.hipDrvPointerGetAttributes(sizeof questions / sizeof *questions, questions, answers,
                                          (void *)pointer);
}

/* The attribute for a size has 32 bits, so the range is asked for apart. HIP cannot say whether it
 * would export an allocation: if it will not, export_memory() fails and the call is staged. */
static int find_range(const void *pointer, const pointer_facts *facts, device_pointer *description)
{
    void *base = NULL;
    size_t bytes = 0;
    int result = hip.hipMemGetAddressRange(&base, &bytes, (void *)pointer);
    if (result != HIP_OK || (uintptr_t)pointer - (uintptr_t)base >= bytes)
        return result;
    description->base = (uintptr_t)base;
    description->bytes = bytes;
    description->exportable =
        description->kind == DEVICE_MEMORY_OWN && !facts->managed && facts->id;
    return HIP_OK;
}

static int examine(const rdl_device *device, const void *pointer, bool fully,
                   device_pointer *description)
{
    pointer_facts facts;
    int result = ask_about(pointer, &facts);
    if (result != HIP_OK || facts.ordinal < 0)
        return result;
    description->id = facts.id;
    if (facts.on_host && !facts.managed) {
        uint64_t address = 0;
        result = map_range(facts.on_host, &address);
        if (result == HIP_OK)
            *description =
                (device_pointer){.kind = DEVICE_MEMORY_PINNED, .address = address, .id = facts.id};
        return result;
    }
    bool own = facts.managed || facts.ordinal == device->info.ordinal;
    description->kind = own ? DEVICE_MEMORY_OWN : DEVICE_MEMORY_FOREIGN;
    return fully ? find_range(pointer, &facts, description) : HIP_OK;
}

static void describe(rdl_device *device, const void *pointer, bool fully,
                     device_pointer *description)
{
    *description = (device_pointer){.kind = DEVICE_MEMORY_PAGEABLE, .address = (uintptr_t)pointer};
    hip_visit visit = hip_enter(device);
    (void)hip_leave(&visit, visit.result == HIP_OK ? examine(device, pointer, fully, description)
                                                   : visit.result);
}

void hip_describe(rdl_device *device, const void *pointer, device_pointer *description)
{
    describe(device, pointer, true, description);
}

void hip_locate(rdl_device *device, const void *pointer, device_pointer *description)
{
    describe(device, pointer, false, description);
}

static int export_handle(uint64_t base, device_handle *handle)
{
    hip_handle exported = {0};
    int result = hip.hipIpcGetMemHandle(&exported, (void *)base);
    memcpy(handle, &exported, sizeof exported);
    return result;
}

rdl_status hip_export_memory(rdl_device *device, uint64_t base, device_handle *handle)
{
    HIP_RETURN(device, export_handle(base, handle), "share GPU memory with another process");
}

static int open_handle(const device_handle *handle, uint64_t *base)
{
    hip_handle exported;
    memcpy(&exported, handle, sizeof exported);
    void *address = NULL;
    int result = hip.hipIpcOpenMemHandle(&address, exported, HIP_OPEN_LAZILY);
    if (result == HIP_INVALID_VALUE && hip.major == 5) {
        (void)hip.hipGetLastError();
        result = hip.hipIpcOpenMemHandle(&address, exported, 0);
    }
    *base = (uintptr_t)address;
    return result;
}

rdl_status hip_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base)
{
    HIP_RETURN(device, open_handle(handle, base), "map a peer's GPU memory");
}

rdl_status hip_close_memory(rdl_device *device, uint64_t base)
{
    HIP_RETURN(device, hip.hipIpcCloseMemHandle((void *)base), "unmap a peer's GPU memory");
}
