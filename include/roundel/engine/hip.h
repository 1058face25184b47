/* The engine's platform on AMD GPUs; seat.h lists its parts. */
#ifndef ROUNDEL_ENGINE_HIP_H
#define ROUNDEL_ENGINE_HIP_H

#include <roundel/engine/amdgcn.h>
#include <roundel/engine/seat.h>

#ifdef __FAST_MATH__
#error "-ffast-math would change the bits of a team's reductions"
#endif

#define RDL_TURN_FUNCTION RDL_INLINE
#define RDL_STEP RDL_INLINE
#define RDL_UNROLL _Pragma("unroll")
#define RDL_KERNEL __attribute__((global))
#define RDL_BLOCK_MEMORY __attribute__((shared))
#define RDL_BLOCK_INDEX __builtin_amdgcn_workgroup_id_x()

/* HIP's headers have a memcpy() for devices, which would lose what is known of alignment. */
#define memcpy __builtin_memcpy

enum {
    RDL_LOADS_IN_FLIGHT = 8,
    RDL_SLICE_CYCLES = 1 << 18,
/* The constant clock runs at 25 MHz before the MI300, and at 100 MHz from it on. */
#if defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__)
    RDL_TICK_NS = 40
#else
    RDL_TICK_NS = 10
#endif
};

/* These built-ins have the scope of the system. */
RDL_INLINE uint64_t rdl_load(uint64_t address)
{
    return __atomic_load_n((const uint64_t *)address, __ATOMIC_RELAXED);
}

RDL_INLINE void rdl_store(uint64_t address, uint64_t value)
{
    __atomic_store_n((uint64_t *)address, value, __ATOMIC_RELAXED);
}

/* AMD promises no more than 8 bytes at once. So the half with the lap is stored last and loaded
 * first, as on a CPU. */
RDL_INLINE rdl_cell rdl_cell_load(uint64_t address, uint32_t lap)
{
    uint64_t low = 0;
    uint64_t high = rdl_load(address + 8);
    if (high >> 32 == lap) {
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
        low = rdl_load(address);
    }
    return {{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high}, (uint32_t)(high >> 32)};
}

RDL_INLINE void rdl_cell_store(uint64_t address, rdl_cell c)
{
    rdl_store(address, (uint64_t)c.words[1] << 32 | c.words[0]);
    __atomic_store_n((uint64_t *)address + 1, (uint64_t)c.lap << 32 | c.words[2], __ATOMIC_RELEASE);
}

RDL_INLINE void rdl_expect(uint64_t)
{
}

RDL_INLINE void rdl_expect_reply(rdl_seat *)
{
}

RDL_INLINE void rdl_block_sync(rdl_seat *)
{
    rdl_amd_sync();
}

RDL_INLINE bool rdl_block_any(rdl_seat *, bool mine)
{
    return rdl_amd_sync_any(mine);
}

RDL_INLINE void rdl_block_lower(uint32_t *word, uint32_t value)
{
    __hip_atomic_fetch_min(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

RDL_INLINE void rdl_fence_device()
{
    rdl_amd_fence_device();
}

RDL_INLINE void rdl_fence_system()
{
    rdl_amd_fence_system();
}

/* These GPUs take any alignment, so the compiler moves whole words. */
RDL_INLINE void rdl_copy(void *to, const void *from, uint32_t bytes)
{
    memcpy(to, from, bytes);
}

RDL_INLINE uint32_t rdl_thread_index()
{
    return __builtin_amdgcn_workitem_id_x();
}

/* Lets the other wavefronts of the compute unit issue. */
RDL_INLINE void rdl_relax(rdl_seat *, uint32_t)
{
    __builtin_amdgcn_s_sleep(1);
}

RDL_INLINE int64_t rdl_now(rdl_seat *)
{
    return (int64_t)__builtin_amdgcn_s_memrealtime() * RDL_TICK_NS;
}

RDL_INLINE uint32_t rdl_slice_start()
{
    return (uint32_t)__builtin_readcyclecounter();
}

RDL_INLINE bool rdl_slice_over(rdl_seat *, uint32_t start)
{
    return rdl_slice_start() - start > RDL_SLICE_CYCLES;
}

RDL_INLINE void rdl_linger(uint32_t cycles)
{
    for (uint32_t start = rdl_slice_start(); rdl_slice_start() - start < cycles;)
        __builtin_amdgcn_s_sleep(1);
}

/* No option can fuse an operation with the next across the empty instruction. */
#define RDL_ARITHMETIC(name, type, operation)                                                      \
    RDL_INLINE type name(type a, type b)                                                           \
    {                                                                                              \
        type result = a operation b;                                                               \
        asm("" : "+v"(result));                                                                    \
        return result;                                                                             \
    }
RDL_ARITHMETIC(rdl_float_add, float, +)
RDL_ARITHMETIC(rdl_float_multiply, float, *)
RDL_ARITHMETIC(rdl_float_divide, float, /)
RDL_ARITHMETIC(rdl_double_add, double, +)
RDL_ARITHMETIC(rdl_double_multiply, double, *)
RDL_ARITHMETIC(rdl_double_divide, double, /)

#endif
