/* What an application asks of CUDA, through the driver, so that the tests build without a toolkit.
 */
#ifndef ROUNDEL_TESTS_NCCL_DRIVER_H
#define ROUNDEL_TESTS_NCCL_DRIVER_H

#include "crew.h"

typedef enum memory_kind {
    MEMORY_PLAIN, /* as from cudaMalloc */
    MEMORY_NCCL,
    MEMORY_POOL,
    MEMORY_MAPPED, /* a range of two VMM allocations, as PyTorch's expandable segments are */
    MEMORY_PINNED,
    MEMORY_KINDS
} memory_kind;

/* Starts CUDA in this process, and makes device 0 the calling thread's. False without a GPU. */
bool gpu_enter(void);

cudaStream_t gpu_stream(void);
bool gpu_is_idle(cudaStream_t stream);
void gpu_wait(cudaStream_t stream);

/* Makes `later` wait for what `earlier` holds now. */
void gpu_follow(cudaStream_t earlier, cudaStream_t later);

void *gpu_alloc(memory_kind kind, size_t bytes, cudaStream_t stream);
void gpu_free(memory_kind kind, void *memory, size_t bytes, cudaStream_t stream);

/* In stream order. */
void gpu_copy(void *to, const void *from, size_t bytes, cudaStream_t stream);

/* The capture is in CUDA's strictest mode, and ends with an executable graph. */
void graph_begin(cudaStream_t stream);
void graph_begin_in_thread(cudaStream_t stream); /* it restricts no other thread */
void *graph_end(cudaStream_t stream);
void graph_upload(void *graph, cudaStream_t stream); /* or else the first launch does */
void graph_launch(void *graph, cudaStream_t stream);
void graph_destroy(void *graph);

#endif
