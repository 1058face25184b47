/* Barriers and fences on AMD GPUs, for the engine and for the collectives' kernels.
 *
 * They are the compiler's built-ins alone, so they mean the same with HIP's headers and without. */
#ifndef ROUNDEL_ENGINE_AMDGCN_H
#define ROUNDEL_ENGINE_AMDGCN_H

#define RDL_AMD_INLINE static inline __attribute__((device, always_inline))

RDL_AMD_INLINE void rdl_amd_fence_device()
{
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
}

RDL_AMD_INLINE void rdl_amd_fence_system()
{
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}

/* A fence waits for its own wavefront's stores only. Each drains its own here, so that one thread's
 * fence after the barrier releases the work of the whole block. */
RDL_AMD_INLINE void rdl_amd_sync()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_waitcnt(0);
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* The vote is in shared memory, so the width of a wavefront does not matter. */
RDL_AMD_INLINE bool rdl_amd_sync_any(bool mine)
{
    static __attribute__((shared)) unsigned vote;
    if (__builtin_amdgcn_workitem_id_x() == 0)
        vote = 0;
    rdl_amd_sync();
    if (mine)
        __atomic_store_n(&vote, 1, __ATOMIC_RELAXED);
    rdl_amd_sync();
    bool any = vote;
    rdl_amd_sync();
    return any;
}

#endif
