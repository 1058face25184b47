#include <stdlib.h>
#include <string.h>

#include "exec/device/state.h"
#include "join/journal.h"

enum {
    BOUNCE_ALIGNMENT = 256
};

rdl_status messages_match(device_executor *x, const message *own, uint64_t signature, rdl_type type,
                          uint64_t count)
{
    roster *r = x->base.roster;
    if (signature != own->signature)
        return journal_fail_mismatch(r, own->peer);
    if (type == own->type && count == own->count)
        return RDL_OK;
    journal_end mine = {x->rank, own->type, own->count};
    journal_end theirs = {own->peer, type, count};
    return journal_fail_message(r, signature ? "all_to_all_v" : "a message",
                                own->sending ? mine : theirs, own->sending ? theirs : mine);
}

static rdl_status add(device_executor *x, const task *t, int peer, bool sending, size_t offset,
                      size_t count)
{
    message_state *s = &x->messages;
    const call *c = &t->call;
    if (s->count == s->capacity) {
        size_t capacity = s->capacity ? 2 * s->capacity : 2 * (size_t)x->size;
        message *all = realloc(s->all, capacity * sizeof *all);
        if (!all)
            return error_no_memory("messages");
        s->all = all;
        s->capacity = capacity;
    }
    size_t size = reduce_types[c->type].size;
    message *m = &s->all[s->count++];
    *m = (message){.signature = t->mark.signature,
                   .count = count,
                   .bytes = count * size,
                   .type = c->type,
                   .peer = peer,
                   .sending = sending,
                   .export = -1,
                   .buffer = (uintptr_t)(sending ? c->send : c->recv) + offset * size};
    if (count == 0)
        return RDL_OK;
    DEVICE(x, describe, (const void *)(uintptr_t)m->buffer, &m->where);
    bool pageable = m->where.kind == DEVICE_MEMORY_PAGEABLE;
    bool overwritten = sending && c->send == c->recv && peer != x->rank;
    bool needs_kernel = !(x->in_process & rank_bit(peer));
    m->bounced = pageable || overwritten || (needs_kernel && !kernels_reach(&m->where));
    s->pageable |= pageable;
    if (!kernels_reach(&m->where))
        m->where.address = m->buffer;
    return RDL_OK;
}

static rdl_status list_messages(device_executor *x, const task *all_to_all)
{
    for (int peer = 0; all_to_all && peer < x->size; peer++) {
        const call *c = &all_to_all->call;
        TRY(add(x, all_to_all, peer, true, c->send_offsets[peer], c->send_counts[peer]));
        TRY(add(x, all_to_all, peer, false, c->recv_offsets[peer], c->recv_counts[peer]));
    }
    for (const task *t = all_to_all ? NULL : x->order.tasks; t; t = t->next)
        if (call_is_message(&t->call))
            TRY(add(x, t, t->call.root, t->call.kind == RDL_SEND, 0, t->call.count));
    return RDL_OK;
}

static rdl_status find_bounce_memory(device_executor *x, size_t bytes, uint64_t *address)
{
    message_state *s = &x->messages;
    if (bytes <= x->layout.staging_bytes) {
        TRY(workspace_ensure(x));
        *address = workspace_staging(x, x->workspace);
        return RDL_OK;
    }
    if (bytes > s->spill_bytes) {
        size_t grown = bytes > 2 * s->spill_bytes ? bytes : 2 * s->spill_bytes;
        TRY(DEVICE(x, alloc, grown, &s->spills[s->spill_count]));
        s->spill_count++;
        s->spill_bytes = grown;
    }
    *address = (uintptr_t)s->spills[s->spill_count - 1];
    return RDL_OK;
}

static size_t padded_bytes(const message *m)
{
    return (m->bytes + BOUNCE_ALIGNMENT - 1) / BOUNCE_ALIGNMENT * BOUNCE_ALIGNMENT;
}

static size_t bounce_bytes(const message *m)
{
    return m->bounced ? padded_bytes(m) : 0;
}

/* The leader reaches the staging slot, so blocks that it cannot map go there if they all fit. */
static void bounce_for_the_leader(device_executor *x)
{
    message_state *s = &x->messages;
    size_t total = 0;
    for (message *m = s->all; m < s->all + s->count; m++) {
        if (!m->bounced)
            routes_find(x, m);
        total += m->routable ? 0 : padded_bytes(m);
    }
    for (message *m = s->all; total <= x->layout.staging_bytes && m < s->all + s->count; m++)
        m->bounced |= !m->routable && m->peer != x->rank;
}

static void place_bounced(device_executor *x, message *m, uint64_t address)
{
    m->where = (device_pointer){.kind = DEVICE_MEMORY_OWN, .address = address};
    if (x->routes.in_use) {
        DEVICE(x, describe, (const void *)(uintptr_t)address, &m->where);
        routes_find(x, m);
    }
}

static rdl_status plan(device_executor *x, const task *all_to_all)
{
    message_state *s = &x->messages;
    s->count = 0;
    s->pageable = false;
    memset((void *)s->queues, 0, (size_t)x->size * sizeof s->queues[0]);
    TRY(list_messages(x, all_to_all));
    TRY(order_check_memory(&x->order, s->pageable));
    x->routes.in_use = x->routes.possible && all_to_all;
    if (x->routes.in_use)
        bounce_for_the_leader(x);
    size_t total = 0;
    uint64_t bounce = 0;
    uint64_t moved = 0;
    for (size_t i = 0; i < s->count; i++) {
        total += bounce_bytes(&s->all[i]);
        moved += s->all[i].bytes;
    }
    watch_note_bytes(x, moved);
    if (total > 0)
        TRY(find_bounce_memory(x, total, &bounce));
    for (size_t i = s->count; i > 0; i--) {
        message *m = &s->all[i - 1];
        m->next = s->queues[m->peer][m->sending];
        s->queues[m->peer][m->sending] = m;
        if (m->bounced)
            place_bounced(x, m, bounce);
        bounce += bounce_bytes(m);
    }
    if (x->routes.in_use)
        routes_begin(x);
    return RDL_OK;
}

static rdl_status bounce(device_executor *x, bool sends, bool *bounced)
{
    message_state *s = &x->messages;
    *bounced = true;
    if (s->pageable) {
        TRY(order_drained(&x->order, x->order.stream, bounced));
        TRY(roster_error(x->base.roster));
    }
    for (const message *m = s->all; *bounced && m < s->all + s->count; m++)
        if (m->bounced && m->sending == sends)
            TRY(DEVICE(x, copy, sends ? m->where.address : m->buffer,
                       sends ? m->buffer : m->where.address, m->bytes, x->order.stream));
    return RDL_OK;
}

static rdl_status move(device_executor *x, advance *result)
{
    /* Peers may do their part and then fail, so the failure counts only if it came first. */
    bool had_failed = roster_has_failed(x->base.roster);
    advance near = ADVANCE_DONE;
    advance far = ADVANCE_DONE;
    TRY(handover_advance(x, &near));
    if (has_other_processes(x))
        TRY(exchange_advance(x, &far));
    if (near == ADVANCE_DONE && far == ADVANCE_DONE)
        *result = ADVANCE_DONE;
    else if (near == ADVANCE_MOVED || far == ADVANCE_MOVED)
        *result = ADVANCE_MOVED;
    return had_failed && *result != ADVANCE_DONE ? roster_error(x->base.roster) : RDL_OK;
}

static rdl_status step_through(device_executor *x, const task *all_to_all, advance *result)
{
    message_state *s = &x->messages;
    bool bounced = false;
    if (s->phase == MESSAGES_PLAN) {
        TRY(plan(x, all_to_all));
        s->phase = MESSAGES_BOUNCE_IN;
    }
    if (s->phase == MESSAGES_BOUNCE_IN) {
        TRY(bounce(x, true, &bounced));
        if (!bounced)
            return RDL_OK;
        if (x->in_process != rank_bit(x->rank))
            TRY(DEVICE(x, event_record, s->ready, x->order.stream));
        s->phase = MESSAGES_MOVE;
    }
    if (s->phase == MESSAGES_MOVE) {
        TRY(move(x, result));
        if (*result != ADVANCE_DONE)
            return RDL_OK;
        TRY(x->routes.in_use ? routes_close(x, all_to_all) : RDL_OK);
        s->phase = MESSAGES_BOUNCE_OUT;
    }
    TRY(bounce(x, false, &bounced));
    *result = bounced ? ADVANCE_DONE : ADVANCE_BLOCKED;
    return RDL_OK;
}

rdl_status messages_advance(device_executor *x, const task *all_to_all, advance *result)
{
    *result = ADVANCE_BLOCKED;
    rdl_status status = step_through(x, all_to_all, result);
    if (status != RDL_OK)
        handover_withdraw(x);
    if (status != RDL_OK || *result == ADVANCE_DONE)
        x->messages.phase = MESSAGES_PLAN;
    return status;
}
