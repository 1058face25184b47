#include "cuda_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "harness.h"

static struct {
    int (*init)(unsigned flags);
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*alloc_async)(void **address, size_t bytes, void *stream);
    int (*free_async)(void *address, void *stream);
    int (*alloc_host)(void **address, size_t bytes);
    int (*free_host)(void *address);
    int (*memory_info)(size_t *available, size_t *total);
    int (*begin_capture)(void *stream, int mode);
    int (*end_capture)(void *stream, void **graph);
    int (*instantiate)(void **executable, void *graph, unsigned long long flags);
    int (*destroy_graph)(void *graph);
    int (*launch)(void *executable, void *stream);
    int (*destroy_executable)(void *executable);
    void *context;
} driver;

static void look_up(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        FAIL("the GPU's driver lacks %s", name);
    memcpy(function, &symbol, sizeof symbol);
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(library);
    look_up(library, "cuInit", &driver.init);
    look_up(library, "cuDevicePrimaryCtxRetain", &driver.retain_context);
    look_up(library, "cuCtxPushCurrent_v2", &driver.push_context);
    look_up(library, "cuCtxPopCurrent_v2", &driver.pop_context);
    look_up(library, "cuMemAllocAsync", &driver.alloc_async);
    look_up(library, "cuMemFreeAsync", &driver.free_async);
    look_up(library, "cuMemAllocHost_v2", &driver.alloc_host);
    look_up(library, "cuMemFreeHost", &driver.free_host);
    look_up(library, "cuMemGetInfo_v2", &driver.memory_info);
    look_up(library, "cuStreamBeginCapture_v2", &driver.begin_capture);
    look_up(library, "cuStreamEndCapture", &driver.end_capture);
    look_up(library, "cuGraphInstantiateWithFlags", &driver.instantiate);
    look_up(library, "cuGraphDestroy", &driver.destroy_graph);
    look_up(library, "cuGraphLaunch", &driver.launch);
    look_up(library, "cuGraphExecDestroy", &driver.destroy_executable);
    CHECK_EQUAL(driver.init(0), 0);
    CHECK_EQUAL(driver.retain_context(&driver.context, 0), 0);
}

/* Roundel has loaded it, and it has no contexts. */
static void load_hip(void)
{
    void *library = NULL;
    const char *names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    for (size_t i = 0; i < sizeof names / sizeof *names && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
    CHECK(library);
    look_up(library, "hipMallocAsync", &driver.alloc_async);
    look_up(library, "hipFreeAsync", &driver.free_async);
    look_up(library, "hipMemAllocHost", &driver.alloc_host);
    look_up(library, "hipHostFree", &driver.free_host);
    look_up(library, "hipMemGetInfo", &driver.memory_info);
}

/* The context is current only inside these calls, since the library must work without one. */
static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gpu_kind == RDL_DEVICE_HIP ? load_hip : load_driver);
    if (driver.context)
        CHECK_EQUAL(driver.push_context(driver.context), 0);
}

static void leave(int driver_status)
{
    void *context = NULL;
    CHECK_EQUAL(driver_status, 0);
    if (driver.context)
        CHECK_EQUAL(driver.pop_context(&context), 0);
}

void *cuda_pool_alloc(size_t bytes, rdl_stream stream)
{
    void *address = NULL;
    enter();
    leave(driver.alloc_async(&address, bytes, stream));
    return address;
}

void cuda_pool_free(void *address, rdl_stream stream)
{
    enter();
    leave(driver.free_async(address, stream));
}

void *cuda_pinned_alloc(size_t bytes)
{
    void *address = NULL;
    enter();
    leave(driver.alloc_host(&address, bytes));
    return address;
}

void cuda_pinned_free(void *address)
{
    enter();
    leave(driver.free_host(address));
}

/* In the global mode, which allows the least. */
void cuda_capture_begin(rdl_stream stream)
{
    enter();
    leave(driver.begin_capture(stream, 0));
}

void *cuda_capture_end(rdl_stream stream)
{
    void *graph = NULL;
    void *executable = NULL;
    enter();
    CHECK_EQUAL(driver.end_capture(stream, &graph), 0);
    CHECK_EQUAL(driver.instantiate(&executable, graph, 0), 0);
    leave(driver.destroy_graph(graph));
    return executable;
}

void cuda_graph_launch(void *graph, rdl_stream stream)
{
    enter();
    leave(driver.launch(graph, stream));
}

void cuda_graph_destroy(void *graph)
{
    enter();
    leave(driver.destroy_executable(graph));
}

size_t cuda_used_bytes(void)
{
    size_t available = 0;
    size_t total = 0;
    enter();
    leave(driver.memory_info(&available, &total));
    return total - available;
}
