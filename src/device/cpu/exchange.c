/* The exchange kernel of exchange.h, in C. One thread serves the lanes in turn. */
#include <string.h>

#include "base/wait.h"
#include "device/cpu/cpu.h"
#include "device/kernels/rules.h"

typedef struct sweep {
    bool moved;
    bool finished;
} sweep;

/* Counts and doorbells are sequentially consistent. That releases and acquires the data, and also
 * means that a peer which clears its doorbell and then misses this move is rung afterwards. */
static bool try_move(const exchange_args *args, uint32_t index, uint32_t lane, uint32_t *cursor)
{
    const exchange_message *message = &args->messages[index];
    exchange_counts counts = exchange_counts_of(args, message, lane);
    uint64_t mine = __atomic_load_n(counts.mine, __ATOMIC_SEQ_CST);
    uint64_t theirs = __atomic_load_n(counts.theirs, __ATOMIC_SEQ_CST);
    exchange_move move = exchange_next_move(message, args->piece_bytes, lane, *cursor, mine);
    if (!exchange_may_move(&move, mine, theirs))
        return false;
    if (move.bytes > 0)
        memcpy((void *)move.to, (const void *)move.from, move.bytes);
    ++*cursor;
    if (move.signals) {
        __atomic_store_n(counts.mine, mine + move.signals, __ATOMIC_SEQ_CST);
        __atomic_store_n(&exchange_desk_of(args, message->peer)->doorbell.value, 1,
                         __ATOMIC_SEQ_CST);
    }
    return true;
}

static bool is_aborted(const exchange_args *args)
{
    /* Acquire: the stream's later work sees the error that the host published first. */
    return __atomic_load_n(&exchange_sheet_at(args->sheets, args->ranks, 0)->aborted,
                           __ATOMIC_ACQUIRE);
}

static sweep sweep_lanes(const exchange_args *args, exchange_progress *progress)
{
    sweep result = {.finished = true};
    for (uint32_t lane = 0; lane < args->lanes; lane++) {
        uint32_t *cursors = progress->cursors[lane];
        if (is_aborted(args))
            return (sweep){.finished = false};
        for (uint32_t i = 0; i < args->message_count; i++) {
            if (exchange_is_finished(args, cursors, i, lane))
                continue;
            if (exchange_has_turn(args, cursors, i, lane))
                result.moved |= try_move(args, i, lane, &cursors[i]);
            result.finished &= exchange_is_finished(args, cursors, i, lane);
        }
    }
    return result;
}

/* Returns whether every lane is finished. */
static bool make_moves(const exchange_args *args, exchange_progress *progress)
{
    waiter w = waiter_start(NULL, true);
    for (;;) {
        sweep latest = sweep_lanes(args, progress);
        if (latest.finished)
            return true;
        if (is_aborted(args) || (!latest.moved && !args->last_pass))
            return false;
        if (latest.moved)
            waiter_reset(&w);
        else
            waiter_pause(&w);
    }
}

void cpu_exchange_kernel(const void *arguments)
{
    const exchange_args *args = arguments;
    exchange_progress *progress = (exchange_progress *)args->progress;
    exchange_desk *desk = exchange_desk_of(args, args->rank);
    uint32_t *all_finished = &progress->finished_lanes[0];
    if (is_aborted(args))
        return;
    if (args->first_pass) {
        memset(progress->cursors, 0, args->lanes * sizeof progress->cursors[0]);
        *all_finished = false;
    }
    if (!*all_finished) {
        if (!make_moves(args, progress))
            return;
        *all_finished = true;
        /* Release: a host that reads the serial may use the buffers. */
        if (args->serial)
            __atomic_store_n(&desk->completed, args->serial, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&desk->doorbell.value, 1, __ATOMIC_SEQ_CST);
}
