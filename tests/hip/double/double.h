/* A TEST DOUBLE of AMD's HIP runtime. It is no GPU, and runs no AMD machine code.
 *
 * Its streams are those of the cpu device, and a launch of one of Roundel's kernels runs the C
 * kernel for the same arguments. So it tests the hip back end's host code and all that stands on
 * it. It keeps the quirks that the real runtime's source shows: narrow attributes, a last error
 * that stays, equal UUIDs, and another address for pinned memory. */
#ifndef ROUNDEL_TESTS_HIP_DOUBLE_H
#define ROUNDEL_TESTS_HIP_DOUBLE_H

#include "device/device.h"
#include "device/hip/api.h"

#pragma GCC visibility push(default)

#define DECLARE_FUNCTION(result, name, ...) result name(__VA_ARGS__);
EACH_HIP_FUNCTION(DECLARE_FUNCTION)
EACH_NEWER_HIP_FUNCTION(DECLARE_FUNCTION)
int hipGetDevicePropertiesR0600(void *properties, int ordinal);

/* What the tests use as an application would. */
int hipMallocAsync(void **memory, size_t bytes, void *stream);
int hipFreeAsync(void *memory, void *stream);
int hipMemAllocHost(void **memory, size_t bytes);
int hipHostFree(void *memory);
int hipMemGetInfo(size_t *available, size_t *total);

/* The stream that counts as being captured, if not NULL. */
extern void *double_captured_stream;

/* A user's kernel is not run, only noted. */
extern struct double_launch {
    device_shape shape;
    bool cooperative;
} double_latest_launch;

#pragma GCC visibility pop

enum {
    DOUBLE_GFX90A,
    DOUBLE_GFX942,
    DOUBLE_GFX906,  /* without cooperative launch or peer access */
    DOUBLE_GFX1100, /* for which there are no kernels */
    DOUBLE_GPUS,
    DOUBLE_MULTIPROCESSORS = 4,
    DOUBLE_SHARED_BYTES = 64 << 10
};

/* The cpu device that plays the thread's current GPU. */
rdl_device *double_device(void);
#define ON_CPU(operation, ...)                                                                     \
    double_result(double_device()->ops->operation(double_device(), __VA_ARGS__) == RDL_OK          \
                      ? HIP_OK                                                                     \
                      : HIP_INVALID_VALUE)

/* Returns `result`, and keeps it for hipGetLastError() if it is one. */
int double_result(int result);

bool double_knows(const void *pointer);

#endif
