#include "federated/client/plan.h"

#include <stdlib.h>
#include <string.h>

#include "federated/elements.h"

enum {
    PIECE_ALIGNMENT = 8 /* no piece may split an element */
};

rdl_status plan_create(plan *p, roster *r, const reduce_unit *unit)
{
    size_t size = (size_t)r->size;
    p->roster = r;
    p->unit = unit;
    p->vectors = calloc(size, sizeof *p->vectors);
    p->windows = calloc(size, sizeof *p->windows);
    p->sources = calloc(size, sizeof *p->sources);
    return p->vectors && p->windows && p->sources ? RDL_OK : error_no_memory("a communicator");
}

void plan_end(plan *p)
{
    free(p->table);
    free(p->scratch);
    p->table = NULL;
    p->scratch = NULL;
}

void plan_free(plan *p)
{
    plan_end(p);
    free(p->vectors);
    free(p->windows);
    free(p->sources);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool gathers(const plan *p)
{
    return p->method == METHOD_ALL_GATHER || p->method == METHOD_ALL_GATHER_V;
}

static int vector_count(const plan *p)
{
    return gathers(p) ? p->roster->size : 1;
}

static grpc_method method_for(const call *c, bool server_reduces)
{
    if (call_kinds[c->kind].reduces && server_reduces)
        return METHOD_ALL_REDUCE;
    if (call_kinds[c->kind].send.root_only)
        return METHOD_BROADCAST;
    return c->recv_offsets ? METHOD_ALL_GATHER_V : METHOD_ALL_GATHER;
}

/* In elements: a vector of `length`, whose `count` from `first` on go to `recv` at `place`. */
static vector vector_with(const plan *p, size_t length, size_t first, size_t count, size_t place)
{
    const call *c = p->call;
    if (count == 0 || !call_uses(c, call_kinds[c->kind].recv, p->roster->rank))
        return (vector){.bytes = call_bytes(p->call, length)};
    return (vector){call_bytes(p->call, length),
                    {call_bytes(p->call, first), call_bytes(p->call, count),
                     c->recv + call_bytes(p->call, place)}};
}

/* The table has each rank's count for every other. A rank's vector is its blocks end to end. */
static vector vector_from_table(const plan *p, int rank)
{
    const uint64_t *counts = p->table + (size_t)rank * (size_t)p->roster->size;
    size_t length = 0;
    size_t first = 0;
    for (int peer = 0; peer < p->roster->size; peer++) {
        first = peer == p->roster->rank ? length : first;
        length += counts[peer];
    }
    return vector_with(p, length, first, p->call->recv_counts[rank], p->call->recv_offsets[rank]);
}

static vector vector_of(const plan *p, int rank)
{
    const call *c = p->call;
    const call_traits *traits = &call_kinds[c->kind];
    if (c->kind == RDL_ALL_TO_ALL_V)
        return vector_from_table(p, rank);
    size_t place =
        traits->recv.blocks || c->kind == RDL_ALL_GATHER_V ? call_block_start(c, rank) : 0;
    if (traits->send.blocks)
        return vector_with(p, call_block_start(c, p->roster->size),
                           call_block_start(c, p->roster->rank), c->count, place);
    size_t count = call_block_start(c, rank + 1) - call_block_start(c, rank);
    return vector_with(p, count, 0, count, place);
}

static size_t bytes_in_piece(const plan *p, const vector *v)
{
    return v->bytes > p->start ? least(v->bytes - p->start, p->piece_bytes) : 0;
}

/* The offset is within the piece. */
static window kept_of_piece(const plan *p, const vector *v)
{
    size_t first = v->kept.offset > p->start ? v->kept.offset : p->start;
    size_t end = least(v->kept.offset + v->kept.bytes, p->start + bytes_in_piece(p, v));
    if (first >= end)
        return (window){0, 0, NULL};
    return (window){first - p->start, end - first, v->kept.to + (first - v->kept.offset)};
}

static void set_up_piece(plan *p)
{
    exchange *e = &p->exchange;
    bool gives = p->method != METHOD_BROADCAST || p->roster->rank == p->call->root;
    size_t given = gives ? bytes_in_piece(p, &p->vectors[gathers(p) ? p->roster->rank : 0]) : 0;
    e->method = p->method;
    e->request.payload = given ? p->own + p->start : NULL;
    e->request.payload_bytes = given;
    e->answer_bytes = 0;
    e->window_count = 0;
    for (int i = 0; i < vector_count(p); i++) {
        window w = kept_of_piece(p, &p->vectors[i]);
        w.offset += e->answer_bytes;
        if (p->reduces_here)
            p->sources[i].data = w.to = p->scratch + (size_t)i * w.bytes;
        if (w.bytes > 0)
            p->windows[e->window_count++] = w;
        e->answer_bytes += bytes_in_piece(p, &p->vectors[i]);
    }
}

static rdl_status make_scratch(plan *p, size_t bytes)
{
    p->scratch = malloc(bytes + 1);
    return p->scratch ? RDL_OK : error_no_memory("a federated call");
}

/* An all-to-all-v's blocks may lie anywhere. In place, an all-to-all's answer to one piece would
 * overwrite what a later one is to send. */
static rdl_status copy_own_vector(plan *p)
{
    const call *c = p->call;
    TRY(make_scratch(p, p->vectors[p->roster->rank].bytes));
    char *to = p->scratch;
    for (int peer = 0; peer < p->roster->size; peer++) {
        size_t bytes = call_bytes(p->call, c->send_counts ? c->send_counts[peer] : c->count);
        size_t first = c->send_counts ? c->send_offsets[peer] : call_block_start(c, peer);
        if (bytes > 0)
            memcpy(to, c->send + call_bytes(p->call, first), bytes);
        to += bytes;
    }
    p->own = p->scratch;
    return RDL_OK;
}

static rdl_status begin_pieces(plan *p)
{
    const call *c = p->call;
    p->start = p->longest = 0;
    p->own = c->send;
    for (int i = 0; i < vector_count(p); i++) {
        p->vectors[i] = vector_of(p, i);
        p->longest = p->vectors[i].bytes > p->longest ? p->vectors[i].bytes : p->longest;
    }
    if (c->kind == RDL_ALL_TO_ALL_V ||
        (c->kind == RDL_ALL_TO_ALL && c->send == c->recv && p->longest > p->piece_bytes))
        TRY(copy_own_vector(p));
    if (p->reduces_here)
        TRY(make_scratch(p,
                         (size_t)p->roster->size * least(p->vectors->kept.bytes, p->piece_bytes)));
    set_up_piece(p);
    return RDL_OK;
}

static rdl_status begin_prelude(plan *p, const void *words, size_t count)
{
    exchange *e = &p->exchange;
    e->method = METHOD_ALL_GATHER;
    e->request.payload = words;
    e->request.payload_bytes = count * sizeof *p->table;
    e->answer_bytes = e->request.payload_bytes * (size_t)p->roster->size;
    e->window_count = 1;
    if (!(p->table = malloc(e->answer_bytes)))
        return error_no_memory("a federated call");
    p->windows[0] = (window){0, e->answer_bytes, (char *)p->table};
    p->in_prelude = true;
    return RDL_OK;
}

rdl_status plan_begin(plan *p, const call *c, journal_mark mark, size_t max_payload,
                      bool server_reduces)
{
    request *q = &p->exchange.request;
    p->call = c;
    p->method = method_for(c, server_reduces);
    p->reduces_here = call_kinds[c->kind].reduces && !server_reduces;
    p->in_prelude = false;
    p->piece_bytes = least(max_payload, MESSAGE_MOST_PAYLOAD_BYTES / (size_t)vector_count(p)) /
                     PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    p->exchange.windows = p->windows;
    bool reduces_there = p->method == METHOD_ALL_REDUCE;
    q->type_or_root = reduces_there                   ? elements_type_number(c->type)
                      : p->method == METHOD_BROADCAST ? c->root
                                                      : 0;
    q->op = reduces_there ? elements_op_number(c->op) : 0;
    q->scalar = reduces_there ? c->scalar : 0;
    q->signature = mark.signature;
    q->note[0] = '\0';
    journal_describe(p->roster, mark.number, q->note, sizeof q->note);
    if (c->kind == RDL_ALL_TO_ALL_V)
        return begin_prelude(p, c->send_counts, (size_t)p->roster->size);
    if (p->reduces_here && c->op == REDUCE_PREMUL_SUM)
        return begin_prelude(p, &c->scalar, 1);
    return begin_pieces(p);
}

static rdl_status end_prelude(plan *p)
{
    const call *c = p->call;
    roster *r = p->roster;
    p->in_prelude = false;
    for (int peer = 0; peer < r->size; peer++) {
        if (p->reduces_here) {
            p->sources[peer].scalar = p->table[peer];
            continue;
        }
        journal_end sender = {peer, c->type, p->table[(size_t)peer * (size_t)r->size + r->rank]};
        journal_end receiver = {r->rank, c->type, c->recv_counts[peer]};
        if (sender.count != receiver.count)
            return journal_fail_message(r, "all_to_all_v", sender, receiver);
    }
    return begin_pieces(p);
}

static void reduce_piece(const plan *p)
{
    const call *c = p->call;
    int size = p->roster->size;
    window w = kept_of_piece(p, p->vectors);
    if (w.bytes > 0)
        p->unit->run(&(reduce_job){c->type, c->op, size, size, p->sources,
                                   w.bytes / call_bytes(p->call, 1), .result = w.to});
}

rdl_status plan_continue(plan *p, bool *done)
{
    *done = false;
    if (p->in_prelude)
        return end_prelude(p);
    if (p->reduces_here)
        reduce_piece(p);
    p->start += p->piece_bytes;
    *done = p->start >= p->longest;
    if (!*done)
        set_up_piece(p);
    return RDL_OK;
}
