/* The unit for AArch64, where every processor has NEON. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "reduce/units.h"
#include "reduce/vector_unit.h"

/* No part lies between 8 bytes and a whole vector. */
SPECIALISED vector vector_load_part(const void *from, size_t bytes)
{
    (void)from, (void)bytes;
    __builtin_unreachable();
}

SPECIALISED void vector_store_part(void *to, vector v, size_t bytes)
{
    (void)to, (void)v, (void)bytes;
    __builtin_unreachable();
}

/* Arm cores notice a run of whole-line stores and stop allocating by themselves. So these are
 * ordinary stores, which the caller's release already orders. */
SPECIALISED void vector_stream(void *to, vector v)
{
    vector_store(to, v, VECTOR_BYTES);
}

SPECIALISED void vector_stream_fence(void)
{
}

SPECIALISED vector vector_extend_8_to_16(vector v)
{
    return (vector)vmovl_u8(vget_low_u8((uint8x16_t)v));
}

SPECIALISED vector vector_extend_16_to_32(vector v)
{
    return (vector)vmovl_u16(vget_low_u16((uint16x8_t)v));
}

SPECIALISED vector vector_widen_float16(vector v)
{
    return (vector)vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16((uint16x8_t)v)));
}

SPECIALISED vector vector_pack_32_to_16(vector v)
{
    return (vector)vuzp1q_u16((uint16x8_t)v, (uint16x8_t)v);
}

SPECIALISED vector vector_pack_32_to_8(vector v)
{
    uint8x16_t words = (uint8x16_t)vector_pack_32_to_16(v);
    return (vector)vuzp1q_u8(words, words);
}

SPECIALISED vector vector_round_float16(vector v)
{
    return (vector)vcombine_u16(vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)v)), vdup_n_u16(0));
}

SPECIALISED vector vector_join(vector low, vector high)
{
    return (vector)vzip1q_u64((uint64x2_t)low, (uint64x2_t)high);
}

const reduce_unit reduce_unit_neon = {"neon", unit_run, unit_copy_streaming};
