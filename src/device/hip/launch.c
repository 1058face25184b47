/* Loading the embedded kernels, and launching them. */
#include "base/error.h"
#include "device/hip/gpu.h"
#include "device/kernels/signal.h"

static int load_entry(const hip_gpu *gpu, gpu_entry *entry)
{
    int blocks = 0;
    int result = hip.hipModuleGetFunction(&entry->function, gpu->module, entry->name);
    if (result == HIP_OK)
        result = hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, entry->function,
                                                                        (int)entry->threads, 0);
    entry->resident_blocks =
        (uint32_t)((blocks > 0 ? blocks : 1) * gpu->device.info.multiprocessors);
    return result;
}

static int load_entries(hip_gpu *gpu, const void *image)
{
    int result = gpu->module ? HIP_OK : hip.hipModuleLoadData(&gpu->module, image);
    gpu_name_entries(gpu->entries);
    for (int i = 0; i < GPU_ENTRIES && result == HIP_OK; i++)
        result = load_entry(gpu, &gpu->entries[i]);
    gpu->signal_entry = (gpu_entry){.name = SIGNAL_ENTRY, .threads = 1};
    return result == HIP_OK ? load_entry(gpu, &gpu->signal_entry) : result;
}

rdl_status hip_load_kernels(hip_gpu *gpu, const void *image)
{
    HIP_RETURN(&gpu->device, load_entries(gpu, image), "load Roundel's kernels onto the GPU");
}

/* The runtime copies as much of `args` as the entry declares. */
static rdl_status launch(rdl_device *device, gpu_launch chosen, const void *args, rdl_stream stream)
{
    HIP_RETURN(device,
               hip.hipModuleLaunchKernel(chosen.entry->function, chosen.blocks, 1, 1,
                                         chosen.entry->threads, 1, 1, 0, stream,
                                         (void *[]){(void *)args}, NULL),
               "launch a kernel");
}

rdl_status hip_launch_team(rdl_device *device, const team_args *args, rdl_stream stream)
{
    gpu_launch chosen;
    TRY(gpu_choose_team(hip_gpu_of(device)->entries, args, &chosen));
    return launch(device, chosen, args, stream);
}

rdl_status hip_launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream)
{
    gpu_launch chosen;
    TRY(gpu_choose_exchange(hip_gpu_of(device)->entries, args, &chosen));
    return launch(device, chosen, args, stream);
}

rdl_status hip_signal(rdl_device *device, const device_signal *signals, int count,
                      rdl_stream stream)
{
    static const uint32_t written_bytes[] = {
        [DEVICE_WRITE_32] = 4, [DEVICE_WRITE_64] = 8, [DEVICE_WAIT_ANY_BIT] = 0};
    REQUIRE(count >= 1 && count <= DEVICE_MAX_SIGNALS, "%d signals do not make a batch", count);
    for (const device_signal *next = signals; next < signals + count;) {
        signal_args args = {0};
        for (; next < signals + count && args.count < SIGNAL_STEPS; next++)
            args.steps[args.count++] =
                (signal_step){next->address, next->value, written_bytes[next->kind]};
        TRY(launch(device, (gpu_launch){&hip_gpu_of(device)->signal_entry, 1}, &args, stream));
    }
    return RDL_OK;
}
