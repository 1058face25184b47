/* The arithmetic of element.h and scalar.c, a vector at a time. It needs the default
 * floating-point mode. Narrow floats are float32 lanes between their widening and rounding. */
#ifndef ROUNDEL_REDUCE_VECTOR_MATH_H
#define ROUNDEL_REDUCE_VECTOR_MATH_H

#include "reduce/element.h"
#include "reduce/vector.h"

/* What reduce_types[] says, in a form that the compiler can fold. */
SPECIALISED size_t type_bytes(rdl_type type)
{
    if (type == RDL_INT64 || type == RDL_UINT64 || type == RDL_FLOAT64)
        return 8;
    if (type == RDL_INT32 || type == RDL_UINT32 || type == RDL_FLOAT32)
        return 4;
    if (type == RDL_INT16 || type == RDL_UINT16 || type == RDL_FLOAT16 || type == RDL_BFLOAT16)
        return 2;
    return 1;
}

SPECIALISED bool type_is_float(rdl_type type)
{
    return type > RDL_UINT64;
}

SPECIALISED bool type_is_narrow(rdl_type type)
{
    return type_is_float(type) && type_bytes(type) < sizeof(float);
}

SPECIALISED size_t lane_bytes(rdl_type type)
{
    return type_is_narrow(type) ? sizeof(float) : type_bytes(type);
}

/* ---- Combining ------------------------------------------------------------------------------ */

/* `a operator b`, with both seen as `lanes`. */
#define AS(lanes, a, operator, b) ((vector)((lanes)(a) operator(lanes)(b)))

/* Integers use unsigned lanes, which wrap. */
#define ARITHMETIC(type, a, operator, b)                                                           \
    ((type) == RDL_FLOAT64   ? AS(f64_lanes, a, operator, b)                                       \
     : type_is_float(type)   ? AS(f32_lanes, a, operator, b)                                       \
     : type_bytes(type) == 8 ? AS(u64_lanes, a, operator, b)                                       \
     : type_bytes(type) == 4 ? AS(u32_lanes, a, operator, b)                                       \
     : type_bytes(type) == 2 ? AS(u16_lanes, a, operator, b)                                       \
                             : AS(u8_lanes, a, operator, b))

SPECIALISED vector vector_less(rdl_type type, vector a, vector b)
{
    switch (type) {
    case RDL_INT8:
        return AS(i8_lanes, a, <, b);
    case RDL_INT16:
        return AS(i16_lanes, a, <, b);
    case RDL_INT32:
        return AS(i32_lanes, a, <, b);
    case RDL_INT64:
        return AS(i64_lanes, a, <, b);
    default:
        return ARITHMETIC(type, a, <, b);
    }
}

SPECIALISED vector vector_floats_equal(rdl_type type, vector a, vector b)
{
    return type == RDL_FLOAT64 ? AS(f64_lanes, a, ==, b) : AS(f32_lanes, a, ==, b);
}

SPECIALISED vector vector_extreme(rdl_type type, bool least, vector a, vector b)
{
    vector b_wins = least ? vector_less(type, b, a) : vector_less(type, a, b);
    if (!type_is_float(type))
        return vector_select(b_wins, b, a);

    /* Equal floats differ at most in the sign of zero, which min sets and max clears. */
    vector winner = vector_select(b_wins | ~vector_floats_equal(type, a, a), b, a);
    vector tied = vector_floats_equal(type, a, b);
    return least ? winner | (tied & b) : winner & ~(tied & ~b);
}

SPECIALISED vector vector_combine(rdl_type type, rdl_op op, vector a, vector b)
{
    switch (op) {
    case RDL_PRODUCT:
        return ARITHMETIC(type, a, *, b);
    case RDL_MIN:
    case RDL_MAX:
        return vector_extreme(type, op == RDL_MIN, a, b);
    case RDL_AND:
        return a & b;
    case RDL_OR:
        return a | b;
    case RDL_XOR:
        return a ^ b;
    default:
        return ARITHMETIC(type, a, +, b);
    }
}

/* ---- Averages ------------------------------------------------------------------------------- */

/* A float quotient truncates to the integer one whenever the dividend fits the significand: it
 * would have to be nearer than 1 / ranks to the next integer to round up to it. */
static inline vector divide_short_integers(vector sums, int bits, bool is_signed, int ranks)
{
    vector quotients = {0};
    for (int shift = 0; shift < 32; shift += bits) {
        vector on_top = sums << (32 - bits - shift);
        i32_lanes sum =
            is_signed ? (i32_lanes)on_top >> (32 - bits) : (i32_lanes)(on_top >> (32 - bits));
        f32_lanes quotient = __builtin_convertvector(sum, f32_lanes) / (float)ranks;
        vector truncated = (vector) __builtin_convertvector(quotient, i32_lanes);
        quotients |= (truncated & ((1u << bits) - 1)) << shift;
    }
    return quotients;
}

/* The same through doubles. With 2 ranks or more, an unsigned quotient fits a signed lane. */
static inline vector divide_32_bit_integers(vector sums, bool is_signed, int ranks)
{
    typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    uint32_t offset = is_signed ? 0 : 1u << 31;
    doubles sum = __builtin_convertvector((i32_lanes)(sums - offset), doubles) + (double)offset;
    return (vector) __builtin_convertvector(sum / (double)ranks, i32_lanes);
}

static __attribute__((noinline)) vector divide_integers(rdl_type type, vector sums, int ranks)
{
    switch (type) {
    case RDL_INT32:
    case RDL_UINT32:
        return ranks == 1 ? sums : divide_32_bit_integers(sums, type == RDL_INT32, ranks);
    case RDL_INT64:
        return (vector)((i64_lanes)sums / (int64_t)ranks);
    case RDL_UINT64:
        return (vector)((u64_lanes)sums / (uint64_t)ranks);
    default:
        return divide_short_integers(sums, 8 * (int)type_bytes(type),
                                     element_is_signed_integer(type), ranks);
    }
}

SPECIALISED vector vector_divide_floats(rdl_type type, vector sums, int ranks)
{
    if (type == RDL_FLOAT64)
        return (vector)((f64_lanes)sums / (double)ranks);
    return (vector)((f32_lanes)sums / (float)ranks);
}

/* ---- Narrow floats -------------------------------------------------------------------------- */

/* Shifted into a float16, whose bias is greater by 8, an e4m3 reads 256 times too small. */
SPECIALISED vector widen_e4m3(vector v)
{
    u16_lanes on_top = (u16_lanes)vector_extend_8_to_16(v) << 8;
    u16_lanes is_nan = (u16_lanes)((on_top & 0x7f00) == 0x7f00);
    u16_lanes half = ((u16_lanes)((i16_lanes)on_top >> 1) & 0xbfff) | is_nan;
    return (vector)((f32_lanes)vector_widen_float16((vector)half) * 256.0f);
}

/* From the low half or quarter of `v`. */
SPECIALISED vector vector_widen(rdl_type type, vector v)
{
    switch (type) {
    case RDL_FLOAT16:
        return vector_widen_float16(v);
    case RDL_BFLOAT16:
        return vector_extend_16_to_32(v) << 16;
    case RDL_FLOAT8_E4M3:
        return widen_e4m3(v);
    default: /* e5m2 is the upper byte of a float16 */
        return vector_widen_float16((vector)((u16_lanes)vector_extend_8_to_16(v) << 8));
    }
}

/* Adds what makes dropping the low `bits` round to nearest even. */
SPECIALISED vector add_rounding(vector v, int bits)
{
    return v + ((1u << (bits - 1)) - 1) + (v >> bits & 1);
}

SPECIALISED vector round_bfloat16(vector v)
{
    vector is_number = vector_floats_equal(RDL_FLOAT32, v, v);
    return vector_pack_32_to_16((add_rounding(v, 16) | ~is_number) >> 16);
}

SPECIALISED vector round_float8(narrow_format format, vector v)
{
    int dropped = FLOAT32_FRACTION_BITS - format.fraction_bits;
    uint32_t rebias = (uint32_t)(FLOAT32_BIAS - format.bias) << FLOAT32_FRACTION_BITS;
    vector magnitude = v & ~FLOAT32_SIGN;

    vector normal = add_rounding(magnitude - rebias, dropped) >> dropped;
    vector largest = vector_splat(format.largest);
    normal = vector_extreme(RDL_INT32, true, normal, largest);

    /* The last place of `anchor` is one subnormal step, so the adder does the rounding. */
    vector least_normal = vector_splat(rebias + (1u << FLOAT32_FRACTION_BITS));
    vector anchor = least_normal + ((uint32_t)dropped << FLOAT32_FRACTION_BITS);
    vector subnormal = AS(f32_lanes, magnitude, +, anchor) - anchor;

    vector code = vector_select(vector_less(RDL_INT32, magnitude, least_normal), subnormal, normal);
    vector nan = ~vector_floats_equal(RDL_FLOAT32, v, v) & format.nan;
    return vector_pack_32_to_8(code | nan | (v >> 24 & 0x80));
}

/* Into the low half or quarter. */
SPECIALISED vector vector_round(rdl_type type, vector v)
{
    if (type == RDL_FLOAT16)
        return vector_round_float16(v);
    return type == RDL_BFLOAT16 ? round_bfloat16(v) : round_float8(narrow_format_of(type), v);
}

/* One element, from the low bytes of `scalar`, in every lane of the wide type. */
SPECIALISED vector vector_splat_element(rdl_type type, uint64_t scalar)
{
    vector elements;
    if (type_bytes(type) == 8)
        elements = (vector)((u64_lanes){0} + scalar);
    else if (type_bytes(type) == 4)
        elements = vector_splat((uint32_t)scalar);
    else if (type_bytes(type) == 2)
        elements = (vector)((u16_lanes){0} + (uint16_t)scalar);
    else
        elements = (vector)((u8_lanes){0} + (uint8_t)scalar);
    return type_is_narrow(type) ? vector_widen(type, elements) : elements;
}

#endif
