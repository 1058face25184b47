/* The engine's platform on NVIDIA GPUs; seat.h lists its parts. Only a platform names a vendor's
 * instruction, or knows of warps. */
#ifndef ROUNDEL_ENGINE_CUDA_H
#define ROUNDEL_ENGINE_CUDA_H

#include <roundel/engine/seat.h>

#define RDL_TURN_FUNCTION RDL_INLINE
#define RDL_STEP RDL_INLINE
#define RDL_UNROLL _Pragma("unroll")
#define RDL_KERNEL __global__
#define RDL_BLOCK_MEMORY __shared__
#define RDL_BLOCK_INDEX blockIdx.x

enum {
    RDL_LOADS_IN_FLIGHT = 8,
    RDL_SLICE_CYCLES = 1 << 18
};

RDL_INLINE uint64_t rdl_load(uint64_t address)
{
    uint64_t value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

RDL_INLINE void rdl_store(uint64_t address, uint64_t value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(address), "l"(value) : "memory");
}

/* An aligned access of 16 bytes is one transaction, in the L2 cache and on the bus. */
RDL_INLINE rdl_cell rdl_cell_load(uint64_t address, uint32_t)
{
    rdl_cell c;
    asm volatile("ld.relaxed.sys.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(c.words[0]), "=r"(c.words[1]), "=r"(c.words[2]), "=r"(c.lap)
                 : "l"(address)
                 : "memory");
    return c;
}

RDL_INLINE void rdl_cell_store(uint64_t address, rdl_cell c)
{
    asm volatile("st.relaxed.sys.global.v4.u32 [%4], {%0, %1, %2, %3};"
                 :
                 : "r"(c.words[0]), "r"(c.words[1]), "r"(c.words[2]), "r"(c.lap), "l"(address)
                 : "memory");
}

/* Each thread has its own cells in flight already. */
RDL_INLINE void rdl_expect(uint64_t)
{
}

/* A store crosses the bus without waiting for its line. */
RDL_INLINE void rdl_expect_reply(rdl_seat *)
{
}

RDL_INLINE void rdl_block_sync(rdl_seat *)
{
    __syncthreads();
}

RDL_INLINE bool rdl_block_any(rdl_seat *, bool mine)
{
    return __syncthreads_or(mine);
}

RDL_INLINE void rdl_block_lower(uint32_t *word, uint32_t value)
{
    atomicMin(word, value);
}

RDL_INLINE void rdl_fence_device()
{
    asm volatile("fence.acq_rel.gpu;" : : : "memory");
}

RDL_INLINE void rdl_fence_system()
{
    asm volatile("fence.acq_rel.sys;" : : : "memory");
}

/* `to` is aligned to 16. Told nothing of alignment, memcpy() would move single bytes. */
RDL_INLINE void rdl_copy(void *to, const void *from, uint32_t bytes)
{
    uint32_t done = 0;
    if ((uint64_t)from % 16 == 0)
        for (; done + 16 <= bytes; done += 16)
            *(uint4 *)((char *)to + done) = *(const uint4 *)((const char *)from + done);
    if ((uint64_t)from % 4 == 0)
        for (; done + 4 <= bytes; done += 4)
            memcpy(__builtin_assume_aligned((char *)to + done, 4),
                   __builtin_assume_aligned((const char *)from + done, 4), 4);
    for (; done < bytes; done++)
        ((char *)to)[done] = ((const char *)from)[done];
}

/* The compiler would read the special register again at each use, which is slow. It cannot repeat
 * a shuffle, and one with a mask of 0 changes nothing. */
RDL_INLINE uint32_t rdl_thread_index()
{
    return __shfl_xor_sync(__activemask(), threadIdx.x, 0);
}

/* A poll waits for memory, which is pause enough. */
RDL_INLINE void rdl_relax(rdl_seat *, uint32_t)
{
}

RDL_INLINE int64_t rdl_now(rdl_seat *)
{
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

RDL_INLINE uint32_t rdl_slice_start()
{
    uint32_t cycles;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
    return cycles;
}

RDL_INLINE bool rdl_slice_over(rdl_seat *, uint32_t start)
{
    return rdl_slice_start() - start > RDL_SLICE_CYCLES;
}

RDL_INLINE void rdl_linger(uint32_t cycles)
{
    for (uint32_t start = rdl_slice_start(); rdl_slice_start() - start < cycles;)
        continue;
}

/* The handler's author chooses the compiler's options. These are never fused or flushed. */
#define RDL_ARITHMETIC(name, type, instruction, reg)                                               \
    RDL_INLINE type name(type a, type b)                                                           \
    {                                                                                              \
        type result;                                                                               \
        asm(instruction " %0, %1, %2;" : "=" reg(result) : reg(a), reg(b));                        \
        return result;                                                                             \
    }
RDL_ARITHMETIC(rdl_float_add, float, "add.rn.f32", "f")
RDL_ARITHMETIC(rdl_float_multiply, float, "mul.rn.f32", "f")
RDL_ARITHMETIC(rdl_float_divide, float, "div.rn.f32", "f")
RDL_ARITHMETIC(rdl_double_add, double, "add.rn.f64", "d")
RDL_ARITHMETIC(rdl_double_multiply, double, "mul.rn.f64", "d")
RDL_ARITHMETIC(rdl_double_divide, double, "div.rn.f64", "d")

#endif
