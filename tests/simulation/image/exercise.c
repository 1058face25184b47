#include "exercise.h"

#include <stdlib.h>
#include <string.h>

#include "../../ranks/property/random.h"
#include "../kernel/kernel.h"

enum {
    GUARD_BYTES = 16,
    LENT_BYTES = 8192, /* from here on, peers read a buffer in place if they can */
    UNTOUCHED = 0xc0,
    REUSED = 0xee
};

trial exercise_draw(uint64_t seed, int size, size_t most_bytes, bool with_messages)
{
    trial t = {.seed = seed, .size = size};
    rdl_collective operation = random_below(&seed, with_messages ? OPERATION_COUNT : RDL_SEND);
    while (!trial_set_combination(&t, (int)random_below(&seed, COMBINATION_LIMIT)) ||
           t.operation != operation || t.op >= PREMUL_HOST)
        continue;
    trial_draw_shape(&t, most_bytes);
    if (most_bytes > LENT_BYTES && t.count * rdl_type_size(t.type) < LENT_BYTES && seed % 2)
        t.count += LENT_BYTES / rdl_type_size(t.type);
    return t;
}

trial exercise_deviate(trial t)
{
    bool rooted = t.operation == RDL_REDUCE || t.operation == RDL_BROADCAST ||
                  t.operation == RDL_GATHER || t.operation == RDL_SCATTER;
    bool counted = t.operation != RDL_ALL_GATHER_V && t.operation < RDL_ALL_TO_ALL_V;
    uint64_t respect = kernel_random(5);
    t.seed = ~t.seed;
    if (respect == 0 && counted)
        t.count++;
    else if (respect == 1 && counted)
        t.type = t.type == RDL_INT32 ? RDL_UINT32 : RDL_INT32;
    else if (respect == 2 && trial_reduces(&t))
        t.op = t.op == RDL_SUM ? RDL_MAX : RDL_SUM;
    else if (respect == 3 && rooted)
        t.root = (t.root + 1) % t.size;
    else
        t.operation = t.operation == RDL_ALL_REDUCE ? RDL_ALL_GATHER : RDL_ALL_REDUCE;
    return t;
}

static buffer make_buffer(size_t bytes)
{
    buffer b = {.bytes = bytes + GUARD_BYTES, .shared = bytes >= LENT_BYTES && kernel_random(4)};
    if (b.shared)
        CHECK_OK(rdl_alloc(b.bytes, (void **)&b.data));
    else
        b.data = malloc(b.bytes);
    b.expected = malloc(b.bytes);
    CHECK(b.data && b.expected);
    memset(b.expected, UNTOUCHED, b.bytes);
    return b;
}

void exercise_prepare(exercise *e, const rank *me, const trial *t)
{
    *e = (exercise){.rank = *me, .trial = *t, .role = trial_role(t, me->index)};
    const role *r = &e->role;
    size_t width = rdl_type_size(t->type);
    bool in_place = r->may_be_in_place && kernel_random(2);
    size_t longer = r->send_count > r->recv_count ? r->send_count : r->recv_count;
    e->out = make_buffer((in_place ? longer : r->recv_count) * width);
    e->in = make_buffer(in_place ? 0 : r->send_count * width);
    const buffer *in = in_place ? &e->out : &e->in;
    size_t send_at = in_place ? r->send_within * width : 0;
    size_t recv_at = in_place ? r->recv_within * width : 0;
    e->send = in->data + send_at;
    e->recv = e->out.data + recv_at;
    trial_write_piece(t, &(piece){0, r->send_count, me->index, 0}, in->expected + send_at);
    memcpy(e->in.data, e->in.expected, e->in.bytes);
    memcpy(e->out.data, e->out.expected, e->out.bytes);
}

/* The group's end returns the error of a call in it. */
static rdl_status pass_messages(const exercise *e)
{
    const trial *t = &e->trial;
    const rank *me = &e->rank;
    bool shift = t->operation == SHIFT;
    bool grouped = shift || t->size == 1;
    rdl_status status = grouped ? rdl_group_start() : RDL_OK;
    if (shift || me->index == t->root)
        status = rdl_send(me->comm, e->send, t->count, t->type,
                          (me->index + (shift ? t->root : 1)) % t->size, NULL);
    if (e->role.piece_count > 0)
        status = rdl_recv(me->comm, e->recv, t->count, t->type, e->role.pieces->source, NULL);
    return grouped ? rdl_group_end() : status;
}

rdl_status exercise_call(const exercise *e)
{
    const trial *t = &e->trial;
    kernel_note("rank %d of %d calls %s of %zu %s, root %d", e->rank.index, t->size,
                rdl_collective_name(t->operation), t->count, rdl_type_name(t->type), t->root);
    if (t->operation == ONE_MESSAGE || t->operation == SHIFT)
        return pass_messages(e);
    call c = {t->operation, t->count, t->type, t->op, t->root, &e->role.blocks};
    return make_call(&e->rank, c, e->send, e->recv);
}

/* A reduction may give any NaN where the oracle gives one. */
static bool is_as_expected(const trial *t, const buffer *b, bool reduced)
{
    size_t width = rdl_type_size(t->type);
    if (memcmp(b->data, b->expected, b->bytes) == 0)
        return true;
    for (size_t at = 0; at < b->bytes; at += width) {
        uint64_t pair[2] = {0, 0};
        memcpy(&pair[0], b->data + at, width);
        memcpy(&pair[1], b->expected + at, width);
        if (pair[0] != pair[1] &&
            !(reduced && oracle_is_nan(t->type, pair[0]) && oracle_is_nan(t->type, pair[1])))
            return false;
    }
    return true;
}

/* A peer that still reads the buffer gets junk. */
static void free_buffer(buffer *b)
{
    memset(b->data, REUSED, b->bytes);
    free(b->expected);
    if (b->shared)
        CHECK_OK(rdl_free(b->data));
    else
        free(b->data);
}

void exercise_finish(exercise *e, rdl_status status)
{
    const trial *t = &e->trial;
    unsigned char *result = e->out.expected + ((unsigned char *)e->recv - e->out.data);
    for (int i = 0; i < e->role.piece_count && status == RDL_OK; i++)
        trial_write_piece(t, &e->role.pieces[i], result);
    const char *wrong = !is_as_expected(t, &e->in, false) ? "changed input"
                        : status == RDL_OK && !is_as_expected(t, &e->out, trial_reduces(t))
                            ? "wrong success"
                            : NULL;
    if (wrong)
        kernel_fail("%s: rank %d of %d has wrong data after %s of %zu %s", wrong, e->rank.index,
                    t->size, rdl_collective_name(t->operation), t->count, rdl_type_name(t->type));
    free_buffer(&e->in);
    free_buffer(&e->out);
}
