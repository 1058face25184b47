#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/error.h"
#include "device/gpu/common.h"

/* The extra level lets cuda.h's renaming happen first. */
#define QUOTE(name) #name
#define SYMBOL_ROW(name) {QUOTE(name), offsetof(cuda_driver, name)},

cuda_driver cuda;

static const gpu_symbol symbols[] = {EACH_DRIVER_FUNCTION(SYMBOL_ROW)};

static bool start_driver(char *absence, size_t capacity)
{
    int version = 0;
    CUresult result = cuda.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = cuda.cuDriverGetVersion(&version);
    if (result != CUDA_SUCCESS) {
        (void)snprintf(absence, capacity, "the NVIDIA driver does not start (%s)",
                       cuda_result_name(result));
        return false;
    }
    /* Machine code loads on any driver of its toolkit's major version, or of a later one. */
    if (version / 1000 < CUDA_VERSION / 1000) {
        (void)snprintf(absence, capacity,
                       "the NVIDIA driver is for CUDA %d, and this build needs one for CUDA %d",
                       version / 1000, CUDA_VERSION / 1000);
        return false;
    }
    return true;
}

bool cuda_open_driver(char *absence, size_t capacity)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(absence, capacity, "there is no NVIDIA driver (%s)", dlerror());
        return false;
    }
    const char *missing =
        gpu_find_functions(library, symbols, sizeof symbols / sizeof *symbols, &cuda);
    if (missing) {
        (void)snprintf(absence, capacity, "the NVIDIA driver is too old: it lacks %s", missing);
        (void)dlclose(library);
        return false;
    }
    return start_driver(absence, capacity);
}

const char *cuda_result_name(CUresult result)
{
    const char *name = NULL;
    return cuda.cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown CUDA error";
}

rdl_status cuda_failure(CUresult result, const char *action)
{
    const char *text = NULL;
    if (cuda.cuGetErrorString(result, &text) != CUDA_SUCCESS)
        text = "the driver refused";
    return error_set(result == CUDA_ERROR_OUT_OF_MEMORY ? RDL_OUT_OF_MEMORY : RDL_DEVICE_ERROR,
                     "cannot %s: %s (%s)", action, text, cuda_result_name(result));
}
