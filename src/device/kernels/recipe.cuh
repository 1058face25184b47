/* A call's type and operator, in terms of the few folds that the kernels are compiled for.
 *
 * Flipping some bits of every input and of the result turns one operator into another. All bits
 * turn min into max, and AND into OR. The sign bits turn a float's min into its max, and the
 * unsigned order into the signed one. */
#ifndef ROUNDEL_DEVICE_KERNELS_RECIPE_CUH
#define ROUNDEL_DEVICE_KERNELS_RECIPE_CUH

#include "device/kernels/formats.cuh"
#include "reduce/reduce.h"

enum fold_kind {
    FOLD_SUM,
    FOLD_SCALED_SUM,
    FOLD_PRODUCT,
    FOLD_MIN,
    FOLD_AND,
    FOLD_XOR
};

struct recipe {
    uint32_t type; /* an rdl_type; the bitwise folds work on whole words */
    fold_kind fold;
    uint64_t flip; /* repeats every 8 bytes */
    uint32_t ranks;
    bool averages;
};

GPU_INLINE bool is_integer(uint32_t type)
{
    return type <= RDL_UINT64;
}

GPU_INLINE bool is_signed_integer(uint32_t type)
{
    return type == RDL_INT8 || type == RDL_INT16 || type == RDL_INT32 || type == RDL_INT64;
}

GPU_INLINE uint32_t element_bytes(uint32_t type)
{
    constexpr uint32_t two =
        1 << RDL_INT16 | 1 << RDL_UINT16 | 1 << RDL_FLOAT16 | 1 << RDL_BFLOAT16;
    constexpr uint32_t four = 1 << RDL_INT32 | 1 << RDL_UINT32 | 1 << RDL_FLOAT32;
    constexpr uint32_t eight = 1 << RDL_INT64 | 1 << RDL_UINT64 | 1 << RDL_FLOAT64;
    return two >> type & 1 ? 2 : four >> type & 1 ? 4 : eight >> type & 1 ? 8 : 1;
}

GPU_INLINE uint64_t sign_bits(uint32_t type)
{
    uint32_t bytes = element_bytes(type);
    return UINT64_C(0x8000000000000000) | (bytes <= 4 ? UINT64_C(0x0000000080000000) : 0) |
           (bytes <= 2 ? UINT64_C(0x0000800000008000) : 0) |
           (bytes == 1 ? UINT64_C(0x0080008000800080) : 0);
}

GPU_INLINE uint64_t flip_for_order(uint32_t type, bool reversed)
{
    if (!is_integer(type))
        return reversed ? sign_bits(type) : 0;
    uint64_t flip = is_signed_integer(type) ? sign_bits(type) : 0;
    return reversed ? ~flip : flip;
}

GPU_INLINE recipe recipe_of(uint32_t type, uint32_t op, uint32_t ranks)
{
    if (op == RDL_SUM || op == RDL_AVERAGE)
        return {type, FOLD_SUM, 0, ranks, op == RDL_AVERAGE};
    if (op == RDL_MIN || op == RDL_MAX)
        return {type, FOLD_MIN, flip_for_order(type, op == RDL_MAX), ranks, false};
    if (op == RDL_AND || op == RDL_OR)
        return {RDL_UINT32, FOLD_AND, op == RDL_OR ? ~UINT64_C(0) : 0, ranks, false};
    if (op == RDL_XOR)
        return {RDL_UINT32, FOLD_XOR, 0, ranks, false};
    return {type, op == RDL_PRODUCT ? FOLD_PRODUCT : FOLD_SCALED_SUM, 0, ranks, false};
}

/* The bits of a pre-multiplied sum's scalar in its wide type. */
GPU_INLINE uint64_t widen_scalar(uint32_t type, uint64_t scalar)
{
    switch (type) {
    case RDL_FLOAT16:
        return __float_as_uint(float16_format::widen((uint16_t)scalar));
    case RDL_BFLOAT16:
        return __float_as_uint(bfloat16_format::widen((uint16_t)scalar));
    case RDL_FLOAT8_E4M3:
        return __float_as_uint(e4m3_format::widen((uint8_t)scalar));
    case RDL_FLOAT8_E5M2:
        return __float_as_uint(e5m2_format::widen((uint8_t)scalar));
    default:
        return scalar;
    }
}

#endif
