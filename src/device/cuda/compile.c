/* Compiling source with NVRTC, which is opened when it is first needed. Its few functions are
 * declared by us, since a toolkit can be installed without its header. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "device/cuda/gpu.h"

static gpu_compiler nvrtc = {.name = "NVRTC"};
static bool opened;

static void *open_library(void)
{
    const char *folders[] = {NULL, getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    const char *places[] = {"lib64", "lib"};
    void *library = NULL;
    for (size_t i = 0; i < 2 * sizeof folders / sizeof *folders && !library; i++) {
        char path[4096];
        int at =
            folders[i / 2] ? snprintf(path, 4000, "%.3900s/%s/", folders[i / 2], places[i % 2]) : 0;
        (void)snprintf(path + at, sizeof path - at, "libnvrtc.so.%d", CUDA_VERSION / 1000);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return library;
}

static void open_nvrtc(void)
{
    static const gpu_symbol symbols[] = {GPU_COMPILER_SYMBOLS("nvrtc", "CUBIN")};
    void *library = open_library();
    opened =
        library && !gpu_find_functions(library, symbols, sizeof symbols / sizeof *symbols, &nvrtc);
}

rdl_status cuda_kernel_compile(rdl_device *device, const device_source *source, void **image,
                               size_t *bytes, char **log)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, open_nvrtc);
    if (!opened)
        return error_set(RDL_UNSUPPORTED,
                         "compiling source needs libnvrtc.so.%d, on the library path or under "
                         "CUDA_HOME; or give an image from nvcc",
                         CUDA_VERSION / 1000);
    char architecture[64];
    (void)snprintf(architecture, sizeof architecture, "-arch=%s", device->info.architecture);
    const char *options[GPU_OWN_OPTIONS] = {architecture, "-std=c++17", "-default-device"};
    return gpu_compile(&nvrtc, options, source, image, bytes, log);
}
