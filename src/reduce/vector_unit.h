/* A whole vector unit: its kernels, their table, and the two functions of a reduce_unit. One file
 * for each instruction set includes this, as vector.h describes. */
#ifndef ROUNDEL_REDUCE_VECTOR_UNIT_H
#define ROUNDEL_REDUCE_VECTOR_UNIT_H

#include "base/wait.h"
#include "reduce/float_mode.h"
#include "reduce/split.h"
#include "reduce/vector_loops.h"

#define DEFINE_KERNEL(name, grade, type, op)                                                       \
    static void name(const reduce_job *job, bool stream)                                           \
    {                                                                                              \
        grade##_kernel(type, op, job, stream);                                                     \
    }

#define DEFINE_MIN_AND_MAX(suffix, grade, type)                                                    \
    DEFINE_KERNEL(min_##suffix, grade, type, RDL_MIN)                                              \
    DEFINE_KERNEL(max_##suffix, grade, type, RDL_MAX)

#define DEFINE_KERNELS(suffix, sum_grade, grade, type)                                             \
    DEFINE_KERNEL(sum_##suffix, sum_grade, type, RDL_SUM)                                          \
    DEFINE_KERNEL(product_##suffix, grade, type, RDL_PRODUCT)                                      \
    DEFINE_MIN_AND_MAX(suffix, grade, type)

DEFINE_KERNELS(u8, wide, wide, RDL_UINT8)
DEFINE_KERNELS(u16, wide, wide, RDL_UINT16)
DEFINE_KERNELS(u32, wide, wide, RDL_UINT32)
DEFINE_KERNELS(u64, wide, wide, RDL_UINT64)
DEFINE_KERNELS(f16, hot, general, RDL_FLOAT16)
DEFINE_KERNELS(bf16, hot, general, RDL_BFLOAT16)
DEFINE_KERNELS(f32, hot, wide, RDL_FLOAT32)
DEFINE_KERNELS(f64, wide, wide, RDL_FLOAT64)
DEFINE_KERNELS(e4m3, general, general, RDL_FLOAT8_E4M3)
DEFINE_KERNELS(e5m2, general, general, RDL_FLOAT8_E5M2)
DEFINE_MIN_AND_MAX(i8, wide, RDL_INT8)
DEFINE_MIN_AND_MAX(i16, wide, RDL_INT16)
DEFINE_MIN_AND_MAX(i32, wide, RDL_INT32)
DEFINE_MIN_AND_MAX(i64, wide, RDL_INT64)
DEFINE_KERNEL(and_bits, wide, RDL_UINT8, RDL_AND)
DEFINE_KERNEL(or_bits, wide, RDL_UINT8, RDL_OR)
DEFINE_KERNEL(xor_bits, wide, RDL_UINT8, RDL_XOR)

/* Wrapping sums and products are the same bits with or without a sign. Only the order differs. */
#define ARITHMETIC_KERNELS(bits, order)                                                            \
    [RDL_SUM] = sum_##bits, [RDL_AVERAGE] = sum_##bits, [REDUCE_PREMUL_SUM] = sum_##bits,          \
    [RDL_PRODUCT] = product_##bits, [RDL_MIN] = min_##order, [RDL_MAX] = max_##order
#define BITWISE_KERNELS [RDL_AND] = and_bits, [RDL_OR] = or_bits, [RDL_XOR] = xor_bits

static reduce_kernel *const kernels[REDUCE_TYPE_COUNT][REDUCE_OP_COUNT] = {
    [RDL_INT8] = {ARITHMETIC_KERNELS(u8, i8), BITWISE_KERNELS},
    [RDL_UINT8] = {ARITHMETIC_KERNELS(u8, u8), BITWISE_KERNELS},
    [RDL_INT16] = {ARITHMETIC_KERNELS(u16, i16), BITWISE_KERNELS},
    [RDL_UINT16] = {ARITHMETIC_KERNELS(u16, u16), BITWISE_KERNELS},
    [RDL_INT32] = {ARITHMETIC_KERNELS(u32, i32), BITWISE_KERNELS},
    [RDL_UINT32] = {ARITHMETIC_KERNELS(u32, u32), BITWISE_KERNELS},
    [RDL_INT64] = {ARITHMETIC_KERNELS(u64, i64), BITWISE_KERNELS},
    [RDL_UINT64] = {ARITHMETIC_KERNELS(u64, u64), BITWISE_KERNELS},
    [RDL_FLOAT16] = {ARITHMETIC_KERNELS(f16, f16)},
    [RDL_BFLOAT16] = {ARITHMETIC_KERNELS(bf16, bf16)},
    [RDL_FLOAT32] = {ARITHMETIC_KERNELS(f32, f32)},
    [RDL_FLOAT64] = {ARITHMETIC_KERNELS(f64, f64)},
    [RDL_FLOAT8_E4M3] = {ARITHMETIC_KERNELS(e4m3, e4m3)},
    [RDL_FLOAT8_E5M2] = {ARITHMETIC_KERNELS(e5m2, e5m2)},
};

static void unit_run(const reduce_job *job)
{
    reduce_kernel *chosen = kernels[job->type][job->op];

    /* Even reading the mode takes 7 ns on some processors. Integers need it only to divide. */
    bool uses_floats = type_is_float(job->type) || job->op == RDL_AVERAGE;
    float_mode caller = uses_floats ? float_mode_enter() : FLOAT_MODE_DEFAULT;
    if (!reduce_needs_split(job))
        chosen(job, false);
    else if (reduce_split(chosen, job))
        vector_stream_fence();
    float_mode_leave(caller);
}

/* Only whole cache lines are streamed, as part of one would cost a read from memory. */
static void unit_copy_streaming(void *to, const void *from, size_t bytes)
{
    if (bytes < REDUCE_LEAST_STREAMED_BYTES) {
        if (bytes > 0)
            memcpy(to, from, bytes);
        return;
    }
    char *target = to;
    const char *source = from;
    size_t head = -(uintptr_t)to % CACHE_LINE;
    size_t end = bytes - (bytes - head) % CACHE_LINE;
    memcpy(target, source, head);
    for (size_t at = head; at < end; at += VECTOR_BYTES)
        vector_stream(target + at, vector_load(source + at, VECTOR_BYTES));
    memcpy(target + end, source + end, bytes - end);
    vector_stream_fence();
}

#endif
