/* The user's kernels: loading, sizing and launching them. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/cuda/gpu.h"

#define FATBIN_MAGIC 0xba55ed50u

struct device_kernel {
    CUmodule module;
    CUfunction function;
    gpu_limits most;
};

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t body_bytes;
} fatbin_header;

/* The driver takes no size, and would read past the end of an image that was cut short. */
static bool is_whole(const void *image, size_t bytes)
{
    Elf64_Ehdr elf = {0};
    fatbin_header fatbin;
    memcpy(&elf, image, bytes < sizeof elf ? bytes : sizeof elf);
    memcpy(&fatbin, &elf, sizeof fatbin);
    if (memcmp(elf.e_ident, ELFMAG, SELFMAG) == 0)
        return gpu_elf_is_whole(image, bytes);
    if (fatbin.magic == FATBIN_MAGIC)
        return bytes >= sizeof fatbin &&
               gpu_lies_within(fatbin.header_bytes, fatbin.body_bytes, bytes);
    return true;
}

static CUresult read_limits(const cuda_gpu *gpu, device_kernel *kernel)
{
    int declared = 0;
    int most = 0;
    CUresult result = cuda.cuFuncGetAttribute(
        &kernel->most.threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function);
    if (result == CUDA_SUCCESS)
        result = cuda.cuFuncGetAttribute(&declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                         kernel->function);
    if (result == CUDA_SUCCESS)
        result = cuda.cuDeviceGetAttribute(
            &most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu->handle);
    kernel->most.shared_bytes = most - declared;
    if (result == CUDA_SUCCESS)
        result = cuda.cuFuncSetAttribute(kernel->function,
                                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         kernel->most.shared_bytes);
    return result;
}

static rdl_status load(rdl_device *device, const void *image, const char *name,
                       device_kernel *kernel)
{
    cuda_visit visit = cuda_enter_relaxed(device);
    CUresult result = visit.result;
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleLoadData(&kernel->module, image);
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&kernel->function, kernel->module, name);
    if (result == CUDA_SUCCESS)
        result = read_limits(cuda_gpu_of(device), kernel);
    cuda_leave(&visit);
    if (result == CUDA_ERROR_NOT_FOUND)
        return error_set(RDL_NOT_FOUND, "the image has no kernel %s", name);
    return cuda_check(result, "load the image as a cubin, a fatbin or PTX");
}

rdl_status cuda_kernel_load(rdl_device *device, const void *image, size_t bytes, const char *name,
                            device_kernel **kernel)
{
    REQUIRE(is_whole(image, bytes), "the image is cut short, at %zu bytes", bytes);
    /* A copy is aligned, and ends with the NUL that PTX needs. */
    char *copy = calloc(1, bytes + sizeof(Elf64_Ehdr));
    device_kernel *made = calloc(1, sizeof *made);
    rdl_status status = copy && made ? load(device, memcpy(copy, image, bytes), name, made)
                                     : error_no_memory("a kernel");
    free(copy);
    if (status == RDL_OK)
        *kernel = made;
    else if (made)
        cuda_kernel_unload(device, made);
    return status;
}

void cuda_kernel_unload(rdl_device *device, device_kernel *kernel)
{
    cuda_visit visit = cuda_enter_relaxed(device);
    if (kernel->module)
        (void)cuda.cuModuleUnload(kernel->module);
    cuda_leave(&visit);
    free(kernel);
}

static rdl_status occupancy(rdl_device *device, const device_kernel *kernel, device_shape shape,
                            int *blocks)
{
    CUDA_RETURN(cuda_enter_relaxed(device),
                cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    blocks, kernel->function, (int)shape.threads, shape.shared_bytes),
                "ask for a kernel's occupancy");
}

rdl_status cuda_kernel_fit(rdl_device *device, const device_kernel *kernel, device_shape shape,
                           uint32_t *blocks)
{
    TRY(gpu_check_shape(kernel->most, shape));
    int each = 0;
    TRY(occupancy(device, kernel, shape, &each));
    return gpu_count_blocks(device, shape, each, blocks);
}

rdl_status cuda_kernel_launch(rdl_device *device, const device_kernel *kernel, device_shape shape,
                              const void *argument, rdl_stream stream)
{
    void *parameters[] = {(void *)argument};
    CUDA_RETURN(cuda_enter_relaxed(device),
                shape.blocks == 1
                    ? cuda.cuLaunchKernel(kernel->function, 1, 1, 1, shape.threads, 1, 1,
                                          shape.shared_bytes, stream, parameters, NULL)
                    : cuda.cuLaunchCooperativeKernel(kernel->function, shape.blocks, 1, 1,
                                                     shape.threads, 1, 1, shape.shared_bytes,
                                                     stream, parameters),
                "launch a kernel");
}
