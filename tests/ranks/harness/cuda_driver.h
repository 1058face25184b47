/* What an application gets from CUDA or HIP and not from Roundel, on device 0. */
#ifndef ROUNDEL_TESTS_CUDA_DRIVER_H
#define ROUNDEL_TESTS_CUDA_DRIVER_H

#include <roundel/roundel.h>

void *cuda_pool_alloc(size_t bytes, rdl_stream stream);
void cuda_pool_free(void *address, rdl_stream stream);
void *cuda_pinned_alloc(size_t bytes);
void cuda_pinned_free(void *address);

/* CUDA only. A capture ends with a graph that is ready to launch. */
void cuda_capture_begin(rdl_stream stream);
void *cuda_capture_end(rdl_stream stream);
void cuda_graph_launch(void *graph, rdl_stream stream);
void cuda_graph_destroy(void *graph);

/* Counts every process on the GPU. */
size_t cuda_used_bytes(void);

#endif
