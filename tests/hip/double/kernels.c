/* The test double's modules. It checks real code objects for the GPU and the names, and runs none.
 */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/kernels/entries.h"
#include "device/kernels/signal.h"
#include "double.h"

enum {
    NO_CODE_FOR_GPU = 209,
    MOST_THREADS = 1024,
    THREADS_OF_A_MULTIPROCESSOR = 2048
};

struct double_launch double_latest_launch;

/* A module is its ELF file, and a function is its descriptor's name in there. */
static bool suits_the_gpu(const char *image)
{
    static const unsigned machines[DOUBLE_GPUS] = {0x3f, 0x4c, 0x2f, 0x41};
    Elf64_Ehdr elf;
    memcpy(&elf, image, sizeof elf);
    return elf.e_machine == EM_AMDGPU &&
           (elf.e_flags & 0xff) == machines[double_device()->info.ordinal];
}

static const char *find_in_bundle(const char *bundle)
{
    uint64_t count = 0;
    uint64_t entry[3]; /* the offset, the size, and the length of the name that follows */
    const char *at = bundle + strlen("__CLANG_OFFLOAD_BUNDLE__");
    memcpy(&count, at, sizeof count);
    for (at += sizeof count; count > 0; count--, at += sizeof entry + entry[2]) {
        memcpy(entry, at, sizeof entry);
        if (entry[1] > 0 && suits_the_gpu(bundle + entry[0]))
            return bundle + entry[0];
    }
    return NULL;
}

int hipModuleLoadData(void **module, const void *image)
{
    const char *elf = memcmp(image, ELFMAG, SELFMAG) == 0 ? image : find_in_bundle(image);
    if (!elf || !suits_the_gpu(elf))
        return double_result(NO_CODE_FOR_GPU);
    *module = (void *)elf;
    return HIP_OK;
}

int hipModuleUnload(void *module)
{
    return suits_the_gpu(module) ? HIP_OK : double_result(HIP_INVALID_VALUE);
}

int hipModuleGetFunction(void **function, void *module, const char *name)
{
    Elf64_Ehdr elf;
    char symbol[256];
    memcpy(&elf, module, sizeof elf);
    int length = snprintf(symbol, sizeof symbol, "%.200s.kd", name);
    *function = memmem(module, elf.e_shoff, symbol, (size_t)length);
    return *function ? HIP_OK : double_result(HIP_NOT_FOUND);
}

int hipFuncGetAttribute(int *value, int which, void *function)
{
    (void)function;
    *value = which == HIP_KERNEL_THREADS ? MOST_THREADS : 16;
    return HIP_OK;
}

int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads,
                                                       size_t shared_bytes)
{
    (void)function;
    int by_threads = THREADS_OF_A_MULTIPROCESSOR / threads;
    int by_memory = (int)(DOUBLE_SHARED_BYTES / (shared_bytes + 16));
    *blocks = by_threads < by_memory ? by_threads : by_memory;
    return HIP_OK;
}

static int run_signals(const signal_args *args, void *stream)
{
    device_signal signals[SIGNAL_STEPS];
    for (uint32_t i = 0; i < args->count; i++) {
        const signal_step *step = &args->steps[i];
        if (!double_knows((void *)step->address))
            return double_result(HIP_INVALID_VALUE);
        device_signal_kind write = step->written_bytes == 4 ? DEVICE_WRITE_32 : DEVICE_WRITE_64;
        signals[i] = (device_signal){step->written_bytes ? write : DEVICE_WAIT_ANY_BIT,
                                     step->address, step->value};
    }
    return ON_CPU(signal, signals, (int)args->count, stream);
}

static bool is_named(const char *function, const char *name)
{
    return strncmp(function, name, strlen(name)) == 0 && function[strlen(name)] == '.';
}

static bool fits_team_entry(const char *function, const team_args *args)
{
#define FITS(name, does, capacity, blocks)                                                         \
    (is_named(function, #name) && args->work == (does) && args->ranks <= (capacity)),
    const bool fits[] = {EACH_TEAM_ENTRY(FITS)};
    return memchr(fits, true, sizeof fits) != NULL;
}

static bool fits_peer_entry(const char *function, const team_args *args)
{
#define SUITS(name, run, capacity, one_shot)                                                       \
    (is_named(function, #name) && (args->role == TEAM_ONE_SHOT) == (one_shot) &&                   \
     args->ranks <= (capacity)),
    const bool fits[] = {EACH_PEER_ENTRY(SUITS)};
    return memchr(fits, true, sizeof fits) != NULL;
}

static bool fits_exchange_entry(const char *function, const exchange_args *args)
{
#define HOLDS(name, capacity) (is_named(function, #name) && args->message_count <= (capacity)),
    const bool fits[] = {EACH_EXCHANGE_ENTRY(HOLDS)};
    return memchr(fits, true, sizeof fits) != NULL;
}

static int run_own(const char *function, device_shape shape, const void *args, void *stream)
{
    if (shape.threads == 1 && shape.blocks == 1 && is_named(function, SIGNAL_ENTRY))
        return run_signals(args, stream);
    if (shape.threads == TEAM_THREADS &&
        (team_awaits_peers(args) ? shape.blocks == 1 && fits_peer_entry(function, args)
                                 : fits_team_entry(function, args)))
        return ON_CPU(launch_team, args, stream);
    if (shape.threads == EXCHANGE_THREADS && shape.blocks >= ((const exchange_args *)args)->lanes &&
        fits_exchange_entry(function, args))
        return ON_CPU(launch_exchange, args, stream);
    return double_result(HIP_INVALID_VALUE);
}

int hipModuleLaunchKernel(void *function, unsigned blocks, unsigned rows, unsigned layers,
                          unsigned threads, unsigned height, unsigned depth, unsigned shared_bytes,
                          void *stream, void **parameters, void **extra)
{
    device_shape shape = {blocks, threads, shared_bytes};
    if (blocks == 0 || rows * layers * height * depth != 1 || extra)
        return double_result(HIP_INVALID_VALUE);
    if (strncmp(function, "roundel_", strlen("roundel_")) == 0)
        return run_own(function, shape, parameters[0], stream);
    double_latest_launch = (struct double_launch){shape, false};
    return HIP_OK;
}

int hipModuleLaunchCooperativeKernel(void *function, unsigned blocks, unsigned rows,
                                     unsigned layers, unsigned threads, unsigned height,
                                     unsigned depth, unsigned shared_bytes, void *stream,
                                     void **parameters)
{
    int result = hipModuleLaunchKernel(function, blocks, rows, layers, threads, height, depth,
                                       shared_bytes, stream, parameters, NULL);
    double_latest_launch.cooperative = true;
    return result;
}
