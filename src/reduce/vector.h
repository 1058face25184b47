/* The thin layer under the vector units. A unit's file defines VECTOR_BYTES, includes
 * vector_unit.h, and supplies the few primitives below. All else is written once, in the vector
 * extensions of GCC and clang, and compiled with each unit's flags. */
#ifndef ROUNDEL_REDUCE_VECTOR_H
#define ROUNDEL_REDUCE_VECTOR_H

#include <stddef.h>
#include <stdint.h>

/* Such a function is a template: its callers pass constants, and it folds to the one case. */
#if defined(__OPTIMIZE__) && !defined(REDUCE_UNSPECIALISED)
#define SPECIALISED static inline __attribute__((always_inline))
#else
#define SPECIALISED static inline
#endif

#define LANES_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))
typedef LANES_OF(int8_t) i8_lanes;
typedef LANES_OF(uint8_t) u8_lanes;
typedef LANES_OF(int16_t) i16_lanes;
typedef LANES_OF(uint16_t) u16_lanes;
typedef LANES_OF(int32_t) i32_lanes;
typedef LANES_OF(uint32_t) u32_lanes;
typedef LANES_OF(int64_t) i64_lanes;
typedef LANES_OF(uint64_t) u64_lanes;
typedef LANES_OF(float) f32_lanes;
typedef LANES_OF(double) f64_lanes;

/* Bits of any type. A cast between vectors changes none of them. */
typedef u32_lanes vector;

/* ---- What each unit supplies ---------------------------------------------------------------- */

/* The low 16 or 32 bytes, fewer than a whole vector, at any alignment. A load zeroes the rest. */
SPECIALISED vector vector_load_part(const void *from, size_t bytes);
SPECIALISED void vector_store_part(void *to, vector v, size_t bytes);

/* A store past the cache, to an aligned address, and the fence that orders all such stores. */
SPECIALISED void vector_stream(void *to, vector v);
SPECIALISED void vector_stream_fence(void);

/* These read the low half, and fill the whole vector with lanes twice as wide. */
SPECIALISED vector vector_extend_8_to_16(vector v);
SPECIALISED vector vector_extend_16_to_32(vector v);
SPECIALISED vector vector_widen_float16(vector v);

/* These fill the low half or quarter, and leave the rest unspecified. Integers must fit. */
SPECIALISED vector vector_pack_32_to_16(vector v);
SPECIALISED vector vector_pack_32_to_8(vector v);
SPECIALISED vector vector_round_float16(vector v);

/* The low half of each. */
SPECIALISED vector vector_join(vector low, vector high);

/* ---- Loads and stores at any alignment ------------------------------------------------------ */

#define UNALIGNED __attribute__((aligned(1), may_alias))
typedef uint16_t unaligned_16 UNALIGNED;
typedef uint32_t unaligned_32 UNALIGNED;
typedef uint64_t unaligned_64 UNALIGNED;
typedef vector unaligned_vector UNALIGNED;

/* `bytes` is a power of two, at most VECTOR_BYTES. No other byte of memory is touched. */
SPECIALISED vector vector_load(const void *from, size_t bytes)
{
    switch (bytes) {
    case VECTOR_BYTES:
        return *(const unaligned_vector *)from;
    case 8:
        return (vector)(u64_lanes){*(const unaligned_64 *)from};
    case 4:
        return (vector){*(const unaligned_32 *)from};
    case 2:
        return (vector){*(const unaligned_16 *)from};
    case 1:
        return (vector){*(const uint8_t *)from};
    default:
        return vector_load_part(from, bytes);
    }
}

SPECIALISED void vector_store(void *to, vector v, size_t bytes)
{
    if (bytes == VECTOR_BYTES)
        *(unaligned_vector *)to = v;
    else if (bytes == 8)
        *(unaligned_64 *)to = ((u64_lanes)v)[0];
    else if (bytes == 4)
        *(unaligned_32 *)to = v[0];
    else if (bytes == 2)
        *(unaligned_16 *)to = (uint16_t)v[0];
    else if (bytes == 1)
        *(uint8_t *)to = (uint8_t)v[0];
    else
        vector_store_part(to, v, bytes);
}

/* Each lane of `mask` is all ones or all zeros, as a comparison leaves it. */
SPECIALISED vector vector_select(vector mask, vector if_set, vector if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

SPECIALISED vector vector_splat(uint32_t lane)
{
    return (vector){0} + lane;
}

#endif
