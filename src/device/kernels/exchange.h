/* The exchange kernel: one rank's sends and receives with ranks in other processes.
 *
 * A stream does one thing at a time, yet the messages of a group must progress independently. So
 * the host enqueues several passes of this kernel, each behind a wait for the rank's doorbell. A
 * pass makes every move that is possible, rings the peers that it moved for, and exits. Only the
 * last pass waits inside the kernel, and it rarely has anything left to do.
 *
 * A message is striped over lanes (one block each) that never talk to one another. For each lane
 * of each direction of a pair, either side counts its moves in shared host memory.
 *
 * This header is the protocol, for C and for the GPU alike. A back end adds loops and fences:
 *
 *   pass, for each lane:
 *     if `first_pass`, zero the lane's cursors
 *     repeat: for each message whose predecessor is finished in this lane and which is not,
 *             move = exchange_next_move(); if exchange_may_move(mine, theirs): acquire; copy;
 *             release to the system; add move.signals to `mine`; advance the cursor;
 *             and if move.signals, fence and set the peer's doorbell to 1
 *     until nothing moved; or in the last pass, until all is finished or the lane is aborted
 *   the lane that is last to finish all its messages writes `serial` to the desk's `completed`
 *   a pass that ends with all lanes finished sets the rank's own doorbell to 1, so that the
 *   remaining passes fall through
 *   a pass that starts with its lanes aborted touches nothing
 */
#ifndef ROUNDEL_DEVICE_KERNELS_EXCHANGE_H
#define ROUNDEL_DEVICE_KERNELS_EXCHANGE_H

#include <stdbool.h>
#include <stddef.h>

#include "device/kernels/abi.h"

#if defined(__CUDACC__) || defined(__HIP__)
#define KERNEL_SHARED_FUNCTION static inline __host__ __device__
#else
#define KERNEL_SHARED_FUNCTION static inline
#endif

enum {
    EXCHANGE_LANES = 128,
    EXCHANGE_MAX_MESSAGES = 126, /* a send and a receive for each peer */
    EXCHANGE_SLOTS = 2,          /* pieces that a lane may have staged and not yet received */
    EXCHANGE_NO_PREDECESSOR = 255,
    EXCHANGE_SHEET_ALIGNMENT = 128
};

typedef enum exchange_role {
    EXCHANGE_STAGE, /* both sides copy, piece by piece, through slots that the receiver owns */
    EXCHANGE_OFFER, /* the peer has mapped this rank's buffer, and copies */
    EXCHANGE_FETCH, /* this rank copies from or to the buffer that the peer offers */
    EXCHANGE_TAKE   /* the same at once and unannounced, as the stream has waited for the peer */
} exchange_role;

/* In shared host memory, one for each rank. */
typedef struct exchange_desk {
    kernel_flag doorbell;
    uint64_t completed;
    uint64_t unused[6];
} exchange_desk;

typedef struct exchange_channel {
    uint64_t sender_moves;
    uint64_t receiver_moves;
} exchange_channel;

/* In shared host memory: all that one lane of any rank reads there. A GPU fetches a cache line of
 * the host's for one block at a time, a microsecond each, so no two lanes may share a line. */
typedef struct exchange_sheet {
    uint64_t aborted; /* a host sets it before it aborts any doorbell */
    uint64_t unused;
    exchange_channel
        channels[KERNEL_MAX_RANKS * KERNEL_MAX_RANKS]; /* cut off after ranks * ranks */
} exchange_sheet;

/* In the rank's device memory. `finished_lanes` is the back end's to keep, and starts as zero. */
typedef struct exchange_progress {
    uint32_t cursors[EXCHANGE_LANES][EXCHANGE_MAX_MESSAGES];
    uint32_t lane_finished[EXCHANGE_LANES];
    uint32_t finished_lanes[2];
} exchange_progress;

typedef struct exchange_message {
    uint64_t local;
    uint64_t remote; /* the slots, or the offered buffer */
    uint64_t bytes;
    uint8_t peer;
    uint8_t sending;
    uint8_t role;        /* exchange_role */
    uint8_t predecessor; /* the index of the message before it on the same channel */
    uint32_t unused;
} exchange_message;

typedef struct exchange_args {
    uint64_t desks;  /* exchange_desk[ranks] */
    uint64_t sheets; /* an exchange_sheet for each lane */
    uint64_t progress;
    uint64_t serial;      /* 0 leaves `completed` alone, as a replayed graph must */
    uint32_t piece_bytes; /* a multiple of 16 */
    uint8_t ranks;
    uint8_t rank;
    uint8_t lanes; /* the most that any of the messages uses */
    uint8_t message_count;
    uint8_t first_pass;
    uint8_t last_pass;
    exchange_message messages[EXCHANGE_MAX_MESSAGES];
} exchange_args;

typedef struct exchange_move {
    uint64_t to;
    uint64_t from;
    uint64_t bytes;
    int32_t lead;     /* the move may start once theirs - mine is at least this */
    uint32_t signals; /* 1 if it counts as a move for the peer, else 0 */
} exchange_move;

KERNEL_SHARED_FUNCTION size_t exchange_sheet_bytes(uint32_t ranks)
{
    size_t used = offsetof(exchange_sheet, channels) + sizeof(exchange_channel) * ranks * ranks;
    return (used + EXCHANGE_SHEET_ALIGNMENT - 1) / EXCHANGE_SHEET_ALIGNMENT *
           EXCHANGE_SHEET_ALIGNMENT;
}

KERNEL_SHARED_FUNCTION exchange_sheet *exchange_sheet_at(uint64_t sheets, uint32_t ranks,
                                                         uint32_t lane)
{
    return (exchange_sheet *)(sheets + lane * exchange_sheet_bytes(ranks));
}

/* An empty message still has one piece, so that it is matched. */
KERNEL_SHARED_FUNCTION uint64_t exchange_pieces(uint64_t bytes, uint32_t piece_bytes)
{
    return bytes == 0 ? 1 : (bytes + piece_bytes - 1) / piece_bytes;
}

KERNEL_SHARED_FUNCTION uint32_t exchange_lanes(uint64_t bytes, uint32_t piece_bytes)
{
    uint64_t pieces = exchange_pieces(bytes, piece_bytes);
    return pieces < EXCHANGE_LANES ? (uint32_t)pieces : (uint32_t)EXCHANGE_LANES;
}

/* A message is finished in a lane when its cursor there reaches this. */
KERNEL_SHARED_FUNCTION uint32_t exchange_move_count(const exchange_message *message,
                                                    uint32_t piece_bytes, uint32_t lane)
{
    uint64_t pieces = exchange_pieces(message->bytes, piece_bytes);
    if (lane >= pieces)
        return 0;
    if (message->role == EXCHANGE_STAGE)
        return (uint32_t)((pieces - lane + EXCHANGE_LANES - 1) / EXCHANGE_LANES);
    return message->role == EXCHANGE_OFFER ? 2 : 1;
}

/* `mine` is this side's count of moves on the lane, from the channel. */
KERNEL_SHARED_FUNCTION exchange_move exchange_next_move(const exchange_message *message,
                                                        uint32_t piece_bytes, uint32_t lane,
                                                        uint32_t cursor, uint64_t mine)
{
    exchange_move move = {0, 0, 0, 1, 1};
    uint64_t start = 0;
    uint64_t size = piece_bytes;
    uint64_t remote = message->remote;
    if (message->role == EXCHANGE_OFFER) {
        /* First say that the buffer is ready, then wait until the peer has caught up. */
        move.lead = cursor == 0 ? -EXCHANGE_SLOTS : 0;
        move.signals = cursor == 0;
        return move;
    }
    if (message->role == EXCHANGE_STAGE) {
        start = ((uint64_t)cursor * EXCHANGE_LANES + lane) * piece_bytes;
        remote += ((uint64_t)lane * EXCHANGE_SLOTS + mine % EXCHANGE_SLOTS) * piece_bytes;
        if (message->sending)
            move.lead = 1 - EXCHANGE_SLOTS;
    } else {
        uint64_t pieces = exchange_pieces(message->bytes, piece_bytes);
        size *= (pieces + EXCHANGE_LANES - 1) / EXCHANGE_LANES;
        start = lane * size;
        remote += start;
    }
    if (message->role == EXCHANGE_TAKE) {
        move.lead = INT32_MIN;
        move.signals = 0;
    }
    if (start < message->bytes)
        move.bytes = message->bytes - start < size ? message->bytes - start : size;
    move.to = message->sending ? remote : message->local + start;
    move.from = message->sending ? message->local + start : remote;
    return move;
}

KERNEL_SHARED_FUNCTION bool exchange_may_move(const exchange_move *move, uint64_t mine,
                                              uint64_t theirs)
{
    return (int64_t)(theirs - mine) >= move->lead;
}

#endif
