/* What one element means: how narrow floats widen and round, and how min and max order floats.
 * These definitions are the reference for every vector unit and device. */
#ifndef ROUNDEL_REDUCE_ELEMENT_H
#define ROUNDEL_REDUCE_ELEMENT_H

#include <math.h>
#include <string.h>

#include <roundel/roundel.h>

#define FLOAT32_SIGN 0x80000000u
#define FLOAT32_INFINITY 0x7f800000u
#define FLOAT32_NAN 0x7fc00000u
#define FLOAT32_FRACTION_BITS 23
#define FLOAT32_BIAS 127

static inline uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A float narrower than float32. The last three fields are encodings without the sign. */
typedef struct narrow_format {
    int bits;
    int fraction_bits;
    int bias;
    uint32_t largest;  /* finite; whatever is greater is NaN, or else infinity if there is one */
    uint32_t overflow; /* what a greater value rounds to: infinity, or `largest` to saturate */
    uint32_t nan;
    bool has_infinity;
} narrow_format;

static inline narrow_format narrow_format_of(rdl_type type)
{
    switch (type) {
    case RDL_FLOAT16:
        return (narrow_format){16, 10, 15, 0x7bff, 0x7c00, 0x7fff, true};
    case RDL_BFLOAT16:
        return (narrow_format){16, 7, 127, 0x7f7f, 0x7f80, 0x7fff, true};
    case RDL_FLOAT8_E4M3:
        return (narrow_format){8, 3, 7, 0x7e, 0x7e, 0x7f, false};
    default:
        return (narrow_format){8, 2, 15, 0x7b, 0x7b, 0x7f, true};
    }
}

/* Exact, in any floating-point mode. */
static inline float element_widen(rdl_type type, uint32_t narrow)
{
    if (type == RDL_BFLOAT16)
        return float_from_bits(narrow << 16);

    narrow_format format = narrow_format_of(type);
    uint32_t sign = narrow >> (format.bits - 1) << 31;
    uint32_t magnitude = narrow & ((1u << (format.bits - 1)) - 1);
    if (magnitude > format.largest) {
        bool infinite = format.has_infinity && magnitude == format.largest + 1;
        return float_from_bits(sign | (infinite ? FLOAT32_INFINITY : FLOAT32_NAN));
    }
    if (magnitude >> format.fraction_bits == 0) {
        float steps_in_one = (float)(1 << (format.bias - 1 + format.fraction_bits));
        return float_from_bits(sign | float_bits((float)(int)magnitude / steps_in_one));
    }
    magnitude += (uint32_t)(FLOAT32_BIAS - format.bias) << format.fraction_bits;
    return float_from_bits(sign | magnitude << (FLOAT32_FRACTION_BITS - format.fraction_bits));
}

/* `value` / 2^shift, to the nearest integer, and to the even one in a tie. */
static inline uint32_t shift_right_to_even(uint32_t value, int shift)
{
    if (shift > 31)
        return 0;
    return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

/* To nearest even, in any floating-point mode. The 8-bit formats saturate, infinities included. */
static inline uint32_t element_round(rdl_type type, float value)
{
    narrow_format format = narrow_format_of(type);
    uint32_t sign = float_bits(value) >> 31 << (format.bits - 1);
    uint32_t magnitude = float_bits(value) & ~FLOAT32_SIGN;
    if (magnitude > FLOAT32_INFINITY)
        return sign | format.nan;

    /* Move the exponent to the narrow bias. It cannot go below 1, the scale of the subnormals,
     * so what remains of the move is taken from the significand. */
    int exponent = (int)(magnitude >> FLOAT32_FRACTION_BITS);
    int spare = exponent > 1 ? exponent - 1 : 0;
    int move = FLOAT32_BIAS - format.bias;
    int from_exponent = spare < move ? spare : move;
    magnitude -= (uint32_t)from_exponent << FLOAT32_FRACTION_BITS;

    int dropped = FLOAT32_FRACTION_BITS - format.fraction_bits + move - from_exponent;
    magnitude = shift_right_to_even(magnitude, dropped);
    return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

/* These serve float32 too, which a double holds exactly. */
static inline double element_min(double a, double b)
{
    return isnan(a) || b < a || (b == a && signbit(b)) ? b : a;
}

static inline double element_max(double a, double b)
{
    return isnan(a) || b > a || (b == a && !signbit(b)) ? b : a;
}

static inline bool element_is_signed_integer(rdl_type type)
{
    return type == RDL_INT8 || type == RDL_INT16 || type == RDL_INT32 || type == RDL_INT64;
}

#endif
