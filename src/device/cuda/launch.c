/* Loading the embedded kernels, and choosing an entry and a grid for each launch. */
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

typedef struct entry {
    const char *name;
    int capacity;
    team_work work;
} entry;

#define TEAM_ROW(name, work, capacity, blocks) {#name, capacity, work},
#define EXCHANGE_ROW(entry_name, most) {.name = #entry_name, .capacity = most},

static const entry team_entries[] = {EACH_TEAM_ENTRY(TEAM_ROW)};
static const entry exchange_entries[] = {EACH_EXCHANGE_ENTRY(EXCHANGE_ROW)};

/* Asking for a function loads it. Left to its first launch, that could wait for other streams. */
static CUresult load_kernel(const cuda_gpu *gpu, const char *name, int threads, cuda_kernel *kernel)
{
    int blocks = 0;
    CUresult result = cuda.cuModuleGetFunction(&kernel->function, gpu->module, name);
    if (result == CUDA_SUCCESS)
        result =
            cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel->function, threads, 0);
    kernel->resident_blocks = (uint32_t)(blocks * gpu->device.info.multiprocessors);
    return result;
}

CUresult cuda_load_kernels(cuda_gpu *gpu)
{
    CUresult result = gpu->module ? CUDA_SUCCESS : cuda.cuModuleLoadData(&gpu->module, cuda_fatbin);
    for (int i = 0; i < TEAM_ENTRIES && result == CUDA_SUCCESS; i++)
        result = load_kernel(gpu, team_entries[i].name, TEAM_THREADS, &gpu->team_kernels[i]);
    for (int i = 0; i < EXCHANGE_ENTRIES && result == CUDA_SUCCESS; i++)
        result =
            load_kernel(gpu, exchange_entries[i].name, EXCHANGE_THREADS, &gpu->exchange_kernels[i]);
    return result;
}

/* The driver copies as much of `args` as the entry declares. */
static rdl_status launch(rdl_device *device, const cuda_kernel *kernel, uint32_t blocks,
                         uint32_t threads, const void *args, rdl_stream stream)
{
    void *parameters[] = {(void *)args};
    CUDA_RETURN(cuda_enter(device),
                cuda.cuLaunchKernel(kernel->function, blocks, 1, 1, threads, 1, 1, 0, stream,
                                    parameters, NULL),
                "launch a kernel");
}

static uint32_t team_blocks(const team_args *args, const cuda_kernel *kernel)
{
    uint64_t useful = team_useful_blocks(args);
    uint32_t limit = args->max_blocks ? args->max_blocks : kernel->resident_blocks;
    if (limit > TEAM_MAX_BLOCKS)
        limit = TEAM_MAX_BLOCKS;
    return useful < limit ? (uint32_t)useful : limit;
}

rdl_status cuda_launch_team(rdl_device *device, const team_args *args, rdl_stream stream)
{
    for (int i = 0; i < TEAM_ENTRIES; i++) {
        const cuda_kernel *kernel = &cuda_gpu_of(device)->team_kernels[i];
        if (team_entries[i].work == args->work && args->ranks <= team_entries[i].capacity)
            return launch(device, kernel, team_blocks(args, kernel), TEAM_THREADS, args, stream);
    }
    return error_set(RDL_INTERNAL_ERROR, "no kernel does work %d for %d ranks", args->work,
                     args->ranks);
}

rdl_status cuda_launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream)
{
    /* Even without messages, one lane must report the exchange complete. */
    uint32_t lanes = args->lanes ? args->lanes : 1;
    for (int i = 0; i < EXCHANGE_ENTRIES; i++)
        if (args->message_count <= exchange_entries[i].capacity)
            return launch(device, &cuda_gpu_of(device)->exchange_kernels[i], lanes,
                          EXCHANGE_THREADS, args, stream);
    return error_set(RDL_INTERNAL_ERROR, "no kernel exchanges %d messages", args->message_count);
}
