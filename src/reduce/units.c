#include "reduce/units.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <stdatomic.h>

/* A processor that can run one of these can run those after it. */
static const reduce_unit *const units[] = {&reduce_unit_avx512, &reduce_unit_avx2,
                                           &reduce_unit_scalar};

static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

/* The builtin also checks that the operating system saves the registers. */
static int probe_first_usable(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !has_f16c())
        return 2;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? 0 : 1;
}

/* Remembered, as CPUID takes microseconds in a virtual machine. Relaxed: threads that race store
 * the same value, and it guards no other. */
static size_t first_usable(void)
{
    static _Atomic int remembered = -1;
    int first = atomic_load_explicit(&remembered, memory_order_relaxed);
    if (first < 0) {
        first = probe_first_usable();
        atomic_store_explicit(&remembered, first, memory_order_relaxed);
    }
    return (size_t)first;
}

#else

static const reduce_unit *const units[] = {&reduce_unit_neon, &reduce_unit_scalar};

static size_t first_usable(void)
{
    return 0;
}

#endif

const reduce_unit *reduce_unit_at(size_t index)
{
    size_t first = first_usable();
    return index < sizeof units / sizeof *units - first ? units[first + index] : NULL;
}
