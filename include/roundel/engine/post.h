/* Messages between queues and a block's shared memory. The handler works on shared memory alone,
 * and the whole block moves a batch in before it and out after it. */
#ifndef ROUNDEL_ENGINE_POST_H
#define ROUNDEL_ENGINE_POST_H

RDL_STEP uint32_t rdl_lap(const rdl_channel *channel, uint64_t position)
{
    return (uint32_t)(position >> channel->lap_shift) + 1;
}

RDL_STEP uint64_t rdl_slot(const rdl_channel *channel, uint64_t position)
{
    uint32_t index = (uint32_t)position & (channel->capacity - 1);
    return channel->cells + (uint64_t)(index * channel->slot_cells) * sizeof(rdl_cell);
}

RDL_STEP rdl_channel *rdl_outlets(const rdl_seat *seat)
{
    return &seat->desk->plan.channels[seat->inlets];
}

RDL_STEP char *rdl_incoming(const rdl_seat *seat)
{
    return (char *)(seat->desk + 1);
}

RDL_STEP rdl_envelope *rdl_staged(const rdl_seat *seat, uint32_t index)
{
    return (rdl_envelope *)((char *)seat->desk + seat->lease.staging_at +
                            index * seat->lease.slot_cells * RDL_CELL_BYTES);
}

/* Returns the first of this thread's cells that has not arrived, or `total`. */
RDL_STEP uint32_t rdl_fetch_cells(rdl_seat *seat, uint64_t from, uint32_t lap, uint32_t total,
                                  uint32_t in_flight)
{
    uint32_t stride = seat->turn.threads;
    for (uint32_t base = seat->turn.thread; base < total; base += in_flight * stride) {
        rdl_cell cells[RDL_LOADS_IN_FLIGHT];
        RDL_UNROLL
        for (uint32_t i = 0; i < in_flight; i++)
            if (base + i * stride < total)
                cells[i] = rdl_cell_load(from + (base + i * stride) * sizeof(rdl_cell), lap);
        RDL_UNROLL
        for (uint32_t i = 0; i < in_flight; i++) {
            uint32_t at = base + i * stride;
            if (at >= total || cells[i].lap != lap)
                return rdl_lesser(at, total);
            memcpy(__builtin_assume_aligned(rdl_incoming(seat) + at * RDL_CELL_BYTES, 4),
                   cells[i].words, RDL_CELL_BYTES);
        }
    }
    return total;
}

/* Loads this thread's share of the next `wanted` slots, which do not wrap. Returns how many of
 * them are whole, as far as this thread can tell. One load a thread is the case of a
 * lone message, and gets short code of its own. */
RDL_STEP uint32_t rdl_fetch(rdl_seat *seat, const rdl_channel *inlet, uint32_t wanted)
{
    uint64_t from = rdl_slot(inlet, inlet->position);
    uint32_t lap = rdl_lap(inlet, inlet->position);
    uint32_t slot_cells = inlet->slot_cells;
    uint32_t total = wanted * slot_cells;
    rdl_expect(from + (slot_cells - 1) * sizeof(rdl_cell));
    uint32_t missing = total <= seat->turn.threads
                           ? rdl_fetch_cells(seat, from, lap, total, 1)
                           : rdl_fetch_cells(seat, from, lap, total, RDL_LOADS_IN_FLIGHT);
    if (missing < 2 * slot_cells)
        return missing < slot_cells ? 0 : 1;
    return missing == total ? wanted : missing / slot_cells;
}

/* The first threads move the cells, so the books of the outlets are kept by the last. */
RDL_STEP uint32_t rdl_from_last(const rdl_seat *seat)
{
    return seat->turn.threads - 1 - seat->turn.thread;
}

/* For how many of `wanted` messages this thread's share of the outlets has room. A reader's count
 * is fetched only when what is known of it will not do. */
RDL_STEP uint32_t rdl_reserve(rdl_seat *seat, uint32_t wanted)
{
    for (uint32_t i = rdl_from_last(seat); i < seat->outlets; i += seat->turn.threads) {
        rdl_channel *outlet = &rdl_outlets(seat)[i];
        uint32_t each = i == 0 ? 1 : seat->lease.max_sends;
        if ((uint32_t)(outlet->limit - outlet->position) >= wanted * each)
            continue;
        outlet->limit = rdl_load(outlet->theirs) + outlet->capacity;
        wanted = rdl_lesser(wanted, (uint32_t)(outlet->limit - outlet->position) / each);
    }
    return wanted;
}

/* Neighbouring threads write neighbouring cells, which then share a transaction. */
RDL_STEP void rdl_scatter_to(rdl_seat *seat, rdl_channel outlet, uint32_t staged)
{
    uint32_t slot_cells = seat->lease.slot_cells;
    for (uint32_t at = seat->turn.thread; at < staged * slot_cells; at += seat->turn.threads) {
        uint32_t index = staged == 1 ? 0 : at / slot_cells;
        const rdl_envelope *message = rdl_staged(seat, index);
        uint64_t position = outlet.position + message->ordinal;
        rdl_cell cell;
        memcpy(cell.words,
               __builtin_assume_aligned((char *)rdl_staged(seat, 0) + at * RDL_CELL_BYTES, 4),
               RDL_CELL_BYTES);
        cell.lap = rdl_lap(&outlet, position);
        if (message->port == outlet.port)
            rdl_cell_store(rdl_slot(&outlet, position) + (at - index * slot_cells) * sizeof cell,
                           cell);
    }
}

/* Sends what the batch has staged. It follows a barrier, and has one of its own. */
RDL_STEP void rdl_flush(rdl_seat *seat)
{
    rdl_desk *desk = seat->desk;
    uint32_t staged = desk->staged;
    uint32_t replies = desk->port_counts[RDL_HOST_PORT];
    if (desk->fence)
        rdl_fence_system();
    if (replies)
        rdl_scatter_to(seat, rdl_outlets(seat)[0], staged);
    for (uint32_t i = 1; i < seat->outlets && staged > replies; i++)
        if (desk->port_counts[rdl_outlets(seat)[i].port])
            rdl_scatter_to(seat, rdl_outlets(seat)[i], staged);
    rdl_block_sync(seat);
    for (uint32_t i = rdl_from_last(seat); i < seat->outlets; i += seat->turn.threads) {
        rdl_channel *outlet = &rdl_outlets(seat)[i];
        uint32_t count = i == 0 ? replies : desk->port_counts[outlet->port];
        if (count) {
            outlet->position += count;
            rdl_store(outlet->mine, outlet->position);
        }
    }
    /* Only the counts of other ports are read above, and must not be cleared yet. */
    if (seat->outlets > 1)
        rdl_block_sync(seat);
}

RDL_STEP void rdl_clear_staging(rdl_seat *seat)
{
    seat->staged = 0;
    seat->desk->staged = 0;
    seat->desk->fence = 0;
    RDL_UNROLL
    for (uint32_t port = 0; port <= RDL_HOST_PORT; port++)
        seat->desk->port_counts[port] = 0;
}

RDL_STEP void rdl_stage(rdl_seat *seat, uint32_t port, const void *data, size_t bytes,
                        uint32_t flags)
{
    const rdl_turn *turn = &seat->turn;
    bool replying = port == RDL_HOST_PORT;
    if (!rdl_turn_leads(turn))
        return;
    if ((replying ? seat->replies_left : seat->sends_left) == 0) {
        rdl_fail(seat, RDL_CAUSE_TOO_MANY, port);
        return;
    }
    if (!flags && bytes > seat->lease.message_bytes) {
        rdl_fail(seat, RDL_CAUSE_TOO_LARGE, (uint32_t)bytes);
        return;
    }
    if (replying)
        rdl_expect_reply(seat);
    seat->replies_left -= replying;
    seat->sends_left -= !replying;
    uint32_t stamped = turn->flags & RDL_MESSAGE_STAMPED;
    rdl_envelope envelope = {turn->id,
                             stamped ? ++seat->clock : 0,
                             (uint32_t)bytes,
                             turn->tag,
                             flags | stamped,
                             (uint16_t)port,
                             (uint16_t)seat->desk->port_counts[port]++};
    rdl_envelope *place = rdl_staged(seat, seat->staged);
    *place = envelope;
    rdl_copy(place + 1, data, (uint32_t)bytes);
    seat->desk->staged = ++seat->staged;
    if (flags)
        seat->desk->fence = 1;
}

RDL_STEP bool rdl_has_route(rdl_seat *seat, int port)
{
    bool open = (uint32_t)port < RDL_ACTOR_PORTS && seat->desk->plan.open_ports >> port & 1;
    if (!open && rdl_turn_leads(&seat->turn))
        rdl_fail(seat, RDL_CAUSE_NO_ROUTE, (uint32_t)port);
    return open;
}

RDL_STEP void rdl_stage_reference(rdl_seat *seat, uint32_t port, const void *data, size_t bytes)
{
    rdl_reference reference = {(uint64_t)data, bytes};
    if (reference.address - (uint64_t)seat->desk <
            seat->lease.scratch_at + seat->lease.scratch_bytes ||
        reference.address - (uint64_t)seat->turn.state < seat->lease.state_bytes)
        rdl_fail(seat, RDL_CAUSE_BAD_REFERENCE, port);
    else
        rdl_stage(seat, port, &reference, sizeof reference, RDL_MESSAGE_REFERENCE);
}

RDL_TURN_FUNCTION void rdl_turn_reply(rdl_turn *turn, const void *data, size_t bytes)
{
    rdl_stage((rdl_seat *)turn, RDL_HOST_PORT, data, bytes, 0);
}

RDL_TURN_FUNCTION void rdl_turn_send(rdl_turn *turn, int port, const void *data, size_t bytes)
{
    if (rdl_has_route((rdl_seat *)turn, port))
        rdl_stage((rdl_seat *)turn, (uint32_t)port, data, bytes, 0);
}

RDL_TURN_FUNCTION void rdl_turn_reply_reference(rdl_turn *turn, const void *data, size_t bytes)
{
    rdl_stage_reference((rdl_seat *)turn, RDL_HOST_PORT, data, bytes);
}

RDL_TURN_FUNCTION void rdl_turn_send_reference(rdl_turn *turn, int port, const void *data,
                                               size_t bytes)
{
    if (rdl_has_route((rdl_seat *)turn, port))
        rdl_stage_reference((rdl_seat *)turn, (uint32_t)port, data, bytes);
}

#endif
