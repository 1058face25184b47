#include "float_mode.h"

#include <fenv.h>

#include "../harness/harness.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#define FLUSH_BITS 0x8040U /* flush to zero, and denormals are zero */
#define READ_CONTROL() _mm_getcsr()
#define WRITE_CONTROL(bits) _mm_setcsr(bits)
#elif defined(__aarch64__)
#include <fpu_control.h>
#define FLUSH_BITS (1U << 24)
static unsigned read_fpcr(void)
{
    fpu_control_t bits;
    _FPU_GETCW(bits);
    return bits;
}
#define READ_CONTROL() read_fpcr()
#define WRITE_CONTROL(bits) _FPU_SETCW(bits)
#else
#define FLUSH_BITS 0U
#define READ_CONTROL() 0U
#define WRITE_CONTROL(bits) (void)(bits)
#endif

static const int directions[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

static unsigned flush_bits(int mode)
{
    return mode / LENGTH(directions) ? FLUSH_BITS : 0;
}

void float_mode_enter(int mode)
{
    CHECK_EQUAL(fesetround(directions[mode % LENGTH(directions)]), 0);
    WRITE_CONTROL((READ_CONTROL() & ~FLUSH_BITS) | flush_bits(mode));
}

void float_mode_leave(int mode)
{
    const unsigned exception_flags = FE_ALL_EXCEPT | 0x2;
    unsigned found = READ_CONTROL();
    CHECK_EQUAL(fegetround(), directions[mode % LENGTH(directions)]);
    float_mode_enter(mode);
    CHECK_EQUAL(found | exception_flags, READ_CONTROL() | exception_flags);
    float_mode_enter(FLOAT_MODE_DEFAULT);
}
