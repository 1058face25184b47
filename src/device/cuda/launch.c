/* Loading the embedded kernels, and launching them. */
#include "base/error.h"
#include "device/cuda/gpu.h"

/* The build names the file in CUDA_FATBIN. */
__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        ".globl cuda_fatbin\n"
        ".hidden cuda_fatbin\n"
        "cuda_fatbin:\n"
        ".incbin \"" CUDA_FATBIN "\"\n"
        ".popsection\n");
extern const unsigned char cuda_fatbin[] __attribute__((visibility("hidden")));

/* Asking for a function loads it. Left to its first launch, that could wait for other streams. */
static CUresult load_kernel(const cuda_gpu *gpu, gpu_entry *entry)
{
    int blocks = 0;
    CUfunction function = NULL;
    CUresult result = cuda.cuModuleGetFunction(&function, gpu->module, entry->name);
    if (result == CUDA_SUCCESS)
        result = cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function,
                                                                  (int)entry->threads, 0);
    entry->function = function;
    entry->resident_blocks = (uint32_t)(blocks * gpu->device.info.multiprocessors);
    return result;
}

CUresult cuda_load_kernels(cuda_gpu *gpu)
{
    CUresult result = gpu->module ? CUDA_SUCCESS : cuda.cuModuleLoadData(&gpu->module, cuda_fatbin);
    gpu_name_entries(gpu->entries);
    for (int i = 0; i < GPU_ENTRIES && result == CUDA_SUCCESS; i++)
        result = load_kernel(gpu, &gpu->entries[i]);
    return result;
}

/* The driver copies as much of `args` as the entry declares. */
static rdl_status launch(rdl_device *device, gpu_launch chosen, const void *args, rdl_stream stream)
{
    void *parameters[] = {(void *)args};
    CUDA_RETURN(cuda_enter(device),
                cuda.cuLaunchKernel(chosen.entry->function, chosen.blocks, 1, 1,
                                    chosen.entry->threads, 1, 1, 0, stream, parameters, NULL),
                "launch a kernel");
}

rdl_status cuda_launch_team(rdl_device *device, const team_args *args, rdl_stream stream)
{
    gpu_launch chosen;
    TRY(gpu_choose_team(cuda_gpu_of(device)->entries, args, &chosen));
    return launch(device, chosen, args, stream);
}

rdl_status cuda_launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream)
{
    gpu_launch chosen;
    TRY(gpu_choose_exchange(cuda_gpu_of(device)->entries, args, &chosen));
    return launch(device, chosen, args, stream);
}
