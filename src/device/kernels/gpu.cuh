/* All that CUDA and HIP spell differently. The other kernel sources name no vendor, and know
 * nothing of warps. They must be compiled with contraction off and with subnormals kept. */
#ifndef ROUNDEL_DEVICE_KERNELS_GPU_CUH
#define ROUNDEL_DEVICE_KERNELS_GPU_CUH

#ifdef __HIP__
#include "device/kernels/amdgcn.cuh"
#endif

/* After the qualifiers that it uses. */
#include "device/kernels/entries.h"

#define GPU_INLINE static inline __device__ __attribute__((always_inline))

template <class T> GPU_INLINE T *global(uint64_t address)
{
    return (T *)address;
}

#ifdef __HIP__

#define GPU_KERNEL(threads, blocks)                                                                \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define GPU_PARAMETER const

/* It says that the address is global, which the compiler cannot tell from an integer. */
typedef __attribute__((address_space(1), may_alias)) uint4 global_vector;

GPU_INLINE uint4 load_vector(uint64_t address)
{
    return *(const global_vector *)address;
}

GPU_INLINE void store_vector(uint64_t address, uint4 v)
{
    *(global_vector *)address = v;
}

GPU_INLINE uint64_t load_acquire(uint64_t address)
{
    return __atomic_load_n(global<uint64_t>(address), __ATOMIC_ACQUIRE);
}

GPU_INLINE float float_from_half(uint32_t bits)
{
    return __builtin_bit_cast(_Float16, (uint16_t)bits);
}

GPU_INLINE uint32_t half_from_float(float value)
{
    asm("" : "+v"(value)); /* or a product and this rounding become one instruction */
    return __builtin_bit_cast(uint16_t, (_Float16)value);
}

GPU_INLINE void pause_briefly()
{
    __builtin_amdgcn_s_sleep(4);
}

#else

#define GPU_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
/* Without this, taking a parameter's address copies it to every thread's stack. */
#define GPU_PARAMETER const __grid_constant__

/* These two say that the address is global, which the compiler cannot tell from an integer. */
GPU_INLINE uint4 load_vector(uint64_t address)
{
    uint4 v;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(address)
                 : "memory");
    return v;
}

GPU_INLINE void store_vector(uint64_t address, uint4 v)
{
    asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};"
                 :
                 : "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "l"(address)
                 : "memory");
}

/* At the scope of the system. */
GPU_INLINE uint64_t load_acquire(uint64_t address)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

GPU_INLINE float float_from_half(uint32_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
}

GPU_INLINE uint32_t half_from_float(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

GPU_INLINE void pause_briefly()
{
    __nanosleep(100);
}

#endif

/* Relaxed accesses to words that another block, another process or the host also uses. */
template <class T> GPU_INLINE T peek(const T *word)
{
    return *(const volatile T *)word;
}

template <class T> GPU_INLINE void poke(T *word, uint64_t value)
{
    *(volatile T *)word = (T)value;
}

#endif
