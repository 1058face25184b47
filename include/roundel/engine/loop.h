/* One lease of an actor: poll an inlet, handle a batch, send what it staged, and at last leave.
 *
 * The kernel never waits for anything outside itself. It takes a message only when every outlet
 * has room for what that may cause, so it can leave between any two messages, and all that it must
 * remember is then in the queues' counts and the control block. */
#ifndef ROUNDEL_ENGINE_LOOP_H
#define ROUNDEL_ENGINE_LOOP_H

#include <roundel/engine/post.h>
#include <roundel/engine/team.h>

#define RDL_CONTROL_WORD(seat, field) ((uint64_t) & ((rdl_control_block *)(seat)->control)->field)

enum {
    RDL_LEAVE = -1, /* in place of a number of messages */
    /* Ballots, of which the greatest wins. */
    RDL_BALLOT_READY = 1, /* plus the inlet */
    RDL_BALLOT_NOT_YET = RDL_BALLOT_READY + RDL_MAX_CHANNELS,
    RDL_BALLOT_LEAVE
};

/* Alike in all threads of a block, but for the times, which the last one keeps. */
typedef struct rdl_pace {
    uint32_t inlet;
    uint32_t window; /* slots to load at once */
    uint32_t misses; /* polls since the last message */
    bool had_turn;
    int64_t arrived;
    int64_t idle_since;
} rdl_pace;

/* A small state spends the lease in shared memory. In device memory, each message would wait for
 * the second-level cache to give back what the one before it wrote. */
RDL_STEP void rdl_move_state(rdl_seat *seat, void *to, const void *from)
{
    uint32_t bytes = seat->lease.state_at ? (uint32_t)seat->lease.state_bytes : 0;
    for (uint32_t at = 16 * seat->turn.thread; at < bytes; at += 16 * seat->turn.threads)
        rdl_copy((char *)to + at, (const char *)from + at, 16);
    rdl_block_sync(seat);
}

RDL_STEP void rdl_take_seat(rdl_seat *seat, const rdl_lease *lease, rdl_desk *desk, uint32_t place,
                            uint32_t thread)
{
    rdl_turn *turn = &seat->turn;
    seat->lease = *lease;
    seat->desk = desk;
    seat->place = place;
    seat->places = lease->team_size * lease->blocks;
    seat->phase = 0;
    seat->failure = 0;
    turn->state_bytes = lease->state_bytes;
    turn->shared = (char *)desk + lease->scratch_at;
    turn->shared_bytes = lease->scratch_bytes;
    turn->thread = thread;
    turn->threads = lease->threads;
    turn->block = lease->blocks > 1 ? place : 0;
    turn->blocks = lease->blocks;
    turn->rank = lease->blocks > 1 ? 0 : place;
    turn->team_size = lease->team_size;
    turn->queue_capacity = lease->queue_capacity;
    turn->message_bytes = lease->message_bytes;

    uint64_t plan = lease->plans + turn->rank * sizeof(rdl_plan);
    for (uint32_t i = thread; i < lease->plan_words; i += lease->threads) {
        uint64_t word = rdl_load(plan + 8 * i);
        memcpy(__builtin_assume_aligned((char *)&desk->plan + 8 * i, 8), &word, 8);
    }
    seat->staged = 0;
    if (thread == 0) {
        rdl_clear_staging(seat);
        desk->failure = 0;
        desk->least[0] = ~0u;
    }
    rdl_block_sync(seat);
    seat->control = desk->plan.control;
    seat->inlets = desk->plan.inlets;
    seat->outlets = desk->plan.outlets;
    turn->state = lease->state_at ? (char *)desk + lease->state_at : (char *)desk->plan.state;
    rdl_move_state(seat, turn->state, (void *)desk->plan.state);
    seat->clock = desk->plan.clock;
    seat->round = desk->plan.rounds;
}

/* The least of the threads' values, none of which is above `most`. Three words take turns, so that
 * one barrier is enough: while one is in use, the last may still be read, and the next is reset. */
RDL_STEP uint32_t rdl_block_least(rdl_seat *seat, uint32_t value, uint32_t most)
{
    uint32_t *least = &seat->desk->least[seat->phase];
    seat->phase = seat->phase == 2 ? 0 : seat->phase + 1;
    if (value < most)
        rdl_block_lower(least, value);
    if (seat->turn.thread == 0)
        seat->desk->least[seat->phase] = ~0u;
    rdl_block_sync(seat);
    return rdl_lesser(*least, most);
}

/* The kernel keeps time itself, since the host may be held up by a call that waits for it. It is
 * idle only once it has looked at every inlet. */
RDL_STEP bool rdl_time_is_up(rdl_seat *seat, rdl_pace *pace)
{
    int64_t now = rdl_now(seat);
    if (pace->misses == 0)
        pace->idle_since = now;
    return now - pace->arrived > seat->lease.span ||
           (pace->misses >= seat->inlets && now - pace->idle_since >= seat->lease.idle);
}

/* Fetches messages from the current inlet. Returns how many can be handled, or RDL_LEAVE. The
 * orders and the cells cross the bus together. */
RDL_STEP int rdl_poll(rdl_seat *seat, rdl_pace *pace)
{
    const rdl_channel *inlet = &seat->desk->plan.channels[pace->inlet];
    uint32_t to_end = inlet->capacity - ((uint32_t)inlet->position & (inlet->capacity - 1));
    uint32_t wanted = rdl_lesser(pace->window, to_end);
    /* The last thread has the fewest cells to load. */
    bool watches = rdl_from_last(seat) == 0;
    uint64_t orders = watches ? rdl_load(RDL_CONTROL_WORD(seat, orders)) : RDL_ORDER_ACTIVE;
    bool over = watches && rdl_time_is_up(seat, pace);
    uint32_t room = rdl_reserve(seat, wanted);
    uint32_t count = rdl_lesser(room, rdl_fetch(seat, inlet, wanted));
    bool leave = (orders & ~(uint64_t)RDL_ORDER_RECALL) != RDL_ORDER_ACTIVE ||
                 (pace->had_turn && (over || orders & RDL_ORDER_RECALL));
    int found = (int)rdl_block_least(seat, leave ? 0 : count + 1, wanted + 1) - 1;

    /* Load ahead only while messages are waiting. One that was found late was not. */
    if (found == (int)wanted && pace->misses < seat->inlets)
        pace->window = rdl_lesser(pace->window == 1 ? 2 : 4 * pace->window, seat->lease.batch);
    else if (found > 0 || pace->misses + 1 >= seat->inlets)
        pace->window = found > 1 ? (uint32_t)found : found == 1 ? rdl_lesser(pace->window, 2) : 1;
    return found;
}

/* Blocks take one message at a time, together. In a team each has its own. Among the blocks of one
 * actor the first has polled, and the others fetch what it found. */
RDL_STEP int rdl_agree(rdl_seat *seat, rdl_pace *pace, int found)
{
    bool follows = seat->turn.block != 0;
    uint32_t ballot = found == RDL_LEAVE ? (uint32_t)RDL_BALLOT_LEAVE
                      : found == 0       ? (uint32_t)RDL_BALLOT_NOT_YET
                                         : RDL_BALLOT_READY + pace->inlet;
    uint64_t verdict = rdl_vote(seat, RDL_CALL_VOTE, follows ? 0 : ballot);
    if (verdict == 0 || verdict >= RDL_BALLOT_NOT_YET)
        return verdict == RDL_BALLOT_NOT_YET ? 0 : RDL_LEAVE;
    if (follows) {
        pace->inlet = (uint32_t)verdict - RDL_BALLOT_READY;
        (void)rdl_fetch(seat, &seat->desk->plan.channels[pace->inlet], 1);
        rdl_block_sync(seat);
    }
    return 1;
}

RDL_STEP void rdl_open_message(rdl_seat *seat, rdl_envelope envelope, char *payload)
{
    rdl_turn *turn = &seat->turn;
    turn->data = payload;
    turn->bytes = envelope.bytes;
    turn->id = envelope.id;
    turn->stamp = envelope.stamp;
    turn->tag = envelope.tag;
    turn->flags = envelope.flags;
    seat->replies_left = 1;
    seat->sends_left = seat->lease.max_sends;
    if (__builtin_expect(envelope.flags == 0, 1))
        return;
    if (envelope.flags & RDL_MESSAGE_STAMPED)
        seat->clock = (envelope.stamp > seat->clock ? envelope.stamp : seat->clock) + 1;
    if (envelope.flags & RDL_MESSAGE_REFERENCE) {
        turn->data = (void *)((const rdl_reference *)payload)->address;
        turn->bytes = ((const rdl_reference *)payload)->bytes;
        /* Pairs with the sender's fence, and drops what this processor has cached of the data. */
        rdl_fence_system();
        if (turn->thread == 0)
            seat->desk->fence = 1;
    }
}

/* Returns how many were handled. A failure or slow handlers end the batch early, and the rest stay
 * in the queue. Afterwards either no thread has a failure, or all have the same. */
RDL_STEP uint32_t rdl_handle(rdl_seat *seat, const rdl_channel *inlet, uint32_t count,
                             rdl_handler_function *handler)
{
    uint32_t stride = inlet->slot_cells * RDL_CELL_BYTES;
    uint32_t start = rdl_slice_start();
    uint32_t done = 0;
    char *message = rdl_incoming(seat);
    for (bool stop = false; !stop; message += stride) {
        rdl_open_message(seat, *(const rdl_envelope *)message, message + sizeof(rdl_envelope));
        int code = handler(&seat->turn);
        if (code != 0)
            rdl_fail(seat, RDL_CAUSE_HANDLER, (uint32_t)code);
        stop = rdl_block_any(seat, seat->failure || rdl_slice_over(seat, start));
        if (++done == count && !stop)
            return done;
    }
    uint32_t failed = rdl_block_least(seat, seat->failure ? seat->turn.thread : ~0u, ~0u);
    if (failed == ~0u)
        return done;
    if (failed == seat->turn.thread)
        seat->desk->failure = seat->failure;
    rdl_block_sync(seat);
    seat->failure = seat->desk->failure;
    return done - 1;
}

/* Returns 1 if every block has finished the message. Otherwise all blocks fail. */
RDL_STEP uint32_t rdl_finish_together(rdl_seat *seat)
{
    uint64_t own = seat->failure;
    if (own >> 32 == RDL_CAUSE_MISMATCH)
        return 0;
    /* The first block reports for an actor of several, and finds the cause here. */
    if (own && seat->turn.block != 0 && seat->turn.thread == 0)
        rdl_store(seat->lease.boards + sizeof own, own);
    seat->failure = 0;
    uint64_t verdict = rdl_vote(seat, RDL_CALL_VOTE, own ? 2 : 1);
    if (verdict != 1)
        seat->failure = own ? own : RDL_FAILURE(RDL_CAUSE_MISMATCH, RDL_CALL_VOTE);
    return verdict == 1;
}

/* The inlet's count moves last, so a message is always in one queue's figures or the next one's. */
RDL_STEP void rdl_commit(rdl_seat *seat, rdl_channel *inlet, uint32_t done)
{
    rdl_plan *plan = &seat->desk->plan;
    bool keeps_books = rdl_from_last(seat) == 0;
    if (keeps_books) {
        inlet->position += done;
        plan->processed += done;
    }
    rdl_flush(seat);
    if (seat->turn.thread == 0)
        rdl_clear_staging(seat);
    if (keeps_books && seat->turn.block == 0) {
        rdl_store(RDL_CONTROL_WORD(seat, processed), plan->processed);
        rdl_store(inlet->mine, inlet->position);
    }
}

RDL_STEP void rdl_leave(rdl_seat *seat)
{
    rdl_move_state(seat, (void *)seat->desk->plan.state, seat->turn.state);
    if (!rdl_turn_leads(&seat->turn))
        return;
    uint64_t cause = 0;
    if (seat->failure >> 32 == RDL_CAUSE_MISMATCH) {
        rdl_fence_device();
        cause = rdl_load(seat->lease.boards + sizeof cause);
    }
    rdl_store(RDL_CONTROL_WORD(seat, failure), cause ? cause : seat->failure);
    rdl_store(RDL_CONTROL_WORD(seat, clock), seat->clock);
    rdl_store(RDL_CONTROL_WORD(seat, rounds), seat->round);
    /* With the barrier above, this releases all that the block has written. */
    rdl_fence_system();
    rdl_store(RDL_CONTROL_WORD(seat, left), seat->lease.ticket);
}

RDL_STEP void rdl_serve(rdl_seat *seat, rdl_handler_function *handler)
{
    rdl_plan *plan = &seat->desk->plan;
    int64_t now = rdl_now(seat);
    /* Leases may be short, so each starts at another inlet. */
    rdl_pace pace = {(uint32_t)seat->lease.ticket % seat->inlets, 1, 0, false, now, now};
    while (!seat->failure) {
        int found = seat->turn.block == 0 ? rdl_poll(seat, &pace) : 0;
        int count = seat->places > 1 ? rdl_agree(seat, &pace, found) : found;
        if (count == RDL_LEAVE)
            break;
        if (count > 0) {
            rdl_channel *inlet = &plan->channels[pace.inlet];
            uint32_t done = rdl_handle(seat, inlet, (uint32_t)count, handler);
            rdl_commit(seat, inlet, seat->places > 1 ? rdl_finish_together(seat) : done);
            pace.misses = 0;
        } else {
            rdl_relax(seat, ++pace.misses);
        }
        pace.had_turn |= count > 0 || pace.misses >= seat->inlets;
        /* A member that has a message keeps it until the others have theirs. */
        if (count > 0 || found == 0)
            pace.inlet = pace.inlet + 1 == seat->inlets ? 0 : pace.inlet + 1;
    }
    rdl_leave(seat);
}

#endif
