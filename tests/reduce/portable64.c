/* The vector template at AVX-512's width, with primitives in plain C, so that any processor can
 * test the logic that depends on the width. */
#define VECTOR_BYTES 64
#include "reduce/vector_unit.h"

#include <stdlib.h>

enum {
    LANES = VECTOR_BYTES / 4
};

/* Where the template may rely on nothing. */
static vector unspecified(void)
{
    return vector_splat(0xdeadbeef);
}

SPECIALISED vector vector_load_part(const void *from, size_t bytes)
{
    vector v = {0};
    memcpy(&v, from, bytes);
    return v;
}

SPECIALISED void vector_store_part(void *to, vector v, size_t bytes)
{
    memcpy(to, &v, bytes);
}

SPECIALISED void vector_stream(void *to, vector v)
{
    if ((uintptr_t)to % VECTOR_BYTES != 0)
        abort(); /* as the instruction would fault */
    memcpy(to, &v, sizeof v);
}

SPECIALISED void vector_stream_fence(void)
{
}

SPECIALISED vector vector_extend_8_to_16(vector v)
{
    u16_lanes wide = {0};
    for (int i = 0; i < 2 * LANES; i++)
        wide[i] = ((u8_lanes)v)[i];
    return (vector)wide;
}

SPECIALISED vector vector_extend_16_to_32(vector v)
{
    vector wide = {0};
    for (int i = 0; i < LANES; i++)
        wide[i] = ((u16_lanes)v)[i];
    return wide;
}

SPECIALISED vector vector_widen_float16(vector v)
{
    v = vector_extend_16_to_32(v);
    for (int i = 0; i < LANES; i++)
        v[i] = float_bits(element_widen(RDL_FLOAT16, v[i]));
    return v;
}

SPECIALISED vector vector_pack_32_to_16(vector v)
{
    u16_lanes packed = (u16_lanes)unspecified();
    for (int i = 0; i < LANES; i++)
        packed[i] = (uint16_t)v[i];
    return (vector)packed;
}

SPECIALISED vector vector_pack_32_to_8(vector v)
{
    u8_lanes packed = (u8_lanes)unspecified();
    for (int i = 0; i < LANES; i++)
        packed[i] = (uint8_t)v[i];
    return (vector)packed;
}

SPECIALISED vector vector_round_float16(vector v)
{
    for (int i = 0; i < LANES; i++)
        v[i] = element_round(RDL_FLOAT16, float_from_bits(v[i]));
    return vector_pack_32_to_16(v);
}

SPECIALISED vector vector_join(vector low, vector high)
{
    for (int i = 0; i < LANES / 2; i++)
        low[LANES / 2 + i] = high[i];
    return low;
}

const reduce_unit reduce_unit_portable64 = {"portable64", unit_run, unit_copy_streaming};
