/* A stream's flag operations, as a kernel of one thread. HIP's own wait is documented only for
 * signal memory, which processes cannot share. Every wait's mask includes the flag's abort bit. */
#ifndef ROUNDEL_DEVICE_KERNELS_SIGNAL_CUH
#define ROUNDEL_DEVICE_KERNELS_SIGNAL_CUH

#include "device/kernels/gpu.cuh"
#include "device/kernels/signal.h"

GPU_KERNEL(1, 1) roundel_signal(GPU_PARAMETER signal_args args)
{
#pragma unroll 1
    for (uint32_t i = 0; i < args.count; i++) {
        const signal_step &step = args.steps[i];
        __threadfence_system(); /* a write releases the stream's work, and the steps before it */
        if (step.written_bytes == sizeof(uint32_t))
            poke(global<uint32_t>(step.address), step.value);
        else if (step.written_bytes == sizeof(uint64_t))
            poke(global<uint64_t>(step.address), step.value);
        else
            while (!(peek(global<uint64_t>(step.address)) & step.value))
                pause_briefly();
    }
    __threadfence_system(); /* a wait acquires for the stream's later work */
}

#endif
