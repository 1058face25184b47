/* Makes a kernel of a handler. */
#ifndef ROUNDEL_ENGINE_KERNEL_H
#define ROUNDEL_ENGINE_KERNEL_H

#include <roundel/engine/cuda.h>

#include <roundel/engine/loop.h>

#define RDL_HANDLER(name, turn)                                                                    \
    RDL_INLINE int name(rdl_turn *turn);                                                           \
    extern "C" __global__ void RDL_KERNEL_NAME(name)(const rdl_lease lease)                        \
    {                                                                                              \
        extern __shared__ rdl_desk rdl_desks[];                                                    \
        rdl_seat seat;                                                                             \
        rdl_take_seat(&seat, &lease, rdl_desks, blockIdx.x, threadIdx.x);                          \
        rdl_serve(&seat, name);                                                                    \
    }                                                                                              \
    RDL_INLINE int name(rdl_turn *turn)

#endif
