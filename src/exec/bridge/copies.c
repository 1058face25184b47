/* The copies between a caller's buffers and pinned memory.
 *
 * A stream runs its copies in one order, but a batch's messages must progress independently. So
 * they are not cut into rounds: all sends are copied in, the host moves them as it can, and all
 * receives are copied out. */
#include <string.h>

#include "exec/bridge/state.h"
#include "reduce/reduce.h"

static bool is_pageable(const bridge *b, const void *buffer)
{
    device_pointer where;
    DEVICE(b, locate, buffer, &where);
    return where.kind == DEVICE_MEMORY_PAGEABLE;
}

static rdl_status copy(bridge *b, const call *c, size_t offset, uint64_t pinned, size_t bytes,
                       bool inward)
{
    if (bytes == 0)
        return RDL_OK;
    uint64_t buffer = (uintptr_t)(inward ? c->send : c->recv) + offset;
    return DEVICE(b, copy, inward ? pinned : buffer, inward ? buffer : pinned, bytes,
                  b->order.stream);
}

/* Jobs run one after another, so one word serves them all. */
static rdl_status fetch_scalar(bridge *b, call *c)
{
    size_t bytes = reduce_types[c->type].size;
    const void *from = c->scalar_address;
    if (is_pageable(b, from)) {
        memcpy(&c->scalar, from, bytes);
        c->scalar_address = NULL;
        return RDL_OK;
    }
    c->scalar_address = &b->control->scalar;
    return DEVICE(b, copy, bridge_address(b, c->scalar_address), (uintptr_t)from, bytes,
                  b->order.stream);
}

static bool touches_pageable(const bridge *b, const rounds *cut, bool inward)
{
    rounds_copy first = {0};
    const char *buffer = inward ? cut->call->send : cut->call->recv;
    return rounds_next_copy(cut, 0, inward, &first) && is_pageable(b, buffer + first.in_buffer);
}

static rdl_status prepare_collective(bridge *b, passage *p, job **made)
{
    const roster *r = b->base.roster;
    const call *c = &p->collective->call;
    p->cut = rounds_of(c, r->rank, r->size, b->slot_bytes);
    p->pageable = touches_pageable(b, &p->cut, true) || touches_pageable(b, &p->cut, false);
    uint64_t in_tiers = tiers_rounds(&b->tiers, c);
    p->tiered = in_tiers > 0;
    p->cut.count = p->tiered ? in_tiers : p->cut.count;
    if (!(*made = job_for_collective(p->collective, r->size)))
        return error_no_memory("a call");
    return c->scalar_address ? fetch_scalar(b, &(*made)->call) : RDL_OK;
}

#define FOR_EACH_MESSAGE(c, b)                                                                     \
    for (const task *task_ = (b)->order.tasks; task_; task_ = task_->next)                         \
        for (const call *c = &task_->call; c && call_is_message(c); c = NULL)

static size_t message_bytes(const call *c)
{
    return call_bytes(c, c->count);
}

static size_t message_room(const call *c)
{
    return (message_bytes(c) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static rdl_status find_room(bridge *b, passage *p, size_t bytes)
{
    size_t in_slots = SLOTS * b->slot_bytes;
    if (bytes <= in_slots) {
        p->area = &b->areas[0];
        p->area_offset = (size_t)(b->slots - p->area->base);
        return RDL_OK;
    }
    size_t largest = b->area_count > 1 ? b->areas[b->area_count - 1].bytes : in_slots;
    if (bytes > largest)
        TRY(bridge_pin(b, bytes > 2 * largest ? bytes : 2 * largest));
    p->area = &b->areas[b->area_count - 1];
    return RDL_OK;
}

static rdl_status prepare_messages(bridge *b, passage *p, job **made)
{
    size_t count = 0;
    size_t bytes = 0;
    FOR_EACH_MESSAGE (c, b) {
        count++;
        if (__builtin_add_overflow(bytes, message_room(c), &bytes))
            return error_no_memory("messages");
        p->pageable |= c->count > 0 && is_pageable(b, c->kind == RDL_SEND ? c->send : c->recv);
    }
    p->cut.count = 1;
    TRY(find_room(b, p, bytes));
    if (!(*made = job_for_messages(count)))
        return error_no_memory("messages");
    task *t = (*made)->messages;
    char *place = p->area->base + p->area_offset;
    FOR_EACH_MESSAGE (c, b) {
        *t++ = (task){.call = {c->kind, c->type, .root = c->root, .count = c->count, .send = place,
                               .recv = place},
                      .stub = task_->stub};
        place += message_room(c);
    }
    return RDL_OK;
}

rdl_status copies_prepare(bridge *b, job **made)
{
    passage *p = &b->passage;
    TRY(p->collective ? prepare_collective(b, p, made) : prepare_messages(b, p, made));
    return order_check_memory(&b->order, p->pageable);
}

static rdl_status copy_messages(bridge *b, bool inward)
{
    uint64_t place = b->passage.area->address + b->passage.area_offset;
    FOR_EACH_MESSAGE (c, b) {
        if ((c->kind == RDL_SEND) == inward)
            TRY(copy(b, c, 0, place, message_bytes(c), inward));
        place += message_room(c);
    }
    return RDL_OK;
}

rdl_status copies_may_start(bridge *b, bool *ready)
{
    *ready = true;
    if (!b->passage.pageable)
        return RDL_OK;
    TRY(order_drained(&b->order, b->order.stream, ready));
    return roster_error(b->base.roster);
}

rdl_status copies_enqueue(bridge *b, uint64_t round, bool inward, advance *result)
{
    const passage *p = &b->passage;
    bool ready = false;
    if (p->tiered)
        return tier_enqueue(b, round, inward, result);
    TRY(copies_may_start(b, &ready));
    if (!ready)
        return RDL_OK;
    *result = ADVANCE_DONE;
    if (!p->collective)
        return copy_messages(b, inward);
    uint64_t slot = bridge_address(b, bridge_slot(b, round));
    for (rounds_copy next = {0}; rounds_next_copy(&p->cut, round, inward, &next);)
        TRY(copy(b, p->cut.call, next.in_buffer, slot + next.in_slot, next.bytes, inward));
    return RDL_OK;
}
