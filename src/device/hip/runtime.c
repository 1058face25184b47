#include "device/hip/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/gpu/common.h"

enum {
    NEWEST_MAJOR = 7,
    OLDEST_MAJOR = 5
};

hip_runtime hip;

#define SYMBOL_ROW(result, name, ...) {#name, offsetof(hip_runtime, name)},
static const gpu_symbol symbols[] = {EACH_HIP_FUNCTION(SYMBOL_ROW)
                                         EACH_NEWER_HIP_FUNCTION(SYMBOL_ROW)};

/* The loader's words on a library that is there, and does not load. Libraries are opened one at a
 * time: the runtime, and later hiprtc. */
static char obstacle[200];

static void *open_in(const char *root, const char *name, int major, int mode)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%.4000s%slib%s.so.%d", root ? root : "", root ? "/lib/" : "",
                   name, major);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | mode);
    const char *cause = library ? NULL : dlerror();
    if (cause && !(strstr(cause, path) == cause && strstr(cause, "cannot open shared object")))
        (void)snprintf(obstacle, sizeof obstacle, "%s", cause);
    return library;
}

void *hip_open_library(const char *name, int major)
{
    const char *root = getenv("ROCM_PATH");
    void *library = open_in(NULL, name, major, 0);
    return library ? library : open_in(root && *root ? root : "/opt/rocm", name, major, 0);
}

/* The application's streams and pointers mean something only to the copy that it has loaded. */
static void *open_newest(void)
{
    for (int loaded = 1; loaded >= 0; loaded--) {
        for (hip.major = NEWEST_MAJOR; hip.major >= OLDEST_MAJOR; hip.major--) {
            void *library = loaded ? open_in(NULL, "amdhip64", hip.major, RTLD_NOLOAD)
                                   : hip_open_library("amdhip64", hip.major);
            if (library)
                return library;
        }
    }
    return NULL;
}

/* Returns the name of a function that the library lacks, or NULL. */
static const char *find_functions(void *library)
{
    bool is_new = dlsym(library, HIP_NEW_PROPERTIES) != NULL;
    gpu_symbol properties = {is_new ? HIP_NEW_PROPERTIES : "hipGetDeviceProperties",
                             offsetof(hip_runtime, get_properties)};
    hip.architecture_at = is_new ? HIP_NEW_ARCHITECTURE_AT : HIP_OLD_ARCHITECTURE_AT;
    const char *missing =
        gpu_find_functions(library, symbols, sizeof symbols / sizeof *symbols, &hip);
    return missing ? missing : gpu_find_functions(library, &properties, 1, &hip);
}

bool hip_open_runtime(char *absence, size_t capacity)
{
    void *library = open_newest();
    const char *missing = library ? find_functions(library) : NULL;
    if (!library && *obstacle)
        (void)snprintf(absence, capacity, "AMD's HIP runtime does not load: %s", obstacle);
    else if (!library)
        (void)snprintf(absence, capacity,
                       "there is no AMD driver (libamdhip64.so.%d to .%d is not on the "
                       "library path, nor under ROCM_PATH)",
                       OLDEST_MAJOR, NEWEST_MAJOR);
    else if (missing)
        (void)snprintf(absence, capacity, "AMD's HIP runtime is older than ROCm 5.5: it lacks %s",
                       missing);
    return library && !missing;
}

rdl_status hip_check(int result, const char *action)
{
    if (result == HIP_OK)
        return RDL_OK;
    return error_set(result == HIP_OUT_OF_MEMORY ? RDL_OUT_OF_MEMORY : RDL_DEVICE_ERROR,
                     "cannot %s: %s", action, hip.hipGetErrorName(result));
}
