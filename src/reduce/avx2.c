/* The unit for x86-64 processors with AVX2 and F16C. */
#include <immintrin.h>

#define VECTOR_BYTES 32
#include "reduce/units.h"
#include "reduce/vector_unit.h"

SPECIALISED __m128i low_half(vector v)
{
    return _mm256_castsi256_si128((__m256i)v);
}

SPECIALISED vector from_low_half(__m128i half)
{
    return (vector)_mm256_zextsi128_si256(half);
}

SPECIALISED vector vector_load_part(const void *from, size_t bytes)
{
    (void)bytes;
    return from_low_half(_mm_loadu_si128(from));
}

SPECIALISED void vector_store_part(void *to, vector v, size_t bytes)
{
    (void)bytes;
    _mm_storeu_si128(to, low_half(v));
}

SPECIALISED void vector_stream(void *to, vector v)
{
    _mm256_stream_si256(to, (__m256i)v);
}

SPECIALISED void vector_stream_fence(void)
{
    _mm_sfence();
}

SPECIALISED vector vector_extend_8_to_16(vector v)
{
    return (vector)_mm256_cvtepu8_epi16(low_half(v));
}

SPECIALISED vector vector_extend_16_to_32(vector v)
{
    return (vector)_mm256_cvtepu16_epi32(low_half(v));
}

SPECIALISED vector vector_widen_float16(vector v)
{
    return (vector)_mm256_cvtph_ps(low_half(v));
}

SPECIALISED vector vector_pack_32_to_16(vector v)
{
    return from_low_half(_mm_packus_epi32(low_half(v), _mm256_extracti128_si256((__m256i)v, 1)));
}

SPECIALISED vector vector_pack_32_to_8(vector v)
{
    __m128i words = low_half(vector_pack_32_to_16(v));
    return from_low_half(_mm_packus_epi16(words, words));
}

SPECIALISED vector vector_round_float16(vector v)
{
    return from_low_half(_mm256_cvtps_ph((__m256)v, _MM_FROUND_TO_NEAREST_INT));
}

SPECIALISED vector vector_join(vector low, vector high)
{
    return (vector)_mm256_inserti128_si256((__m256i)low, low_half(high), 1);
}

const reduce_unit reduce_unit_avx2 = {"avx2", unit_run, unit_copy_streaming};
