/* Which packets a block takes. A tile is a packet for each of its threads.
 *
 * With a fixed stride, the blocks of a long launch drift apart, and the memory serves them some 6%
 * more slowly. So a long launch that has a counter deals its tiles out in order. That takes a
 * barrier, and all threads of a block must then take the same number of steps. */
#ifndef ROUNDEL_DEVICE_KERNELS_TILES_CUH
#define ROUNDEL_DEVICE_KERNELS_TILES_CUH

#include "device/kernels/gpu.cuh"

enum {
    LEAST_TILES_TO_DEAL = 4 /* for each block */
};

GPU_INLINE uint64_t first_packet()
{
    return blockIdx.x * TEAM_THREADS + threadIdx.x;
}

GPU_INLINE uint32_t packet_step()
{
    return gridDim.x * TEAM_THREADS;
}

/* A block's shared memory. Ticket t is for tile gridDim.x + t. */
struct deal {
    uint32_t latest_ticket;
    uint32_t steps[2]; /* in turn, so that one barrier a tile is enough */
};

struct hand {
    bool is_dealt;
    bool turn;
    uint32_t ticket; /* thread 0's. It is drawn a tile early, so nobody waits for it. */
};

GPU_INLINE uint32_t draw_ticket(const team_args &args)
{
    return atomicAdd(&global<team_counter>(args.counter)->tickets, 1u);
}

/* For a launch of about `bytes`. */
GPU_INLINE hand take_hand(const team_args &args, deal &shared, uint64_t bytes)
{
    hand own = {args.seated && gridDim.x > 1 &&
                bytes / (LEAST_TILES_TO_DEAL * KERNEL_PACKET_BYTES) >= packet_step()};
    if (own.is_dealt && threadIdx.x == 0) {
        shared.latest_ticket = blockIdx.x - gridDim.x;
        own.ticket = draw_ticket(args);
    }
    return own;
}

/* The length to give a run of `packets`, so that a dealt tile lies within one run. */
GPU_INLINE uint64_t padded(const hand &own, uint64_t packets)
{
    return own.is_dealt ? (packets + TEAM_THREADS - 1) / TEAM_THREADS * TEAM_THREADS : packets;
}

/* How many packets further on the thread's next one is. */
GPU_INLINE uint64_t next_step(const team_args &args, deal &shared, hand &own)
{
    if (!own.is_dealt)
        return packet_step();
    own.turn = !own.turn;
    if (threadIdx.x == 0) {
        shared.steps[own.turn] = own.ticket - shared.latest_ticket;
        shared.latest_ticket = own.ticket;
        own.ticket = draw_ticket(args);
    }
    __syncthreads();
    return (uint64_t)shared.steps[own.turn] * TEAM_THREADS;
}

#endif
