/* Widening and rounding, for every encoding, against the formats' definitions in doubles. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>

#include "reduce/element.h"

typedef struct definition {
    rdl_type type;
    int exponent_bits;
    int fraction_bits;
    double largest;
    bool saturates;
} definition;

static const definition definitions[] = {
    {RDL_FLOAT16, 5, 10, 65504, false},
    {RDL_BFLOAT16, 8, 7, 0x1.fep127, false},
    {RDL_FLOAT8_E4M3, 4, 3, 448, true},
    {RDL_FLOAT8_E5M2, 5, 2, 57344, true},
};

static const definition *const definitions_end =
    definitions + sizeof definitions / sizeof *definitions;

static uint32_t sign_of(const definition *d)
{
    return 1u << (d->exponent_bits + d->fraction_bits);
}

/* What a positive encoding would mean if none were set aside for infinity and NaN. */
static double unbounded_value(const definition *d, uint32_t code)
{
    int bias = (1 << (d->exponent_bits - 1)) - 1;
    int exponent = (int)(code >> d->fraction_bits);
    double fraction = ldexp(code % (1u << d->fraction_bits), -d->fraction_bits);
    return exponent == 0 ? ldexp(fraction, 1 - bias) : ldexp(1 + fraction, exponent - bias);
}

static uint32_t largest_code(const definition *d)
{
    uint32_t code = 0;
    while (unbounded_value(d, code) != d->largest)
        code++;
    return code;
}

static void widening_is_exact(void **state)
{
    (void)state;
    for (const definition *d = definitions; d < definitions_end; d++) {
        uint32_t infinity = d->type == RDL_FLOAT8_E4M3 ? 0 : largest_code(d) + 1;
        for (uint32_t code = 0; code < sign_of(d); code++) {
            float positive = element_widen(d->type, code);
            float negative = element_widen(d->type, code | sign_of(d));
            if (unbounded_value(d, code) <= d->largest)
                assert_true(positive == unbounded_value(d, code) && !signbit(positive));
            else
                assert_true(code == infinity ? positive == INFINITY : isnan(positive));
            assert_int_equal(float_bits(negative), float_bits(positive) | FLOAT32_SIGN);
        }
    }
}

static void expect_rounding(const definition *d, float value, uint32_t code)
{
    assert_int_equal(element_round(d->type, value), code);
    assert_int_equal(element_round(d->type, -value), code | sign_of(d));
}

static void rounding_is_to_nearest_even(void **state)
{
    (void)state;
    for (const definition *d = definitions; d < definitions_end; d++) {
        uint32_t largest = largest_code(d);
        for (uint32_t below = 0; below <= largest; below++) {
            uint32_t above = below == largest && d->saturates ? largest : below + 1;
            double exact = unbounded_value(d, below);
            float tie = (float)((exact + unbounded_value(d, below + 1)) / 2);
            expect_rounding(d, (float)exact, below);
            expect_rounding(d, nextafterf((float)exact, INFINITY), below);
            expect_rounding(d, nextafterf((float)exact, 0), below);
            expect_rounding(d, nextafterf(tie, 0), below);
            expect_rounding(d, tie, below % 2 == 0 ? below : above);
            expect_rounding(d, nextafterf(tie, INFINITY), above);
        }
    }
}

static void values_out_of_range_vanish_overflow_or_saturate(void **state)
{
    (void)state;
    for (const definition *d = definitions; d < definitions_end; d++) {
        uint32_t overflow = largest_code(d) + !d->saturates;
        expect_rounding(d, INFINITY, overflow);
        expect_rounding(d, FLT_MAX, overflow);
        for (int exponent = -149; exponent <= 127; exponent++) {
            float value = ldexpf(1.25f, exponent);
            if (value < unbounded_value(d, 1) / 2)
                expect_rounding(d, value, 0);
            if (value > 2 * d->largest)
                expect_rounding(d, value, overflow);
        }
    }
}

static void nan_stays_nan(void **state)
{
    (void)state;
    static const uint32_t nans[] = {0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff};
    for (const definition *d = definitions; d < definitions_end; d++) {
        for (size_t i = 0; i < sizeof nans / sizeof *nans; i++) {
            uint32_t code = element_round(d->type, float_from_bits(nans[i]));
            assert_true(isnan(element_widen(d->type, code)));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widening_is_exact),
        cmocka_unit_test(rounding_is_to_nearest_even),
        cmocka_unit_test(values_out_of_range_vanish_overflow_or_saturate),
        cmocka_unit_test(nan_stays_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
