#include "driver.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define GRANULE ((size_t)2 << 20)

enum {
    NON_BLOCKING_STREAM = 1,
    EVENT_WITHOUT_TIMING = 2,
    NOT_READY = 600
};

/* Every argument that these tests pass is an integer or a pointer, and so travels as one word. */
typedef int entry(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static _Atomic(void *) library;

static int call(const char *name, const uintptr_t w[5])
{
    union {
        void *symbol;
        entry *function;
    } found = {dlsym(library, name)};
    if (!found.symbol)
        fail_at(__FILE__, __LINE__, "the driver lacks %s", name);
    return found.function(w[0], w[1], w[2], w[3], w[4]);
}

static void require(int line, const char *name, int result)
{
    if (result != 0)
        fail_at(__FILE__, line, "%s gave CUDA error %d", name, result);
}

#define P(pointer) ((uintptr_t)(pointer))
#define ASK(name, ...) call(#name, (const uintptr_t[5]){__VA_ARGS__})
#define CU(name, ...) require(__LINE__, #name, ASK(name, __VA_ARGS__))

bool gpu_enter(void)
{
    void *context = NULL;
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library || ASK(cuInit, 0) != 0)
        return false;
    CU(cuDevicePrimaryCtxRetain, P(&context), 0);
    CU(cuCtxSetCurrent, P(context));
    return true;
}

cudaStream_t gpu_stream(void)
{
    cudaStream_t stream = NULL;
    CU(cuStreamCreate, P(&stream), NON_BLOCKING_STREAM);
    return stream;
}

bool gpu_is_idle(cudaStream_t stream)
{
    int result = ASK(cuStreamQuery, P(stream));
    require(__LINE__, "cuStreamQuery", result == NOT_READY ? 0 : result);
    return result == 0;
}

void gpu_wait(cudaStream_t stream)
{
    CU(cuStreamSynchronize, P(stream));
}

void gpu_follow(cudaStream_t earlier, cudaStream_t later)
{
    void *event = NULL;
    CU(cuEventCreate, P(&event), EVENT_WITHOUT_TIMING);
    CU(cuEventRecord, P(event), P(earlier));
    CU(cuStreamWaitEvent, P(later), P(event), 0);
    CU(cuEventDestroy_v2, P(event));
}

static size_t half_range(size_t bytes)
{
    return (bytes / 2 / GRANULE + 1) * GRANULE;
}

/* The buffer lies across the seam between the two allocations. */
static size_t offset_in_range(size_t bytes)
{
    return half_range(bytes) - bytes / 8 * 4;
}

static void *map_range(size_t bytes)
{
    /* CUmemAllocationProp and CUmemAccessDesc: pinned memory on device 0, to read and write. */
    static const _Alignas(8) int properties[8] = {1, 0, 1, 0};
    static const int access[3] = {1, 0, 3};
    size_t half = half_range(bytes);
    uintptr_t base = 0;
    CU(cuMemAddressReserve, P(&base), 2 * half, 0, 0, 0);
    for (size_t i = 0; i < 2; i++) {
        uint64_t piece = 0;
        CU(cuMemCreate, P(&piece), half, P(properties), 0);
        CU(cuMemMap, base + i * half, half, 0, piece, 0);
        CU(cuMemRelease, piece);
    }
    CU(cuMemSetAccess, base, 2 * half, P(access), 1);
    return (void *)(base + offset_in_range(bytes));
}

static void unmap_range(void *memory, size_t bytes)
{
    size_t half = half_range(bytes);
    uintptr_t base = P(memory) - offset_in_range(bytes);
    CU(cuMemUnmap, base, half);
    CU(cuMemUnmap, base + half, half);
    CU(cuMemAddressFree, base, 2 * half);
}

void *gpu_alloc(memory_kind kind, size_t bytes, cudaStream_t stream)
{
    void *memory = NULL;
    if (kind == MEMORY_PLAIN)
        CU(cuMemAlloc_v2, P(&memory), bytes);
    else if (kind == MEMORY_NCCL)
        OK(ncclMemAlloc(&memory, bytes));
    else if (kind == MEMORY_POOL)
        CU(cuMemAllocAsync, P(&memory), bytes, P(stream));
    else if (kind == MEMORY_PINNED)
        CU(cuMemAllocHost_v2, P(&memory), bytes);
    else
        memory = map_range(bytes);
    return memory;
}

void gpu_free(memory_kind kind, void *memory, size_t bytes, cudaStream_t stream)
{
    if (kind == MEMORY_PLAIN)
        CU(cuMemFree_v2, P(memory));
    else if (kind == MEMORY_NCCL)
        OK(ncclMemFree(memory));
    else if (kind == MEMORY_POOL)
        CU(cuMemFreeAsync, P(memory), P(stream));
    else if (kind == MEMORY_PINNED)
        CU(cuMemFreeHost, P(memory));
    else
        unmap_range(memory, bytes);
}

void gpu_copy(void *to, const void *from, size_t bytes, cudaStream_t stream)
{
    CU(cuMemcpyAsync, P(to), P(from), bytes, P(stream));
}

void graph_begin(cudaStream_t stream)
{
    CU(cuStreamBeginCapture_v2, P(stream), 0);
}

void graph_begin_in_thread(cudaStream_t stream)
{
    CU(cuStreamBeginCapture_v2, P(stream), 1);
}

void *graph_end(cudaStream_t stream)
{
    void *captured = NULL;
    void *graph = NULL;
    CU(cuStreamEndCapture, P(stream), P(&captured));
    CU(cuGraphInstantiateWithFlags, P(&graph), P(captured), 0);
    CU(cuGraphDestroy, P(captured));
    return graph;
}

void graph_upload(void *graph, cudaStream_t stream)
{
    CU(cuGraphUpload, P(graph), P(stream));
}

void graph_launch(void *graph, cudaStream_t stream)
{
    CU(cuGraphLaunch, P(graph), P(stream));
}

void graph_destroy(void *graph)
{
    CU(cuGraphExecDestroy, P(graph));
}
