/* Consequences of abi.h and exchange.h that the C kernels and the GPU kernels both draw. */
#ifndef ROUNDEL_DEVICE_KERNELS_RULES_H
#define ROUNDEL_DEVICE_KERNELS_RULES_H

#include <stddef.h>

#include "device/kernels/exchange.h"

KERNEL_SHARED_FUNCTION bool team_has_rank(uint64_t set, uint32_t rank)
{
    return (set >> rank) & 1;
}

/* A rank's buffers for this round, staged or not. Byte b of the whole vector is at input + b and
 * output + b. In a transpose, byte b of block j is j * stride further on. */
typedef struct team_view {
    uint64_t input;
    uint64_t output;
    uint64_t scalar;
    uint64_t stride;
} team_view;

KERNEL_SHARED_FUNCTION team_view team_view_of(const team_args *args, team_operands operands,
                                              bool staged)
{
    uint64_t bias = staged ? args->first - args->staged_shift : 0;
    team_view view = {operands.input - bias, operands.output - bias, operands.scalar,
                      staged ? args->staged_stride : args->block_bytes};
    return view;
}

KERNEL_SHARED_FUNCTION team_view team_view_of_seat(const team_args *args, team_seat seat)
{
    return team_view_of(args, seat.operands, seat.flag.value & SEAT_STAGED);
}

/* What a seated rank's stream writes to its flag. */
KERNEL_SHARED_FUNCTION uint32_t team_arrival(const team_args *args, bool staged)
{
    return args->tag << SEAT_TAG_SHIFT | (args->work == TEAM_ROUTE ? SEAT_OFFERING : 0) |
           (staged ? SEAT_STAGED : 0) | SEAT_ARRIVED;
}

KERNEL_SHARED_FUNCTION uint64_t team_route_bytes(const team_route *route)
{
    return route->from.bytes < route->to.bytes ? route->from.bytes : route->to.bytes;
}

/* In a transpose, each rank makes a pair with each other rank and with itself. Pair p is rank
 * p % ranks and the rank p / ranks further on. With an even number of ranks, the count of pairs
 * ends half-way through the greatest distance, just where they would repeat. */
KERNEL_SHARED_FUNCTION uint32_t team_pairs(const team_args *args)
{
    return args->ranks * (args->ranks + 1u) / 2;
}

typedef struct team_pair {
    uint32_t first;
    uint32_t second;
    bool trades; /* in this launch: a share does the pairs whose first rank is on its GPU */
} team_pair;

KERNEL_SHARED_FUNCTION team_pair team_pair_at(const team_args *args, uint32_t index)
{
    uint32_t first = index % args->ranks;
    uint32_t second = first + index / args->ranks;
    team_pair pair = {first, second < args->ranks ? second : second - args->ranks,
                      args->role != TEAM_SHARE || team_has_rank(args->own, first)};
    return pair;
}

/* Ranks `first` to `first + count`. */
typedef struct team_ranks {
    uint32_t first;
    uint32_t count;
} team_ranks;

KERNEL_SHARED_FUNCTION team_ranks team_party_ranks(const team_args *args, uint8_t party,
                                                   uint32_t owner)
{
    team_ranks ranks = {party == TEAM_OWNER ? owner : args->root, 1};
    if (party == TEAM_ALL) {
        ranks.first = 0;
        ranks.count = args->ranks;
    }
    return ranks;
}

/* A round is one segment, unless givers or getters depend on the owner: then it has one a rank. */
KERNEL_SHARED_FUNCTION bool team_has_owners(const team_args *args)
{
    return args->to == TEAM_OWNER || (args->work == TEAM_COPY && args->from == TEAM_OWNER);
}

/* Bytes of the whole vector. */
typedef struct team_segment {
    uint64_t first;
    uint64_t length;
} team_segment;

KERNEL_SHARED_FUNCTION team_segment team_segment_of(const team_args *args, uint32_t owner)
{
    uint64_t first = args->first;
    uint64_t end = first + args->length;
    if (team_has_owners(args)) {
        if (owner > 0 && args->members[owner - 1].end > first)
            first = args->members[owner - 1].end;
        if (args->members[owner].end < end)
            end = args->members[owner].end;
    }
    team_segment owned = {first, end > first ? end - first : 0};
    return owned;
}

KERNEL_SHARED_FUNCTION bool exchange_is_finished(const exchange_args *args, const uint32_t *cursors,
                                                 uint32_t index, uint32_t lane)
{
    return cursors[index] >= exchange_move_count(&args->messages[index], args->piece_bytes, lane);
}

/* A short message is finished from the start in the lanes that it does not use, so its successor
 * must look past it to the nearest message that does use the lane. */
KERNEL_SHARED_FUNCTION bool exchange_has_turn(const exchange_args *args, const uint32_t *cursors,
                                              uint32_t index, uint32_t lane)
{
    uint32_t before = args->messages[index].predecessor;
    while (before != EXCHANGE_NO_PREDECESSOR &&
           exchange_move_count(&args->messages[before], args->piece_bytes, lane) == 0)
        before = args->messages[before].predecessor;
    return before == EXCHANGE_NO_PREDECESSOR || exchange_is_finished(args, cursors, before, lane);
}

/* The two counts of moves on one lane of a message's channel. */
typedef struct exchange_counts {
    uint64_t *mine;
    uint64_t *theirs;
} exchange_counts;

KERNEL_SHARED_FUNCTION exchange_counts exchange_counts_of(const exchange_args *args,
                                                          const exchange_message *message,
                                                          uint32_t lane)
{
    uint32_t sender = message->sending ? args->rank : message->peer;
    uint32_t receiver = message->sending ? message->peer : args->rank;
    exchange_channel *channel = &exchange_sheet_at(args->sheets, args->ranks, lane)
                                     ->channels[sender * args->ranks + receiver];
    uint64_t *sent = &channel->sender_moves;
    uint64_t *received = &channel->receiver_moves;
    exchange_counts counts = {message->sending ? sent : received,
                              message->sending ? received : sent};
    return counts;
}

KERNEL_SHARED_FUNCTION exchange_desk *exchange_desk_of(const exchange_args *args, uint32_t rank)
{
    return (exchange_desk *)args->desks + rank;
}

/* For a host: ends every pass, though not a copy that one has begun. */
static inline void exchange_halt(void *sheets, uint32_t ranks)
{
    for (uint32_t lane = 0; lane < EXCHANGE_LANES; lane++)
        __atomic_store_n(&exchange_sheet_at((uintptr_t)sheets, ranks, lane)->aborted, 1,
                         __ATOMIC_SEQ_CST);
}

/* The same, and frees every wait for a doorbell. */
static inline void exchange_abort(exchange_desk *desks, void *sheets, uint32_t ranks)
{
    exchange_halt(sheets, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++)
        __atomic_store_n(&desks[rank].doorbell.aborted, 1, __ATOMIC_SEQ_CST);
}

#endif
