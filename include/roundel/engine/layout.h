/* The memory that the host and an actor's kernel share. This folder is compiled into every
 * handler's kernel, which is why it is among the headers. It is no interface.
 *
 * A queue is a ring of slots with one writer and one reader, and a slot is a run of cells:
 *
 *     | 12 bytes, lap | 12 bytes, lap | ...      the bytes are an envelope, then the payload
 *
 * A cell moves as one, and says which lap of the ring it was written in. So a message takes one
 * trip over the bus and no fence: the read that finds it has fetched it as well. Writers fill whole
 * slots, so a cell is never more than one lap old. */
#ifndef ROUNDEL_ENGINE_LAYOUT_H
#define ROUNDEL_ENGINE_LAYOUT_H

#include <roundel/actor.h>

/* Kernels are named for the version of this file, so the library never starts one of another. */
#define RDL_KERNEL_NAME(handler) rdl_actor_v1_##handler

#define RDL_ALIGNED(bytes) __attribute__((aligned(bytes)))

enum {
    RDL_CELL_BYTES = 12,
    RDL_HOST_PORT = RDL_ACTOR_PORTS, /* replies */
    RDL_MAX_CHANNELS = 2 * (RDL_ACTOR_MAX_CONNECTIONS + 1),
    RDL_MAX_BLOCKS = 1024,
    RDL_BOARD_CELLS = 256,
    RDL_FIRST_BOARD = 8 /* in cells */
};

typedef struct RDL_ALIGNED(16) rdl_cell {
    uint32_t words[3];
    uint32_t lap;
} rdl_cell;

typedef struct RDL_ALIGNED(16) rdl_envelope {
    uint64_t id;
    uint64_t stamp;
    uint32_t bytes;
    uint32_t tag;
    uint32_t flags;
    uint16_t port; /* these two place an outgoing message: it is the `ordinal`th of its batch */
    uint16_t ordinal;
} rdl_envelope;

/* The payload of a message that goes by reference. */
typedef struct rdl_reference {
    uint64_t address;
    uint64_t bytes;
} rdl_reference;

enum rdl_order {
    RDL_ORDER_ACTIVE = 1,
    RDL_ORDER_STOP = 2,
    RDL_ORDER_STOPPED = 4,
    RDL_ORDER_HOLD = 8,   /* the host needs the actor's memory for a moment */
    RDL_ORDER_RECALL = 16 /* the lease is over; a kernel that starts late still gets one batch */
};

/* A failure is its cause in the high half, and a figure in the low one. Of several, the least is
 * reported, so consequences come last. */
enum rdl_cause {
    RDL_CAUSE_HANDLER = 1, /* what it returned */
    RDL_CAUSE_TOO_LARGE,   /* the bytes */
    RDL_CAUSE_TOO_MANY,    /* the port */
    RDL_CAUSE_NO_ROUTE,    /* the port */
    RDL_CAUSE_BAD_REFERENCE,
    RDL_CAUSE_BAD_COLLECTIVE,
    RDL_CAUSE_MISMATCH
};

/* In host memory. Each group has one writer, and a pair of cache lines, as those travel together.
 */
typedef struct rdl_control_block {
    RDL_ALIGNED(128) uint64_t orders;
    RDL_ALIGNED(128) uint64_t input_head;
    RDL_ALIGNED(128) uint64_t output_tail;
    RDL_ALIGNED(128) uint64_t input_tail;
    uint64_t output_head;
    uint64_t processed;
    RDL_ALIGNED(128) uint64_t left; /* the ticket of the last lease that ended; written last */
    uint64_t failure;
    uint64_t clock;
    uint64_t rounds;
} rdl_control_block;

/* One end of a queue. */
typedef struct rdl_channel {
    uint64_t cells;
    uint64_t mine;   /* the address of this end's count of messages, for the others to read */
    uint64_t theirs; /* and of the other end's */
    uint64_t position;
    uint64_t limit; /* a writer's: the position at which the queue was full when last seen */
    uint32_t slot_cells;
    uint32_t capacity;
    uint32_t lap_shift;
    uint32_t port;
} rdl_channel;

/* Where one actor takes up its work. The host writes it before each lease. */
typedef struct rdl_plan {
    uint64_t control;
    uint64_t state;
    uint64_t processed;
    uint64_t clock;
    uint32_t rounds;
    uint32_t open_ports;
    uint32_t inlets;
    uint32_t outlets;
    rdl_channel channels[RDL_MAX_CHANNELS]; /* the inlets, then the outlets; the host's are first */
} rdl_plan;

/* The start of a block's shared memory. */
typedef struct RDL_ALIGNED(16) rdl_desk {
    rdl_plan plan;
    uint64_t failure;
    uint64_t ballot;
    uint32_t least[3];
    uint32_t staged;
    uint32_t fence; /* the batch has touched memory that went by reference */
    uint32_t port_counts[RDL_HOST_PORT + 1];
} rdl_desk;

/* The kernel's argument. */
typedef struct rdl_lease {
    uint64_t plans;
    uint64_t boards; /* whether the blocks have failed, and why; then two boards for each */
    uint64_t ticket;
    int64_t span; /* nanoseconds */
    int64_t idle;
    uint64_t state_bytes;
    uint32_t plan_words; /* that are in use, of 8 bytes */
    uint32_t team_size;
    uint32_t blocks; /* of one actor; this or `team_size` is 1 */
    uint32_t threads;
    uint32_t queue_capacity;
    uint32_t message_bytes;
    uint32_t max_sends;
    uint32_t batch;
    uint32_t slot_cells;
    uint32_t staging_at; /* offsets in shared memory; incoming messages follow the desk */
    uint32_t state_at;   /* 0 if the state stays in device memory */
    uint32_t scratch_at;
    uint32_t scratch_bytes;
} rdl_lease;

#endif
