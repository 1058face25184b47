/* The unit for x86-64 processors with AVX-512 F, BW, DQ and VL. */
#include <immintrin.h>

#define VECTOR_BYTES 64
#include "reduce/units.h"
#include "reduce/vector_unit.h"

SPECIALISED __m256i low_half(vector v)
{
    return _mm512_castsi512_si256((__m512i)v);
}

SPECIALISED vector from_low_half(__m256i half)
{
    return (vector)_mm512_zextsi256_si512(half);
}

SPECIALISED vector from_low_quarter(__m128i quarter)
{
    return (vector)_mm512_zextsi128_si512(quarter);
}

SPECIALISED vector vector_load_part(const void *from, size_t bytes)
{
    if (bytes == 32)
        return from_low_half(_mm256_loadu_si256(from));
    return from_low_quarter(_mm_loadu_si128(from));
}

SPECIALISED void vector_store_part(void *to, vector v, size_t bytes)
{
    if (bytes == 32)
        _mm256_storeu_si256(to, low_half(v));
    else
        _mm_storeu_si128(to, _mm512_castsi512_si128((__m512i)v));
}

SPECIALISED void vector_stream(void *to, vector v)
{
    _mm512_stream_si512(to, (__m512i)v);
}

SPECIALISED void vector_stream_fence(void)
{
    _mm_sfence();
}

SPECIALISED vector vector_extend_8_to_16(vector v)
{
    return (vector)_mm512_cvtepu8_epi16(low_half(v));
}

SPECIALISED vector vector_extend_16_to_32(vector v)
{
    return (vector)_mm512_cvtepu16_epi32(low_half(v));
}

SPECIALISED vector vector_widen_float16(vector v)
{
    return (vector)_mm512_cvtph_ps(low_half(v));
}

SPECIALISED vector vector_pack_32_to_16(vector v)
{
    return from_low_half(_mm512_cvtepi32_epi16((__m512i)v));
}

SPECIALISED vector vector_pack_32_to_8(vector v)
{
    return from_low_quarter(_mm512_cvtepi32_epi8((__m512i)v));
}

SPECIALISED vector vector_round_float16(vector v)
{
    return from_low_half(_mm512_cvtps_ph((__m512)v, _MM_FROUND_TO_NEAREST_INT));
}

SPECIALISED vector vector_join(vector low, vector high)
{
    return (vector)_mm512_inserti64x4((__m512i)low, low_half(high), 1);
}

const reduce_unit reduce_unit_avx512 = {"avx512", unit_run, unit_copy_streaming};
