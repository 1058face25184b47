/* Pinned host memory. */
#include "device/cuda/gpu.h"

static rdl_status register_range(rdl_device *device, void *memory, size_t bytes)
{
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuMemHostRegister(memory, bytes, flags),
                "pin host memory");
}

static rdl_status unregister_range(rdl_device *device, void *memory)
{
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuMemHostUnregister(memory), "unpin host memory");
}

static CUresult map_range(void *memory, uint64_t *address)
{
    CUdeviceptr mapped = 0;
    CUresult result = cuda.cuMemHostGetDevicePointer(&mapped, memory, 0);
    *address = mapped;
    return result;
}

static rdl_status address_on(rdl_device *device, void *memory, uint64_t *address)
{
    CUDA_RETURN(cuda_enter_relaxed(device), map_range(memory, address),
                "map host memory for the GPU");
}

static gpu_pins pins = {register_range, unregister_range, address_on, PTHREAD_MUTEX_INITIALIZER,
                        NULL};

rdl_status cuda_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address)
{
    return gpu_pin(&pins, device, memory, bytes, address);
}

rdl_status cuda_unpin(rdl_device *device, void *memory)
{
    (void)device;
    return gpu_unpin(&pins, memory);
}
