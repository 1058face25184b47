/* Collectives between the GPUs of a host. Plain C, shared by every back end.
 *
 * Each GPU has a leader, whose stream runs these launches of team_args for the ranks in `own`:
 *
 *   small calls   TEAM_ONE_SHOT   push the inputs to every peer's hub, meet, and work from there
 *   other calls   TEAM_OPEN       tell every peer where the buffers are, and meet
 *                 TEAM_SHARE      the team kernel on this GPU's share, over all ranks' buffers
 *                 TEAM_CLOSE      meet, so that no peer uses the buffers any more
 *
 * Only launches of one block wait, so a late peer costs one multiprocessor. To meet, a GPU writes
 * the meeting's number and the call's tag into each peer's hub, and spins on its own. A peer is at
 * most one meeting ahead, so two copies of what it writes are enough. The number lives in the hub,
 * and so a graph can replay any launch.
 *
 * A launch that finds a stray tag, or `failed` in the host's table, halts the hub. It then holds
 * its stream until the host aborts the flags, and every later launch does nothing. */
#ifndef ROUNDEL_DEVICE_KERNELS_PEERS_H
#define ROUNDEL_DEVICE_KERNELS_PEERS_H

#include "device/kernels/rules.h"

enum {
    PEER_MAX_GPUS = 16,
    ONE_SHOT_RANKS = 8,
    ONE_SHOT_BYTES = 32 * 1024, /* of the whole vector, or of all blocks in a transpose */
    PEER_VIEWS = 1025           /* allocations of one rank that other GPUs can know */
};

/* What peers write before a meeting. */
typedef struct peer_inbox {
    uint64_t flags[PEER_MAX_GPUS];
    team_seat seats[KERNEL_MAX_RANKS];
    unsigned char cells[ONE_SHOT_RANKS][ONE_SHOT_BYTES]; /* each is like a rank's staging slot */
} peer_inbox;

/* Written by the host at start-up. Addresses are as this GPU sees them. */
typedef struct peer_directory {
    uint64_t hubs[PEER_MAX_GPUS];
    uint64_t views; /* in host memory: where allocation a of rank r starts is at [r][a] */
    uint64_t host_table;
    uint32_t gpu;
    uint32_t gpus;
    uint8_t leaders[PEER_MAX_GPUS];
} peer_directory;

/* In a leader's device memory. Apart from the directory, it starts as zeros. */
typedef struct peer_hub {
    peer_inbox inboxes[2]; /* by the parity of the meeting */
    peer_directory directory;
    uint32_t meetings;
    team_table
        table; /* TEAM_OPEN writes it for the shares; its `failed` says that the hub halted */
} peer_hub;

KERNEL_SHARED_FUNCTION bool team_awaits_peers(const team_args *args)
{
    return args->role != TEAM_ALONE && args->role != TEAM_SHARE;
}

/* Each GPU has its own address for a buffer. So TEAM_OPEN takes a place as an operand: the number
 * of an allocation, and an offset from its start, which a bias may have made negative. */
#define PEER_OFFSET_BITS 48
#define PEER_OFFSET_ZERO (UINT64_C(1) << (PEER_OFFSET_BITS - 1))

KERNEL_SHARED_FUNCTION uint64_t peer_place(uint32_t allocation, uint64_t offset)
{
    return ((uint64_t)allocation << PEER_OFFSET_BITS) + PEER_OFFSET_ZERO + offset;
}

/* A buffer that the call does not use has any value, and must still name a view. */
KERNEL_SHARED_FUNCTION const uint64_t *peer_view_of(const peer_directory *directory, uint32_t rank,
                                                    uint64_t place)
{
    return (const uint64_t *)directory->views + (uint64_t)rank * PEER_VIEWS +
           (place >> PEER_OFFSET_BITS) % PEER_VIEWS;
}

KERNEL_SHARED_FUNCTION uint64_t peer_address_of(uint64_t view, uint64_t place)
{
    return view + (place & (2 * PEER_OFFSET_ZERO - 1)) - PEER_OFFSET_ZERO;
}

KERNEL_SHARED_FUNCTION peer_inbox *peer_inbox_of(const peer_directory *directory, uint32_t gpu,
                                                 uint32_t meeting)
{
    return &((peer_hub *)directory->hubs[gpu])->inboxes[meeting % 2];
}

KERNEL_SHARED_FUNCTION uint64_t peer_flag(const team_args *args, uint32_t meeting)
{
    return (uint64_t)args->tag << 32 | meeting;
}

KERNEL_SHARED_FUNCTION uint32_t one_shot_blocks(const team_args *args)
{
    return args->work == TEAM_TRANSPOSE ? args->ranks : 1;
}

/* The bytes of the whole vector that `rank` gives; in a transpose, of each block. */
KERNEL_SHARED_FUNCTION team_segment one_shot_gift(const team_args *args, uint32_t rank)
{
    bool gives = args->from == TEAM_ALL || (args->from == TEAM_ROOT && rank == args->root);
    team_segment whole = {0, gives ? args->length : 0};
    return args->from == TEAM_OWNER ? team_segment_of(args, rank) : whole;
}

/* A rank of another GPU is worked on in place in its cell, and what it gets there is dropped. */
KERNEL_SHARED_FUNCTION team_view one_shot_view(const team_args *args, peer_inbox *inbox,
                                               uint32_t rank, uint64_t scalar)
{
    uint64_t cell = (uint64_t)inbox->cells[rank];
    team_view view = {cell, cell, scalar, args->length};
    return view;
}

#endif
