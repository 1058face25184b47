/* How elements widen, divide and round on a GPU. reduce/element.h is the reference.
 *
 * A format has BITS bits in memory and the type `wide` in partial results. Integers are all
 * unsigned here: only their order and their average know about a sign. */
#ifndef ROUNDEL_DEVICE_KERNELS_FORMATS_CUH
#define ROUNDEL_DEVICE_KERNELS_FORMATS_CUH

#include "device/kernels/gpu.cuh"

/* A partial result may hold anything above its low `Bits` bits. An input does not. */
template <int Bits, class Wide> struct integer_format {
    using wide = Wide;
    static constexpr int BITS = Bits;
    static constexpr Wide MASK = ~(Wide)0 >> (8 * sizeof(Wide) - Bits);

    GPU_INLINE wide widen(uint64_t bits)
    {
        return (wide)bits;
    }

    GPU_INLINE uint64_t round(wide value)
    {
        return value & MASK;
    }

    GPU_INLINE wide divide(wide sum, uint32_t ranks, bool is_signed)
    {
        bool negative = is_signed && (sum >> (Bits - 1) & 1);
        wide quotient = ((negative ? 0 - sum : sum) & MASK) / ranks;
        return negative ? 0 - quotient : quotient;
    }
};

template <int Bits, class Wide> struct float_format {
    using wide = Wide;
    static constexpr int BITS = Bits;

    GPU_INLINE wide divide(wide sum, uint32_t ranks, bool)
    {
        return sum / (wide)ranks;
    }
};

struct float64_format : float_format<64, double> {
    GPU_INLINE double widen(uint64_t bits)
    {
        return __longlong_as_double((long long)bits);
    }

    GPU_INLINE uint64_t round(double value)
    {
        return (uint64_t)__double_as_longlong(value);
    }
};

struct float32_format : float_format<32, float> {
    GPU_INLINE float widen(uint32_t bits)
    {
        return __uint_as_float(bits);
    }

    GPU_INLINE uint32_t round(float value)
    {
        return __float_as_uint(value);
    }
};

struct float16_format : float_format<16, float> {
    GPU_INLINE float widen(uint32_t bits)
    {
        return float_from_half(bits);
    }

    GPU_INLINE uint32_t round(float value)
    {
        return half_from_float(value);
    }
};

struct bfloat16_format : float_format<16, float> {
    GPU_INLINE float widen(uint32_t bits)
    {
        return __uint_as_float(bits << 16);
    }

    GPU_INLINE uint32_t round(float value)
    {
        uint32_t bits = __float_as_uint(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

GPU_INLINE float power_of_two(int exponent)
{
    return __uint_as_float((uint32_t)(127 + exponent) << 23);
}

/* Arithmetic alone, so that GPUs with and without fp8 instructions run the same code. */
template <int FractionBits, int Bias> GPU_INLINE uint32_t round_to_fp8(float value, float largest)
{
    float magnitude = fminf(fabsf(value), largest);
    /* The last bit of `pivot` is worth one step of the narrow format, so adding it rounds. */
    uint32_t binade = __float_as_uint(fmaxf(magnitude, power_of_two(1 - Bias))) & 0x7f800000;
    float pivot = __uint_as_float(binade + ((23 - FractionBits) << 23));
    float rounded = magnitude + pivot - pivot;
    /* Exact. It moves the exponent to the narrow bias, and the subnormals to float32's own. */
    uint32_t bits = __float_as_uint(rounded * (power_of_two(Bias - 126) * 0.5f));
    uint32_t sign = __float_as_uint(value) >> 31 << 7;
    return value != value ? 0x7f : sign | bits >> (23 - FractionBits);
}

struct e4m3_format : float_format<8, float> {
    GPU_INLINE float widen(uint32_t bits)
    {
        uint32_t spread = (uint32_t)((int32_t)(bits << 24) >> 4) & 0x87f00000;
        float value = __uint_as_float(spread) * power_of_two(127 - 7);
        return fabsf(value) > 448.0f ? __uint_as_float(0x7fc00000) : value;
    }

    GPU_INLINE uint32_t round(float value)
    {
        return round_to_fp8<3, 7>(value, 448.0f);
    }
};

struct e5m2_format : float_format<8, float> {
    GPU_INLINE float widen(uint32_t bits)
    {
        return float_from_half(bits << 8);
    }

    GPU_INLINE uint32_t round(float value)
    {
        return round_to_fp8<2, 15>(value, 57344.0f);
    }
};

#endif
