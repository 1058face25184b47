/* Compiling source with NVRTC, which is opened when it is first needed. Its few functions are
 * declared here, since a toolkit can be installed without its header. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/cuda/gpu.h"

enum {
    MAX_OPTIONS = 64
};

typedef struct nvrtc_program *program;

static struct {
    int (*create)(program *, const char *, const char *, int, const char *const *,
                  const char *const *);
    int (*compile)(program, int, const char *const *);
    int (*log_size)(program, size_t *);
    int (*log)(program, char *);
    int (*cubin_size)(program, size_t *);
    int (*cubin)(program, char *);
    int (*destroy)(program *);
    const char *(*result_text)(int);
} nvrtc;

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

static bool find(void *library, const char *name, void *field)
{
    void *function = dlsym(library, name);
    memcpy(field, &function, sizeof function);
    return function != NULL;
}

static void open_nvrtc(void)
{
    void *library = open_library();
    opened = library && find(library, "nvrtcCreateProgram", &nvrtc.create) &&
             find(library, "nvrtcCompileProgram", &nvrtc.compile) &&
             find(library, "nvrtcGetProgramLogSize", &nvrtc.log_size) &&
             find(library, "nvrtcGetProgramLog", &nvrtc.log) &&
             find(library, "nvrtcGetCUBINSize", &nvrtc.cubin_size) &&
             find(library, "nvrtcGetCUBIN", &nvrtc.cubin) &&
             find(library, "nvrtcDestroyProgram", &nvrtc.destroy) &&
             find(library, "nvrtcGetErrorString", &nvrtc.result_text);
}

/* NULL if there is nothing, or no memory for it. */
static char *fetch(program made, int (*size)(program, size_t *), int (*get)(program, char *),
                   size_t *bytes)
{
    char *copy = size(made, bytes) == 0 && *bytes > 0 ? malloc(*bytes) : NULL;
    if (copy && get(made, copy) == 0)
        return copy;
    free(copy);
    return NULL;
}

static rdl_status build(const rdl_device *device, program made, const device_source *source,
                        char **log)
{
    char architecture[64];
    (void)snprintf(architecture, sizeof architecture, "-arch=%s", device->info.architecture);
    const char *options[MAX_OPTIONS + 3] = {architecture, "-std=c++17", "-default-device"};
    int count = 0;
    for (; source->options && source->options[count]; count++) {
        REQUIRE(count < MAX_OPTIONS, "there are more than %d compiler options", MAX_OPTIONS);
        options[3 + count] = source->options[count];
    }
    int result = nvrtc.compile(made, 3 + count, options);
    size_t log_bytes = 0;
    *log = fetch(made, nvrtc.log_size, nvrtc.log, &log_bytes);
    REQUIRE(result == 0, "%s does not compile (%s):\n%s", source->name, nvrtc.result_text(result),
            *log ? *log : "");
    return RDL_OK;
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
    program made = NULL;
    int result = nvrtc.create(&made, source->text, source->name, source->header_count,
                              source->header_texts, source->header_names);
    if (result != 0)
        return error_set(RDL_DEVICE_ERROR, "cannot start NVRTC: %s", nvrtc.result_text(result));
    rdl_status status = build(device, made, source, log);
    if (status == RDL_OK && !(*image = fetch(made, nvrtc.cubin_size, nvrtc.cubin, bytes)))
        status = error_set(RDL_DEVICE_ERROR, "NVRTC made no machine code of %s", source->name);
    (void)nvrtc.destroy(&made);
    return status;
}
