/* The stream's side of a round in tiers. Each side is some copies, a step of the device executor,
 * and more copies. Only the step can be held up, by other ranks of the process. */
#include "exec/bridge/state.h"

typedef struct side {
    bridge *b;
    const call *call;
    tier_round round;
    uint64_t slot;
    size_t hosts;
    size_t seats;
    size_t host;
    size_t seat;
} side;

static rdl_status copy(const side *s, uint64_t to, uint64_t from, size_t bytes)
{
    return DEVICE(s->b, copy, to, from, bytes, s->b->order.stream);
}

static rdl_status trade(const side *s, size_t element, size_t in_scratch, size_t bytes, bool inward)
{
    uint64_t buffer =
        (uintptr_t)(inward ? s->call->send : s->call->recv) + call_bytes(s->call, element);
    uint64_t scratch = s->b->scratch + s->round.elements_in_scratch + in_scratch;
    return copy(s, inward ? scratch : buffer, inward ? buffer : scratch, bytes);
}

/* It does not matter which rank reduces which piece of an all-reduce, so those stay in order. The
 * padding repeats some input, so that nothing else of the device's memory goes to a peer. */
static rdl_status trade_vector(const side *s, bool inward)
{
    size_t room = s->hosts * s->seats * s->round.piece_bytes;
    size_t left = call_bytes(s->call, s->call->count - s->round.first);
    TRY(trade(s, s->round.first, 0, left < room ? left : room, inward));
    return inward && left < room ? trade(s, 0, left, room - left, true) : RDL_OK;
}

/* Packs the round from the caller's input, or unpacks it into the output. */
static rdl_status trade_pieces(const side *s, bool inward)
{
    if (s->call->kind == RDL_ALL_REDUCE)
        return trade_vector(s, inward);
    for (size_t rank = 0; rank < s->hosts * s->seats; rank++) {
        size_t piece = rank % s->seats * s->hosts + rank / s->seats;
        TRY(trade(s, rank * s->call->count + s->round.first, piece * s->round.piece_bytes,
                  s->round.piece_bytes, inward));
    }
    return RDL_OK;
}

static rdl_status widen(const side *s)
{
    bridge *b = s->b;
    team_args args = {
        .length = s->hosts * s->seats * s->round.piece_bytes,
        .work = TEAM_WIDEN,
        .type = (uint8_t)s->call->type,
        .ranks = 1,
        .max_blocks = b->max_blocks,
        .members = {{.operands = {b->scratch + s->round.elements_in_scratch, b->scratch, 0}}}};
    return DEVICE(b, launch_team, &args, b->order.stream);
}

/* Where the rail's pieces are in the scratch: its partial results, or its elements. */
static uint64_t rail_in_scratch(const side *s, bool partial)
{
    const tier_round *r = &s->round;
    return s->b->scratch + (partial ? 0 : r->elements_in_scratch) +
           s->seat * s->hosts * (partial ? r->partial_piece_bytes : r->piece_bytes);
}

static void start_step(const side *s, rdl_collective kind)
{
    bridge *b = s->b;
    const tier_round *r = &s->round;
    bool reduces = kind == RDL_REDUCE_SCATTER;
    char *own = (char *)(uintptr_t)rail_in_scratch(s, reduces);
    char *whole = (char *)(uintptr_t)(b->scratch + (reduces ? 0 : r->elements_in_scratch));
    b->step = (task){.call = {kind, reduces ? r->partial_type : s->call->type,
                              reduces ? r->partial_op : RDL_SUM, .count = s->hosts * r->length,
                              .send = reduces ? whole : own, .recv = reduces ? own : whole,
                              .stream = b->order.stream},
                     .mark = {++b->steps, b->passage.collective->mark.signature}};
    batch_of_one(&b->step_batch, &b->step);
    b->within_host->ops->submit(b->within_host, &b->step);
}

/* Sets `result` to ADVANCE_DONE once all of the step is on the stream. */
static rdl_status continue_step(bridge *b, advance *result)
{
    while (b->within_host->ops->poll(b->within_host))
        *result = ADVANCE_MOVED;
    if (!batch_is_done(&b->step_batch))
        return RDL_OK;
    *result = ADVANCE_DONE;
    return batch_result(&b->step_batch);
}

/* The side of a reduce-scatter or an all-gather that has only the rank's own block. */
static rdl_status copy_own_piece(const side *s, bool inward, advance *result)
{
    bool ready = false;
    TRY(copies_may_start(s->b, &ready));
    if (!ready)
        return RDL_OK;
    *result = ADVANCE_DONE;
    uint64_t buffer =
        (uintptr_t)(inward ? s->call->send : s->call->recv) + call_bytes(s->call, s->round.first);
    uint64_t slot = s->slot + s->round.elements_in_slot + s->host * s->round.piece_bytes;
    return copy(s, inward ? slot : buffer, inward ? buffer : slot, s->round.piece_bytes);
}

static rdl_status reduce_in_host(const side *s, advance *result)
{
    passage *p = &s->b->passage;
    if (!p->in_step) {
        TRY(copies_may_start(s->b, &p->in_step));
        if (!p->in_step)
            return RDL_OK;
        TRY(trade_pieces(s, true));
        TRY(s->round.partial_type != s->call->type ? widen(s) : RDL_OK);
        start_step(s, RDL_REDUCE_SCATTER);
    }
    TRY(continue_step(s->b, result));
    if (*result != ADVANCE_DONE)
        return RDL_OK;
    p->in_step = false;
    return copy(s, s->slot, rail_in_scratch(s, true), s->hosts * s->round.partial_piece_bytes);
}

static rdl_status gather_in_host(const side *s, advance *result)
{
    passage *p = &s->b->passage;
    if (!p->in_step) {
        TRY(copy(s, rail_in_scratch(s, false), s->slot + s->round.elements_in_slot,
                 s->hosts * s->round.piece_bytes));
        start_step(s, RDL_ALL_GATHER);
        p->in_step = true;
    }
    TRY(continue_step(s->b, result));
    if (*result != ADVANCE_DONE)
        return RDL_OK;
    bool ready = false;
    TRY(copies_may_start(s->b, &ready));
    p->in_step = !ready;
    *result = ready ? ADVANCE_DONE : ADVANCE_BLOCKED;
    return ready ? trade_pieces(s, false) : RDL_OK;
}

rdl_status tier_enqueue(bridge *b, uint64_t round, bool inward, advance *result)
{
    const call *c = &b->passage.collective->call;
    size_t rank = (size_t)b->base.roster->rank;
    size_t seats = (size_t)b->tiers.seats;
    side s = {b,
              c,
              tiers_round(&b->tiers, c, round),
              bridge_address(b, bridge_slot(b, round)),
              (size_t)b->tiers.hosts,
              seats,
              rank / seats,
              rank % seats};
    if (inward)
        return s.round.reduces ? reduce_in_host(&s, result) : copy_own_piece(&s, true, result);
    return s.round.gathers ? gather_in_host(&s, result) : copy_own_piece(&s, false, result);
}
