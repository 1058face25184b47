#include "oracle.h"

#include <math.h>

#include "random.h"

typedef struct format {
    int fraction_bits;
    int bias;
    uint64_t sign;
    uint64_t largest; /* the largest finite magnitude; the next is infinity, if there is one */
    bool has_infinity;
    bool saturates;
} format;

static const format formats[] = {
    [RDL_FLOAT16] = {10, 15, 0x8000, 0x7bff, true, false},
    [RDL_BFLOAT16] = {7, 127, 0x8000, 0x7f7f, true, false},
    [RDL_FLOAT32] = {23, 127, 0x80000000, 0x7f7fffff, true, false},
    [RDL_FLOAT64] = {52, 1023, UINT64_C(1) << 63, UINT64_C(0x7fefffffffffffff), true, false},
    [RDL_FLOAT8_E4M3] = {3, 7, 0x80, 0x7e, false, true},
    [RDL_FLOAT8_E5M2] = {2, 15, 0x80, 0x7b, true, true},
};

bool oracle_is_float(rdl_type type)
{
    return type >= RDL_FLOAT16;
}

bool oracle_is_nan(rdl_type type, uint64_t element)
{
    const format *f = &formats[type];
    return oracle_is_float(type) && (element & (f->sign - 1)) > f->largest + f->has_infinity;
}

static double decode(rdl_type type, uint64_t element)
{
    const format *f = &formats[type];
    uint64_t magnitude = element & (f->sign - 1);
    uint64_t one = UINT64_C(1) << f->fraction_bits;
    int exponent = (int)(magnitude / one);
    double value = INFINITY;
    if (oracle_is_nan(type, element))
        return NAN;
    if (exponent == 0)
        value = ldexp((double)magnitude, 1 - f->bias - f->fraction_bits);
    else if (magnitude <= f->largest)
        value = ldexp((double)(one + magnitude % one), exponent - f->bias - f->fraction_bits);
    return element & f->sign ? -value : value;
}

uint64_t oracle_encode(rdl_type type, double value)
{
    const format *f = &formats[type];
    uint64_t magnitude = UINT64_MAX;
    if (isnan(value))
        return f->sign - 1;
    if (!isinf(value)) {
        int least = 1 - f->bias;
        int exponent = value != 0 && ilogb(value) > least ? ilogb(value) : least;
        double steps = nearbyint(ldexp(fabs(value), f->fraction_bits - exponent));
        magnitude = ((uint64_t)(exponent - least) << f->fraction_bits) + (uint64_t)steps;
    }
    if (magnitude > f->largest)
        magnitude = f->saturates ? f->largest : f->largest + 1;
    return magnitude | (signbit(value) ? f->sign : 0);
}

static int split_point(const reduction *how, int lo, int hi)
{
    int half = 1;
    while (2 * half < hi - lo)
        half *= 2;
    return how->order == ORDER_SPECIFIED ? lo + half : hi - 1;
}

/* A double has over twice the digits of a float, so rounding its sum, product or quotient of two
 * floats gives what float arithmetic gives. */
static double to_working_precision(const reduction *how, double value)
{
    return how->type == RDL_FLOAT64 ? value : (float)value;
}

static double combine_floats(rdl_op op, double left, double right)
{
    if (op == RDL_PRODUCT)
        return left * right;
    if (op != RDL_MIN && op != RDL_MAX)
        return left + right;
    if (isnan(left) || isnan(right))
        return isnan(left) ? right : left;
    bool left_is_less = left == right ? signbit(left) != 0 : left < right;
    return left_is_less == (op == RDL_MIN) ? left : right;
}

static double reduce_floats(const reduction *how, const uint64_t *inputs, int lo, int hi)
{
    if (hi - lo == 1) {
        double factor = how->scalars ? decode(how->type, how->scalars[lo]) : 1;
        return to_working_precision(how, decode(how->type, inputs[lo]) * factor);
    }
    int middle = split_point(how, lo, hi);
    double left = reduce_floats(how, inputs, lo, middle);
    double right = reduce_floats(how, inputs, middle, hi);
    return to_working_precision(how, combine_floats(how->op, left, right));
}

static uint64_t all_ones(rdl_type type)
{
    return UINT64_MAX >> (64 - 8 * rdl_type_size(type));
}

/* The sign bit of a signed integer type, else 0. */
static uint64_t integer_sign(rdl_type type)
{
    bool is_signed =
        type == RDL_INT8 || type == RDL_INT16 || type == RDL_INT32 || type == RDL_INT64;
    return is_signed ? all_ones(type) / 2 + 1 : 0;
}

static uint64_t combine_integers(const reduction *how, uint64_t left, uint64_t right)
{
    uint64_t sign = integer_sign(how->type);
    switch (how->op) {
    case RDL_PRODUCT:
        return left * right;
    case RDL_MIN:
        return (left ^ sign) < (right ^ sign) ? left : right;
    case RDL_MAX:
        return (left ^ sign) > (right ^ sign) ? left : right;
    case RDL_AND:
        return left & right;
    case RDL_OR:
        return left | right;
    case RDL_XOR:
        return left ^ right;
    default:
        return left + right;
    }
}

/* Integer operators are associative, so any order will do. */
static uint64_t reduce_integers(const reduction *how, const uint64_t *inputs)
{
    uint64_t mask = all_ones(how->type);
    uint64_t result = 0;
    for (int r = 0; r < how->ranks; r++) {
        uint64_t input = how->scalars ? inputs[r] * how->scalars[r] : inputs[r];
        result = (r == 0 ? input : combine_integers(how, result, input)) & mask;
    }
    if (how->op != RDL_AVERAGE)
        return result;
    if (result & integer_sign(how->type))
        return -((-result & mask) / (uint64_t)how->ranks) & mask;
    return result / (uint64_t)how->ranks;
}

uint64_t oracle_reduce(const reduction *how, const uint64_t *inputs)
{
    if (!oracle_is_float(how->type))
        return reduce_integers(how, inputs);
    double result = reduce_floats(how, inputs, 0, how->ranks);
    if (how->op == RDL_AVERAGE)
        result = to_working_precision(how, result / how->ranks);
    return oracle_encode(how->type, result);
}

static uint64_t integer_input(rdl_type type, uint64_t style, uint64_t own)
{
    uint64_t top = all_ones(type) / 2;
    const uint64_t edges[] = {0, 1, top, top + 1, all_ones(type), all_ones(type) - 1};
    switch (style % 5) {
    case 0:
        return edges[own % 6];
    case 1:
        return (own % 15 - 7) & all_ones(type);
    case 2: /* mostly ones and odd, which keeps an AND and a product from ending as 0 */
        return (~(UINT64_C(2) << own % 63)) & all_ones(type);
    default:
        return own & all_ones(type);
    }
}

/* From 1/8 up to 8, with a random fraction. */
static uint64_t moderate_magnitude(const format *f, uint64_t own)
{
    uint64_t one = UINT64_C(1) << f->fraction_bits;
    return (uint64_t)(f->bias - 3) * one + own % (6 * one);
}

static uint64_t float_magnitude(const format *f, uint64_t style, uint64_t own)
{
    uint64_t one = UINT64_C(1) << f->fraction_bits;
    uint64_t beyond = f->largest + 1;
    const uint64_t specials[] = {0,          1, one, f->largest, beyond, beyond + f->has_infinity,
                                 f->sign - 1};
    switch (style % 10) {
    case 0:
        return own % f->sign;
    case 1:
        return specials[own % 7];
    case 2: /* all ranks give the same special, with signs of their own */
        return specials[style / 10 % 7];
    case 3:
        return own % (2 * one);
    case 4: /* large values that cancel, and swallow small ones until they do */
        return own % 2 ? f->largest - 4 * one : own / 2 % ((uint64_t)f->bias * one);
    case 5: /* the same with tiny ones, as even float8_e5m2 needs */
        return own % 2 ? f->largest - 4 * one : own / 2 % (2 * one);
    default:
        return moderate_magnitude(f, own);
    }
}

uint64_t oracle_input(rdl_type type, uint64_t seed, int rank)
{
    uint64_t own = random_derive(seed, (uint64_t)rank);
    if (!oracle_is_float(type))
        return integer_input(type, seed, own);
    const format *f = &formats[type];
    return float_magnitude(f, seed, own) | (random_derive(own, 0) & f->sign);
}

uint64_t oracle_scalar(rdl_type type, uint64_t seed)
{
    if (!oracle_is_float(type))
        return seed & all_ones(type);
    return moderate_magnitude(&formats[type], seed) | (random_derive(seed, 0) & formats[type].sign);
}
