/* The few things that the benchmarks need of CUDA and Roundel does not offer. The driver is opened
 * at run time, so building needs no toolkit. A process must not fork once it has called these. */
#ifndef ROUNDEL_CLI_CUDA_DRIVER_H
#define ROUNDEL_CLI_CUDA_DRIVER_H

#include <roundel/roundel.h>

typedef struct cuda_gpu {
    void *context; /* the primary one, which all libraries in the process share */
    void *kernel;
    uint64_t kernel_counter;
} cuda_gpu;

/* Also makes the GPU current on the calling thread. */
cuda_gpu cuda_open(int ordinal);
void cuda_make_current(const cuda_gpu *gpu);

size_t cuda_free_bytes(const cuda_gpu *gpu);

void *cuda_pool_allocate(const cuda_gpu *gpu, size_t bytes, rdl_stream stream);
void cuda_pool_free(const cuda_gpu *gpu, void *memory, rdl_stream stream);
void *cuda_pinned_allocate(const cuda_gpu *gpu, size_t bytes);
void cuda_pinned_free(const cuda_gpu *gpu, void *memory);

/* A kernel that adds one to a counter, standing in for an application's own work. */
void cuda_load_small_kernel(cuda_gpu *gpu);
void cuda_launch_small_kernel(const cuda_gpu *gpu, rdl_stream stream);

#endif
