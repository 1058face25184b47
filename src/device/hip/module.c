/* The user's kernels: compiling, loading, sizing and launching them. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/hip/gpu.h"

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"

struct device_kernel {
    void *image; /* the runtime goes on reading it while the module is loaded */
    void *module;
    void *function;
    gpu_limits most;
};

static gpu_compiler hiprtc = {.name = "hiprtc"};
static bool has_hiprtc;

static bool find_hiprtc_in(const char *name)
{
    static const gpu_symbol symbols[] = {GPU_COMPILER_SYMBOLS("hiprtc", "Code")};
    void *library = hip_open_library(name, hip.major);
    return library &&
           !gpu_find_functions(library, symbols, sizeof symbols / sizeof *symbols, &hiprtc);
}

/* Until ROCm 7 the runtime has a copy of it. */
static void open_hiprtc(void)
{
    has_hiprtc = find_hiprtc_in("hiprtc") || find_hiprtc_in("amdhip64");
}

rdl_status hip_kernel_compile(rdl_device *device, const device_source *source, void **image,
                              size_t *bytes, char **log)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, open_hiprtc);
    if (!has_hiprtc)
        return error_set(RDL_UNSUPPORTED,
                         "compiling source needs libhiprtc.so.%d, on the library path or under "
                         "ROCM_PATH; or give an image from hipcc --genco",
                         hip.major);
    char architecture[64];
    (void)snprintf(architecture, sizeof architecture, "--offload-arch=%s",
                   device->info.architecture);
    const char *options[GPU_OWN_OPTIONS] = {architecture, "-std=c++17", "-O3"};
    return gpu_compile(&hiprtc, options, source, image, bytes, log);
}

static bool starts_with(const void *image, size_t bytes, const char *magic)
{
    return bytes >= strlen(magic) && memcmp(image, magic, strlen(magic)) == 0;
}

/* After the magic comes a count, and for each entry its offset, its size and a counted name. */
static bool bundle_is_whole(const char *image, size_t bytes)
{
    uint64_t count = 0;
    uint64_t at = strlen(BUNDLE_MAGIC);
    if (!gpu_lies_within(at, sizeof count, bytes))
        return false;
    memcpy(&count, image + at, sizeof count);
    for (at += sizeof count; count > 0; count--) {
        uint64_t entry[3];
        if (!gpu_lies_within(at, sizeof entry, bytes))
            return false;
        memcpy(entry, image + at, sizeof entry);
        at += sizeof entry;
        if (!gpu_lies_within(entry[0], entry[1], bytes) || !gpu_lies_within(at, entry[2], bytes))
            return false;
        at += entry[2];
    }
    return true;
}

/* The runtime takes no size, and would read past the end of anything else. */
static rdl_status check_image(const void *image, size_t bytes)
{
    bool is_elf = starts_with(image, bytes, ELFMAG);
    REQUIRE(is_elf || starts_with(image, bytes, BUNDLE_MAGIC),
            "the image is no code object for AMD GPUs, nor an uncompressed bundle of them");
    REQUIRE(is_elf ? gpu_elf_is_whole(image, bytes) : bundle_is_whole(image, bytes),
            "the image is cut short, at %zu bytes", bytes);
    return RDL_OK;
}

static int read_limits(const hip_gpu *gpu, device_kernel *kernel)
{
    int declared = 0;
    int result =
        hip.hipFuncGetAttribute(&kernel->most.threads, HIP_KERNEL_THREADS, kernel->function);
    if (result == HIP_OK)
        result = hip.hipFuncGetAttribute(&declared, HIP_KERNEL_SHARED_BYTES, kernel->function);
    kernel->most.shared_bytes = gpu->shared_bytes - declared;
    return result;
}

static rdl_status load(rdl_device *device, const char *name, device_kernel *kernel)
{
    hip_visit visit = hip_enter(device);
    int result = visit.result == HIP_OK ? hip.hipModuleLoadData(&kernel->module, kernel->image)
                                        : visit.result;
    if (result == HIP_OK)
        result = hip.hipModuleGetFunction(&kernel->function, kernel->module, name);
    if (result == HIP_OK)
        result = read_limits(hip_gpu_of(device), kernel);
    if (hip_leave(&visit, result) == HIP_NOT_FOUND)
        return error_set(RDL_NOT_FOUND, "the image has no kernel %s", name);
    return hip_check(result, "load the image as a code object for this GPU");
}

rdl_status hip_kernel_load(rdl_device *device, const void *image, size_t bytes, const char *name,
                           device_kernel **kernel)
{
    TRY(check_image(image, bytes));
    device_kernel *made = calloc(1, sizeof *made);
    if (!made || !(made->image = malloc(bytes))) {
        free(made);
        return error_no_memory("a kernel");
    }
    memcpy(made->image, image, bytes);
    rdl_status status = load(device, name, made);
    if (status == RDL_OK)
        *kernel = made;
    else
        hip_kernel_unload(device, made);
    return status;
}

void hip_kernel_unload(rdl_device *device, device_kernel *kernel)
{
    hip_visit visit = hip_enter(device);
    (void)hip_leave(&visit, kernel->module ? hip.hipModuleUnload(kernel->module) : HIP_OK);
    free(kernel->image);
    free(kernel);
}

static rdl_status occupancy(rdl_device *device, const device_kernel *kernel, device_shape shape,
                            int *blocks)
{
    HIP_RETURN(device,
               hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                   blocks, kernel->function, (int)shape.threads, shape.shared_bytes),
               "ask for a kernel's occupancy");
}

rdl_status hip_kernel_fit(rdl_device *device, const device_kernel *kernel, device_shape shape,
                          uint32_t *blocks)
{
    if (shape.blocks > 1 && !hip_gpu_of(device)->cooperates)
        return error_set(RDL_UNSUPPORTED,
                         "%s has no cooperative launch, so a kernel has one block and not %u",
                         device->info.name, shape.blocks);
    TRY(gpu_check_shape(kernel->most, shape));
    int each = 0;
    TRY(occupancy(device, kernel, shape, &each));
    return gpu_count_blocks(device, shape, each, blocks);
}

rdl_status hip_kernel_launch(rdl_device *device, const device_kernel *kernel, device_shape shape,
                             const void *argument, rdl_stream stream)
{
    void *parameters[] = {(void *)argument};
    HIP_RETURN(device,
               shape.blocks == 1
                   ? hip.hipModuleLaunchKernel(kernel->function, 1, 1, 1, shape.threads, 1, 1,
                                               shape.shared_bytes, stream, parameters, NULL)
                   : hip.hipModuleLaunchCooperativeKernel(kernel->function, shape.blocks, 1, 1,
                                                          shape.threads, 1, 1, shape.shared_bytes,
                                                          stream, parameters),
               "launch a kernel");
}
