/* The few names of CUDA's that the kernels use, made of clang's built-ins for AMD GPUs. With these
 * the kernels need neither HIP's headers nor ROCm's device libraries, so any recent clang will do.
 */
#ifndef ROUNDEL_DEVICE_KERNELS_AMDGCN_CUH
#define ROUNDEL_DEVICE_KERNELS_AMDGCN_CUH

#include <stdint.h>

#include <roundel/engine/amdgcn.h>

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

struct axis {
    uint32_t x;
};

#define threadIdx (axis{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (axis{__builtin_amdgcn_workgroup_id_x()})
/* The hardware counts a grid in threads. */
#define gridDim (axis{__builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x()})

typedef uint32_t uint4 __attribute__((ext_vector_type(4)));
#define make_uint4(...) (uint4{__VA_ARGS__})

#define __syncthreads rdl_amd_sync
#define __syncthreads_or rdl_amd_sync_any
#define __threadfence rdl_amd_fence_device
#define __threadfence_system rdl_amd_fence_system

#define ON_DEVICE __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define atomicAdd(word, value) __hip_atomic_fetch_add(word, value, ON_DEVICE)
#define atomicOr(word, value) __hip_atomic_fetch_or(word, value, ON_DEVICE)
#define atomicExch(word, value) __hip_atomic_exchange(word, value, ON_DEVICE)

#define __funnelshift_r(low, high, shift) __builtin_amdgcn_alignbit(high, low, shift)
#define __uint_as_float(bits) __builtin_bit_cast(float, (uint32_t)(bits))
#define __float_as_uint(value) __builtin_bit_cast(uint32_t, value)
#define __float_as_int(value) __builtin_bit_cast(int32_t, value)
#define __longlong_as_double(bits) __builtin_bit_cast(double, bits)
#define __double_as_longlong(value) __builtin_bit_cast(long long, value)
#define fabsf __builtin_fabsf
#define fminf __builtin_fminf
#define fmaxf __builtin_fmaxf
#define memcpy __builtin_memcpy

#endif
