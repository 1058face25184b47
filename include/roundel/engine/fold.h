/* The arithmetic of a handler's all-reduce, on elements held as the low bits of a word. */
#ifndef ROUNDEL_ENGINE_FOLD_H
#define ROUNDEL_ENGINE_FOLD_H

RDL_STEP bool rdl_is_wide(rdl_type type)
{
    return type == RDL_INT64 || type == RDL_UINT64 || type == RDL_FLOAT64;
}

RDL_STEP bool rdl_is_float(rdl_type type)
{
    return type == RDL_FLOAT32 || type == RDL_FLOAT64;
}

RDL_STEP bool rdl_can_fold(rdl_type type, rdl_op op)
{
    bool known = rdl_is_wide(type) || rdl_is_float(type) || type == RDL_INT32 || type == RDL_UINT32;
    return known && (uint32_t)op <= (uint32_t)(rdl_is_float(type) ? RDL_AVERAGE : RDL_XOR);
}

RDL_STEP uint64_t rdl_sign_bit(rdl_type type)
{
    return (uint64_t)1 << (rdl_is_wide(type) ? 63 : 31);
}

/* Unsigned order of these keys is the order of the elements, with -0 below +0. */
RDL_STEP uint64_t rdl_order_key(rdl_type type, uint64_t bits)
{
    uint64_t sign = rdl_sign_bit(type);
    if (type == RDL_UINT32 || type == RDL_UINT64)
        return bits;
    return rdl_is_float(type) && bits & sign ? ~bits & (sign - 1) : bits ^ sign;
}

RDL_STEP bool rdl_is_nan(rdl_type type, uint64_t bits)
{
    uint64_t infinity = type == RDL_FLOAT64 ? (uint64_t)0x7ff << 52 : (uint64_t)0xff << 23;
    return rdl_is_float(type) && (bits & (rdl_sign_bit(type) - 1)) > infinity;
}

RDL_STEP uint64_t rdl_extreme(rdl_type type, rdl_op op, uint64_t a, uint64_t b)
{
    if (rdl_is_nan(type, a) || rdl_is_nan(type, b))
        return rdl_is_nan(type, a) ? b : a;
    return (rdl_order_key(type, b) < rdl_order_key(type, a)) == (op == RDL_MIN) ? b : a;
}

/* Sum, product, or for RDL_AVERAGE `a` divided by the count `b`. */
#define RDL_FLOAT_ARITHMETIC(type, word)                                                           \
    RDL_STEP uint64_t rdl_##type##_apply(rdl_op op, word a, word b)                                \
    {                                                                                              \
        type x;                                                                                    \
        type y;                                                                                    \
        memcpy(&x, &a, sizeof x);                                                                  \
        memcpy(&y, &b, sizeof y);                                                                  \
        x = op == RDL_SUM       ? rdl_##type##_add(x, y)                                           \
            : op == RDL_PRODUCT ? rdl_##type##_multiply(x, y)                                      \
                                : rdl_##type##_divide(x, (type)b);                                 \
        memcpy(&a, &x, sizeof x);                                                                  \
        return a;                                                                                  \
    }
RDL_FLOAT_ARITHMETIC(float, uint32_t)
RDL_FLOAT_ARITHMETIC(double, uint64_t)

RDL_STEP uint64_t rdl_apply(rdl_type type, rdl_op op, uint64_t a, uint64_t b)
{
    if (op == RDL_MIN || op == RDL_MAX)
        return rdl_extreme(type, op, a, b);
    if (type == RDL_FLOAT32)
        return rdl_float_apply(op, (uint32_t)a, (uint32_t)b);
    if (type == RDL_FLOAT64)
        return rdl_double_apply(op, a, b);
    if (op == RDL_AVERAGE && type == RDL_INT32)
        return (uint32_t)((int32_t)a / (int32_t)b);
    if (op == RDL_AVERAGE)
        return type == RDL_INT64 ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    if (op == RDL_SUM || op == RDL_PRODUCT)
        return op == RDL_SUM ? a + b : a * b;
    return op == RDL_AND ? a & b : op == RDL_OR ? a | b : a ^ b;
}

/* The same on words that hold one wide element, or two others. */
RDL_STEP uint64_t rdl_apply_packed(rdl_type type, rdl_op op, uint64_t a, uint64_t b)
{
    if (rdl_is_wide(type))
        return rdl_apply(type, op, a, b);
    return rdl_apply(type, op, a >> 32, b >> 32) << 32 |
           (uint32_t)rdl_apply(type, op, (uint32_t)a, (uint32_t)b);
}

#endif
