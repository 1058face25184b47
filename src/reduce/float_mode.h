/* Shields a reduction from its caller's floating-point mode. Between enter and leave, arithmetic
 * rounds to nearest even, keeps subnormals and never traps.
 *
 * Writing the control register is slow, so a caller in the default mode pays only for one read.
 * The compiler knows nothing of the mode: the memory clobbers keep the loads and stores, and with
 * them the arithmetic, inside the pair. */
#ifndef ROUNDEL_REDUCE_FLOAT_MODE_H
#define ROUNDEL_REDUCE_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

typedef uint32_t float_mode; /* MXCSR */
#define FLOAT_MODE_DEFAULT 0x1f80u
#define FLOAT_MODE_STATUS 0x3fu /* sticky flags, which change no result */

static inline float_mode float_mode_read(void)
{
    float_mode mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode));
    return mode;
}

static inline void float_mode_write(float_mode mode)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#elif defined(__aarch64__)

typedef uint64_t float_mode; /* FPCR */
#define FLOAT_MODE_DEFAULT 0u
#define FLOAT_MODE_STATUS 0u

static inline float_mode float_mode_read(void)
{
    float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_write(float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "Roundel runs on x86-64 and AArch64"
#endif

static inline bool float_mode_is_default(float_mode mode)
{
    return __builtin_expect((mode & ~FLOAT_MODE_STATUS) == FLOAT_MODE_DEFAULT, 1);
}

/* Returns the caller's mode, for float_mode_leave(). */
static inline float_mode float_mode_enter(void)
{
    float_mode caller = float_mode_read();
    if (!float_mode_is_default(caller))
        float_mode_write(FLOAT_MODE_DEFAULT);
    return caller;
}

static inline void float_mode_leave(float_mode caller)
{
    if (!float_mode_is_default(caller))
        float_mode_write(caller);
}

#endif
