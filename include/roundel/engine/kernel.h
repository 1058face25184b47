/* Makes a kernel of a handler. */
#ifndef ROUNDEL_ENGINE_KERNEL_H
#define ROUNDEL_ENGINE_KERNEL_H

#ifdef __HIP__
#include <roundel/engine/hip.h>
#else
#include <roundel/engine/cuda.h>
#endif

#include <roundel/engine/loop.h>

#define RDL_HANDLER(name, turn)                                                                    \
    RDL_INLINE int name(rdl_turn *turn);                                                           \
    extern "C" RDL_KERNEL void RDL_KERNEL_NAME(name)(const rdl_lease lease)                        \
    {                                                                                              \
        extern RDL_BLOCK_MEMORY rdl_desk rdl_desks[];                                              \
        rdl_seat seat;                                                                             \
        rdl_take_seat(&seat, &lease, rdl_desks, RDL_BLOCK_INDEX, rdl_thread_index());              \
        rdl_serve(&seat, name);                                                                    \
    }                                                                                              \
    RDL_INLINE int name(rdl_turn *turn)

#endif
