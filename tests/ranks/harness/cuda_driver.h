/* What an application gets from CUDA or HIP and not from Roundel, on device 0. */
#ifndef ROUNDEL_TESTS_CUDA_DRIVER_H
#define ROUNDEL_TESTS_CUDA_DRIVER_H

#include <roundel/roundel.h>

void *cuda_pool_alloc(size_t bytes, rdl_stream stream);
void cuda_pool_free(void *address, rdl_stream stream);
void *cuda_pinned_alloc(size_t bytes);
void cuda_pinned_free(void *address);

/* Counts every process on the GPU. */
size_t cuda_used_bytes(void);

#endif
