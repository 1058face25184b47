/* The GPU kernels' entry points, as the kernels and the back ends that launch them see them.
 *
 * A launch costs more the larger its parameters are. So an entry takes team_args or exchange_args
 * cut off after `capacity` members or messages, and a back end picks the first one that fits. */
#ifndef ROUNDEL_DEVICE_KERNELS_ENTRIES_H
#define ROUNDEL_DEVICE_KERNELS_ENTRIES_H

#include "device/kernels/peers.h"

enum {
    KERNEL_PACKET_BYTES = 16, /* what a thread moves at once */
    /* Threads go to a segment in multiples of this, so that few warps serve two segments. */
    KERNEL_PACKET_RUN = 64,
    KERNEL_LINE_BYTES = 128,
    TEAM_THREADS = 512,
    TEAM_MAX_BLOCKS = (1 << 20) - 1,
    EXCHANGE_THREADS = 1024
};

/* X(name, work, capacity, blocks). The fewer loads a thread has in flight, the more `blocks` a
 * multiprocessor must hold to keep the memory busy. */
#define EACH_TEAM_ENTRY(X)                                                                         \
    X(roundel_reduce_2, TEAM_REDUCE, 2, 3)                                                         \
    X(roundel_reduce_8, TEAM_REDUCE, 8, 2)                                                         \
    X(roundel_reduce_64, TEAM_REDUCE, KERNEL_MAX_RANKS, 2)                                         \
    X(roundel_copy_8, TEAM_COPY, 8, 4)                                                             \
    X(roundel_copy_64, TEAM_COPY, KERNEL_MAX_RANKS, 4)                                             \
    X(roundel_transpose_8, TEAM_TRANSPOSE, 8, 3)                                                   \
    X(roundel_transpose_64, TEAM_TRANSPOSE, KERNEL_MAX_RANKS, 3)                                   \
    X(roundel_route_8, TEAM_ROUTE, 8, 4)                                                           \
    X(roundel_route_64, TEAM_ROUTE, KERNEL_MAX_RANKS, 4)                                           \
    X(roundel_widen, TEAM_WIDEN, 1, 4)

/* X(name, run, capacity, one_shot): one block each, for the launches that wait for other GPUs. */
#define EACH_PEER_ENTRY(X)                                                                         \
    X(roundel_one_shot, run_one_shot, ONE_SHOT_RANKS, true)                                        \
    X(roundel_meet_8, run_meeting, 8, false)                                                       \
    X(roundel_meet_64, run_meeting, KERNEL_MAX_RANKS, false)

/* X(name, capacity) */
#define EACH_EXCHANGE_ENTRY(X)                                                                     \
    X(roundel_exchange_14, 14)                                                                     \
    X(roundel_exchange_126, EXCHANGE_MAX_MESSAGES)

/* Enough whole lines for a pair's range, wherever in a line it starts. */
KERNEL_SHARED_FUNCTION uint64_t team_pair_packets(const team_args *args)
{
    uint64_t lines = (args->length + 2 * (KERNEL_LINE_BYTES - 1)) / KERNEL_LINE_BYTES;
    return lines * (KERNEL_LINE_BYTES / KERNEL_PACKET_BYTES);
}

/* About how many blocks give each thread one packet. Any grid gives the same result. */
static inline uint64_t team_useful_blocks(const team_args *args)
{
    if (args->work == TEAM_ROUTE) /* only the kernel learns how much there is */
        return TEAM_MAX_BLOCKS;
    if (args->length == 0)
        return 1;
    uint64_t packets = (args->length + KERNEL_PACKET_BYTES - 1) / KERNEL_PACKET_BYTES;
    if (args->work == TEAM_TRANSPOSE)
        packets = team_pairs(args) * team_pair_packets(args);
    else if (team_has_owners(args))
        packets += (args->ranks - 1u) * KERNEL_PACKET_RUN;
    return (packets + TEAM_THREADS - 1) / TEAM_THREADS;
}

#endif
