#include "measure/cuda_driver.h"

#include <pthread.h>

#include "common/fail.h"
#include "common/library.h"

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorString, int, const char **)                                                        \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxSetCurrent, void *)                                                                     \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, uint64_t *, size_t)                                                           \
    X(cuMemAllocAsync, uint64_t *, size_t, void *)                                                 \
    X(cuMemFreeAsync, uint64_t, void *)                                                            \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                   \
    X(cuMemFreeHost, void *)                                                                       \
    X(cuModuleLoadData, void **, const void *)                                                     \
    X(cuModuleGetFunction, void **, void *, const char *)                                          \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define RESOLVE(name, ...) *(void **)&driver.name = library_require(cuda, #name);
#define CALL(name, ...) check(driver.name(__VA_ARGS__), #name)

static struct {
    DRIVER_FUNCTIONS(DECLARE)
} driver;

static const char small_kernel[] = ".version 7.0\n"
                                   ".target sm_75\n"
                                   ".address_size 64\n"
                                   ".visible .entry count(.param .u64 counter)\n"
                                   "{\n"
                                   "    .reg .u64 %address;\n"
                                   "    ld.param.u64 %address, [counter];\n"
                                   "    cvta.to.global.u64 %address, %address;\n"
                                   "    red.global.add.u32 [%address], 1;\n"
                                   "    ret;\n"
                                   "}\n";

static void check(int result, const char *function)
{
    const char *text = NULL;
    if (result == 0)
        return;
    driver.cuGetErrorString(result, &text);
    fail("%s failed with CUDA error %d: %s", function, result, text ? text : "unknown");
}

static void load_driver(void)
{
    library cuda = library_open("the CUDA driver", "libcuda.so.1", RTLD_LOCAL);
    DRIVER_FUNCTIONS(RESOLVE)
    CALL(cuInit, 0);
}

void cuda_make_current(const cuda_gpu *gpu)
{
    CALL(cuCtxSetCurrent, gpu->context);
}

cuda_gpu cuda_open(int ordinal)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    pthread_once(&loaded, load_driver);
    cuda_gpu gpu = {0};
    int device = 0;
    CALL(cuDeviceGet, &device, ordinal);
    CALL(cuDevicePrimaryCtxRetain, &gpu.context, device);
    cuda_make_current(&gpu);
    return gpu;
}

size_t cuda_free_bytes(const cuda_gpu *gpu)
{
    size_t free_bytes = 0;
    size_t total = 0;
    cuda_make_current(gpu);
    CALL(cuMemGetInfo_v2, &free_bytes, &total);
    return free_bytes;
}

void *cuda_pool_allocate(const cuda_gpu *gpu, size_t bytes, rdl_stream stream)
{
    uint64_t address = 0;
    cuda_make_current(gpu);
    CALL(cuMemAllocAsync, &address, bytes, stream);
    return (void *)(uintptr_t)address;
}

void cuda_pool_free(const cuda_gpu *gpu, void *memory, rdl_stream stream)
{
    cuda_make_current(gpu);
    CALL(cuMemFreeAsync, (uintptr_t)memory, stream);
}

void *cuda_pinned_allocate(const cuda_gpu *gpu, size_t bytes)
{
    void *memory = NULL;
    cuda_make_current(gpu);
    CALL(cuMemHostAlloc, &memory, bytes, 0);
    return memory;
}

void cuda_pinned_free(const cuda_gpu *gpu, void *memory)
{
    cuda_make_current(gpu);
    CALL(cuMemFreeHost, memory);
}

void cuda_load_small_kernel(cuda_gpu *gpu)
{
    void *module = NULL;
    cuda_make_current(gpu);
    CALL(cuModuleLoadData, &module, small_kernel);
    CALL(cuModuleGetFunction, &gpu->kernel, module, "count");
    CALL(cuMemAlloc_v2, &gpu->kernel_counter, sizeof(uint32_t));
}

void cuda_launch_small_kernel(const cuda_gpu *gpu, rdl_stream stream)
{
    uint64_t counter = gpu->kernel_counter;
    void *parameters[] = {&counter};
    cuda_make_current(gpu);
    CALL(cuLaunchKernel, gpu->kernel, 1, 1, 1, 32, 1, 1, 0, stream, parameters, NULL);
}
