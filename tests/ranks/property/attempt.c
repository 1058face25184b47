#include "attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random.h"

enum {
    GUARD_BYTES = 256,
    LABEL_RANKS = 1000
};

void arena_create(arena *a, rank *me)
{
    *a = (arena){0};
    for (int kind = 0; kind < memory_kinds(me); kind++)
        a->memory[kind] = allocate_as(me, kind, ARENA_BYTES);
}

static unsigned char *take(arena *from, memory_kind kind, size_t bytes)
{
    unsigned char *address = from->memory[kind] + from->used;
    from->used += (bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
    CHECK_AT_MOST(from->used, ARENA_BYTES);
    return address;
}

/* In a third of the trials all ranks use one kind of memory, and in a third they all align their
 * buffers, since fast paths tend to need that of every rank. */
static window *open_window(attempt *a, arena *from, uint64_t *state, size_t count)
{
    uint64_t common = a->trial.seed;
    size_t width = rdl_type_size(a->trial.type);
    const size_t shifts[] = {0, width * random_below(state, 9), random_below(state, 67)};
    window *w = &a->windows[a->window_count++];
    w->margin = GUARD_BYTES + shifts[random_below(&common, LENGTH(shifts))];
    w->kind = random_below(random_below(&common, 3) ? state : &common, memory_kinds(a->rank));
    w->bytes = w->margin + count * width + GUARD_BYTES;
    w->address = take(from, w->kind, w->bytes);
    w->expected = malloc(w->bytes);
    w->seen = malloc(w->bytes);
    CHECK(w->expected && w->seen);
    memset(w->expected, 0xc0 + a->rank->index, w->bytes);
    return w;
}

void attempt_prepare(attempt *a, rank *me, const trial *t, arena *from)
{
    uint64_t state = random_derive(t->seed, LABEL_RANKS + me->index);
    size_t width = rdl_type_size(t->type);
    *a = (attempt){.rank = me, .trial = *t, .role = trial_role(t, me->index)};
    const role *r = &a->role;
    bool in_place = r->may_be_in_place && random_below(&state, 2);
    size_t longer = r->send_count > r->recv_count ? r->send_count : r->recv_count;
    window *out = open_window(a, from, &state, in_place ? longer : r->recv_count);
    window *in = in_place ? out : open_window(a, from, &state, r->send_count);
    size_t input_start = in->margin + (in_place ? r->send_within * width : 0);
    a->result_start = out->margin + (in_place ? r->recv_within * width : 0);
    bool null_if_unused = !in_place && random_below(&state, 2);
    a->send = null_if_unused && r->send_count == 0 ? NULL : in->address + input_start;
    a->recv = null_if_unused && r->recv_count == 0 ? NULL : out->address + a->result_start;

    trial_write_piece(t, &(piece){0, r->send_count, me->index, 0}, in->expected + input_start);
    for (const window *w = a->windows; w < a->windows + a->window_count; w++)
        transfer(me, w->address, w->expected, w->bytes);
    for (int i = 0; i < r->piece_count; i++)
        trial_write_piece(t, &r->pieces[i], out->expected + a->result_start);

    a->scalar = trial_scalar(t, me->index);
    a->scalar_address = take(from, usual_memory(me), width);
    if (t->op == PREMUL_DEVICE)
        transfer(me, a->scalar_address, &a->scalar, width);
}

static rdl_status pass_messages(const attempt *a)
{
    const trial *t = &a->trial;
    const rank *me = a->rank;
    bool shift = t->operation == SHIFT;
    bool grouped = shift || t->size == 1;
    int target = (me->index + (shift ? t->root : 1)) % t->size;
    if (grouped)
        CHECK_OK(rdl_group_start());
    if (shift || me->index == t->root)
        CHECK_OK(rdl_send(me->comm, a->send, t->count, t->type, target, me->stream));
    if (a->role.piece_count > 0)
        CHECK_OK(
            rdl_recv(me->comm, a->recv, t->count, t->type, a->role.pieces->source, me->stream));
    return grouped ? rdl_group_end() : RDL_OK;
}

static rdl_status call_with(const attempt *a, rdl_op op)
{
    const trial *t = &a->trial;
    if (t->operation == ONE_MESSAGE || t->operation == SHIFT)
        return pass_messages(a);
    call c = {t->operation, t->count, t->type, op, t->root, &a->role.blocks};
    return make_call(a->rank, c, a->send, a->recv);
}

/* The operator and a host scalar are gone before a grouped or enqueued call runs. */
void attempt_call(attempt *a)
{
    const trial *t = &a->trial;
    rdl_comm *comm = a->rank->comm;
    rdl_op op = t->op;
    if (t->op == PREMUL_HOST)
        CHECK_OK(rdl_op_create_premul_sum(comm, &a->scalar, t->type, RDL_SCALAR_HOST, &op));
    if (t->op == PREMUL_DEVICE)
        CHECK_OK(
            rdl_op_create_premul_sum(comm, a->scalar_address, t->type, RDL_SCALAR_DEVICE, &op));
    a->scalar = 0;
    CHECK_OK(call_with(a, op));
    if (t->op >= PREMUL_HOST)
        CHECK_OK(rdl_op_destroy(comm, op));
}

static uint64_t load(const unsigned char *from, size_t width)
{
    uint64_t element = 0;
    memcpy(&element, from, width);
    return element;
}

/* A reduction may give any NaN where the oracle gives one. */
static void accept_other_nans(const attempt *a)
{
    const window *w = a->windows;
    rdl_type type = a->trial.type;
    size_t width = rdl_type_size(type);
    for (size_t i = 0; i < a->role.recv_count; i++) {
        size_t at = a->result_start + i * width;
        uint64_t expected = load(w->expected + at, width);
        uint64_t seen = load(w->seen + at, width);
        if (seen != expected && oracle_is_nan(type, expected) && oracle_is_nan(type, seen))
            memcpy(w->expected + at, w->seen + at, width);
    }
}

static const char *describe_difference(const attempt *a, const window *w)
{
    static _Thread_local char text[160];
    size_t width = rdl_type_size(a->trial.type);
    size_t start = w == a->windows ? a->result_start : w->margin;
    size_t count = w == a->windows ? a->role.recv_count : a->role.send_count;
    const char *name = w == a->windows ? "recv" : "send";
    size_t at = 0;
    while (w->seen[at] == w->expected[at])
        at++;
    size_t element = (at - start) / width;
    if (at < start || element >= count)
        (void)snprintf(text, sizeof text, "byte %td, outside `%s`, was changed to 0x%02x",
                       (ptrdiff_t)(at - start), name, w->seen[at]);
    else
        (void)snprintf(text, sizeof text, "%s[%zu] is 0x%jx, not 0x%jx", name, element,
                       (uintmax_t)load(w->seen + start + element * width, width),
                       (uintmax_t)load(w->expected + start + element * width, width));
    return text;
}

const char *attempt_compare(attempt *a)
{
    const char *difference = NULL;
    for (const window *w = a->windows; w < a->windows + a->window_count; w++) {
        transfer(a->rank, w->seen, w->address, w->bytes);
        if (w == a->windows && trial_reduces(&a->trial) &&
            memcmp(w->seen, w->expected, w->bytes) != 0)
            accept_other_nans(a);
        if (!difference && memcmp(w->seen, w->expected, w->bytes) != 0)
            difference = describe_difference(a, w);
        free(w->seen);
        free(w->expected);
    }
    return difference;
}

void attempt_set_context(const attempt *a, const char *prefix)
{
    const trial *t = &a->trial;
    const window *out = a->windows;
    const window *in = &a->windows[a->window_count - 1];
    set_context("%s: %s %s %s, count %zu, root %d; rank %d %s from %s+%zu to %s+%zu", prefix,
                t->operation == SHIFT ? "shift" : rdl_collective_name(t->operation),
                rdl_type_name(t->type), trial_operator_name(t), t->count, t->root, a->rank->index,
                in == out ? "in place" : "out of place", memory_kind_name(in->kind),
                in->margin - GUARD_BYTES, memory_kind_name(out->kind), out->margin - GUARD_BYTES);
}
