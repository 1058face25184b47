/* Runs a collective: slice by slice, and within a slice step by step. */
#include "exec/host/far.h"
#include "exec/host/parcel.h"
#include "join/journal.h"

/* The running slice of a span. */
typedef struct piece {
    char *data;
    size_t count;
    size_t bytes;
} piece;

static inline piece piece_of(const host *h, span whole)
{
    const call *c = h->cursor.shape.call;
    const reduce_type_info *type = &reduce_types[c->type];
    span s = algorithm_cut(&h->cursor.shape, whole);
    size_t size = s.buffer == SPAN_PARTIAL ? type->partial_size : type->size;
    if (s.count == 0)
        return (piece){h->wire, 0, 0};
    char *buffer = s.buffer == SPAN_INPUT     ? (char *)c->send
                   : s.buffer == SPAN_OUTPUT  ? c->recv
                   : s.buffer == SPAN_PARTIAL ? h->partial
                                              : h->wire;
    return (piece){buffer + s.offset * size, s.count, s.count * size};
}

static inline bool pair_is_over(const cursor *at, int rank)
{
    return algorithm_pair_is_over(&at->shape, rank);
}

static inline uint64_t place_on_loan(const cursor *at, span s, piece p, bool local)
{
    return s.buffer <= SPAN_OUTPUT ? loan_place(&at->loans[s.buffer], local, p.data, p.bytes) : 0;
}

static void weigh_buffers(host *h, const call *c)
{
    cursor *at = &h->cursor;
    size_t size = reduce_types[c->type].size;
    call_extents extents = call_measure(c, at->shape.rank, at->shape.size);
    if (!(c->send == c->recv && at->algorithm->overwrites_input))
        at->loans[SPAN_INPUT] = loan_of(c->send, extents.send * size);
    at->loans[SPAN_OUTPUT] = loan_of(c->recv, extents.recv * size);
    /* In place, the lines to be written have just been read, unless the rank gives nothing. */
    bool rewrites = c->send == c->recv && extents.send > 0;
    at->streaming = !rewrites && !at->algorithm->rereads &&
                    (extents.send + extents.recv) * size > h->streaming_bytes;
}

static void begin(host *h, task *t)
{
    cursor *at = &h->cursor;
    const call *c = &t->call;
    const reduce_type_info *type = &reduce_types[c->type];
    at->shape.context = c->rail_stride ? &h->rail_choice : &h->choice;
    at->shape.call = c;
    at->shape.rank = c->rail_stride ? h->rank / c->rail_stride : h->rank;
    at->shape.size = at->shape.context->size;
    at->algorithm = algorithm_choose(at->shape.context, c);
    algorithm_begin(at->algorithm, &at->shape);
    at->number = 0;
    at->phase = PHASE_PLAN;
    at->has_lent = at->streaming = false;
    at->loans[SPAN_INPUT].allowed = at->loans[SPAN_OUTPUT].allowed = false;
    if (at->shape.longest * type->size >= LEAST_BYTES_TO_LEND)
        weigh_buffers(h, c);
}

void collective_skip_first_step(host *h, task *t)
{
    begin(h, t);
    t->pieces_done = 1;
    h->cursor.number = 1;
}

/* The journal cannot hold the counts of an all-to-all-v, so its messages carry them. */
static inline uint64_t scalar_for(const call *c, span s)
{
    return c->send_counts ? s.count : c->scalar;
}

static outcome refuse(host *h, const task *t, const transfer *from, const link_header *header)
{
    roster *r = h->base.roster;
    if (header->signature != t->mark.signature)
        (void)journal_fail_mismatch(r, from->peer);
    else
        (void)journal_fail_message(r, "all_to_all_v",
                                   (journal_end){from->peer, t->call.type, header->scalar},
                                   (journal_end){r->rank, t->call.type, from->span.count});
    return TASK_FAILED;
}

static inline bool belongs(const task *t, const transfer *from, const link_header *header)
{
    return header->signature == t->mark.signature &&
           (!t->call.send_counts || header->scalar == from->span.count);
}

static inline outcome await_source(host *h, task *t, const transfer *from, link_mailbox **m)
{
    *m = link_inbox(&h->peers[from->peer].collective);
    if (!*m)
        return task_block(t, from->peer);
    return belongs(t, from, &(*m)->header) ? TASK_DONE : refuse(h, t, from, &(*m)->header);
}

/* `to` is as for far_read(). */
static outcome receive_far(host *h, task *t, const transfer *from, char *to)
{
    far_link *link = NULL;
    outcome arrival = far_peek(h, t, from->peer, h->lane, &link);
    if (arrival != TASK_DONE)
        return arrival;
    const stream_header *sent = &link->stream.header;
    link_header header = {.signature = sent->signature, .scalar = sent->scalar};
    if (!belongs(t, from, &header))
        return refuse(h, t, from, &header);
    if (sent->bytes == piece_of(h, from->span).bytes)
        return far_read(h, t, link, to);
    (void)journal_fail_mismatch(h->base.roster, from->peer);
    return TASK_FAILED;
}

static outcome store_near(host *h, task *t, const transfer *from, piece p)
{
    const cursor *at = &h->cursor;
    link_mailbox *m = NULL;
    outcome arrival = await_source(h, t, from, &m);
    if (arrival != TASK_DONE)
        return arrival;
    const char *payload = parcel_open(h, from->peer, m, p.bytes);
    if (payload)
        host_copy(h, p.data, payload, p.bytes, at->streaming && at->step.send_count == 0);
    if (!parcel_close(h))
        return TASK_FAILED;
    link_release(&h->peers[from->peer].collective, p.bytes, at->step.sources_paired);
    return TASK_DONE;
}

static outcome store_sources(host *h, task *t)
{
    cursor *at = &h->cursor;
    step *s = &at->step;
    for (; at->index < s->source_count; at->index++) {
        const transfer *from = &s->sources[at->index];
        piece p = piece_of(h, from->span);
        if (from->peer == h->rank) {
            char *to = piece_of(h, s->result).data;
            if (to != p.data)
                host_copy(h, to, p.data, p.bytes, at->streaming);
            s->result.offset += p.count;
        } else if (!pair_is_over(at, from->peer)) {
            outcome stored = h->peers[from->peer].is_far ? receive_far(h, t, from, p.data)
                                                         : store_near(h, t, from, p);
            if (stored != TASK_DONE)
                return stored;
        }
    }
    return TASK_DONE;
}

static inline bool wants_board(const step *s, size_t bytes)
{
    return s->sends_alike && s->send_count > 1 && bytes >= LEAST_BYTES_FOR_BOARD;
}

static bool sends_far(const host *h, const step *s)
{
    for (int i = 0; h->choice.hosts > 1 && i < s->send_count; i++)
        if (h->peers[s->sends[i].peer].is_far)
            return true;
    return false;
}

/* Finds where the step's sends want the result, so that it is written there as it is made. An
 * unpaired source is answered through the very mailbox that a send might use, so that rules it out.
 */
static outcome find_outlet(host *h, task *t, piece result, char **outlet)
{
    cursor *at = &h->cursor;
    const step *s = &at->step;
    if (s->send_count == 0 || !s->sends_alike || !s->sources_paired || sends_far(h, s) ||
        (!at->streaming && place_on_loan(at, s->result, result, h->all_local)))
        return TASK_DONE;
    if (wants_board(s, result.bytes)) {
        *outlet = board_take(h, &t->awaited);
        if (!*outlet)
            return TASK_BLOCKED;
        at->shared_place = place_in_shared(h, *outlet);
        return TASK_DONE;
    }
    if (s->send_count == 1) {
        link_mailbox *m = link_outbox(&h->peers[s->sends[0].peer].collective);
        /* To wait for room while holding the sources would deadlock on a link of one message. */
        if (!m)
            return TASK_DONE;
        *outlet = link_outlet(m, result.bytes);
        at->packed = true;
    }
    return TASK_DONE;
}

static bool open_operands(host *h, const call *c)
{
    const step *s = &h->cursor.step;
    for (int i = 0; i < s->source_count; i++) {
        const transfer *from = &s->sources[i];
        piece p = piece_of(h, from->span);
        reduce_source *operand = &h->operands[i];
        *operand = (reduce_source){p.data, c->scalar, from->span.buffer == SPAN_PARTIAL};
        if (from->peer == h->rank)
            continue;
        if (h->peers[from->peer].is_far) {
            const stream *arrived = &h->peers[from->peer].far[0]->stream;
            operand->scalar = arrived->header.scalar;
            operand->data = arrived->inbox;
            continue;
        }
        link_mailbox *m = link_next_inbox(&h->peers[from->peer].collective);
        operand->scalar = m->header.scalar;
        operand->data = parcel_open(h, from->peer, m, p.bytes);
        if (!operand->data)
            return false;
    }
    return true;
}

static void combine(host *h, const call *c, piece result, char *outlet)
{
    const cursor *at = &h->cursor;
    span_buffer kept = at->step.result.buffer;
    bool sent_only = kept == SPAN_WIRE && outlet;
    h->unit->run(&(reduce_job){
        .type = c->type,
        .op = c->op,
        .ranks = at->shape.size,
        .source_count = at->step.source_count,
        .sources = h->operands,
        .count = result.count,
        .result = sent_only ? outlet : result.data,
        .copy = sent_only ? NULL : outlet,
        .partial = kept == SPAN_PARTIAL,
        .streaming = at->streaming && kept == SPAN_OUTPUT && (outlet || !at->step.send_count),
    });
}

static outcome reduce_sources(host *h, task *t)
{
    cursor *at = &h->cursor;
    const step *s = &at->step;
    for (; at->index < s->source_count; at->index++) {
        const transfer *from = &s->sources[at->index];
        link_mailbox *m = NULL;
        if (from->peer == h->rank)
            continue;
        outcome arrival = h->peers[from->peer].is_far ? receive_far(h, t, from, NULL)
                                                      : await_source(h, t, from, &m);
        if (arrival != TASK_DONE)
            return arrival;
    }
    piece result = piece_of(h, s->result);
    char *outlet = NULL;
    if (find_outlet(h, t, result, &outlet) != TASK_DONE)
        return TASK_BLOCKED;
    if (open_operands(h, &t->call) && result.count > 0)
        combine(h, &t->call, result, outlet);
    if (!parcel_close(h))
        return TASK_FAILED;
    for (int i = 0; i < s->source_count; i++) {
        peer *p = &h->peers[s->sources[i].peer];
        if (p->is_far)
            stream_release(&p->far[0]->stream);
        else if (s->sources[i].peer != h->rank)
            link_release(&p->collective, piece_of(h, s->sources[i].span).bytes, s->sources_paired);
    }
    return TASK_DONE;
}

/* Puts a send's payload somewhere, and says where. */
static inline outcome pack(host *h, task *t, const transfer *to, piece payload, link_mailbox *m,
                           uint64_t *place)
{
    cursor *at = &h->cursor;
    peer *p = &h->peers[to->peer];
    if (!at->shared_place) {
        *place = place_on_loan(at, to->span, payload, p->local);
        if (*place) {
            p->lent_until = p->collective.sent + 1;
            at->has_lent = true;
            return TASK_DONE;
        }
        bool shares = wants_board(&at->step, payload.bytes);
        char *room = shares ? board_take(h, &t->awaited) : link_outlet(m, payload.bytes);
        if (!room)
            return TASK_BLOCKED;
        const char *copy = link_copy(&p->collective, room, payload.data, payload.bytes);
        if (shares)
            at->shared_place = place_in_shared(h, copy);
    }
    *place = at->shared_place;
    if (*place)
        board_note_reader(h, p);
    return TASK_DONE;
}

static inline outcome post_near(host *h, task *t, const transfer *to)
{
    link_end *link = &h->peers[to->peer].collective;
    link_mailbox *m = link_outbox(link);
    if (!m)
        return task_block(t, to->peer);
    link_header header = {t->mark.signature, 0, scalar_for(&t->call, to->span)};
    piece payload = piece_of(h, to->span);
    if (!h->cursor.packed && pack(h, t, to, payload, m, &header.place) != TASK_DONE)
        return TASK_BLOCKED;
    link_post(link, header, payload.bytes, h->cursor.step.sends_paired);
    return TASK_DONE;
}

/* What a thread could borrow stays as it is for long enough to be sent from where it is. */
static outcome post_far(host *h, task *t, const transfer *to)
{
    piece p = piece_of(h, to->span);
    stream_header header = {t->mark.signature, scalar_for(&t->call, to->span), p.bytes, 0};
    return far_post(h, t, to->peer, h->lane, header, p.data,
                    place_on_loan(&h->cursor, to->span, p, true) != 0);
}

static outcome post_sends(host *h, task *t)
{
    cursor *at = &h->cursor;
    for (; at->index < at->step.send_count; at->index++) {
        const transfer *to = &at->step.sends[at->index];
        if (pair_is_over(at, to->peer))
            continue;
        outcome posted = h->peers[to->peer].is_far ? post_far(h, t, to) : post_near(h, t, to);
        if (posted != TASK_DONE)
            return posted;
    }
    return TASK_DONE;
}

static outcome recall_loans(host *h, task *t)
{
    for (int rank = 0; h->cursor.has_lent && rank < h->choice.size; rank++)
        if (!link_consumed(&h->peers[rank].collective, h->peers[rank].lent_until))
            return task_block(t, rank);
    return h->unflushed ? far_flush_collectives(h, t) : TASK_DONE;
}

static void number_as_in_job(const host *h, transfer *transfers, int count, int stride)
{
    for (int i = 0; i < count; i++)
        transfers[i].peer = transfers[i].peer * stride + h->seat;
}

static bool plan_step(host *h)
{
    cursor *at = &h->cursor;
    int stride = at->shape.call->rail_stride;
    at->step = (step){.sources = at->step.sources, .sends = at->step.sends};
    at->index = 0;
    at->shared_place = 0;
    at->packed = false;
    bool planned = at->algorithm->step(&at->shape, at->number++, &at->step);
    if (stride) {
        number_as_in_job(h, at->step.sources, at->step.source_count, stride);
        number_as_in_job(h, at->step.sends, at->step.send_count, stride);
    }
    return planned;
}

outcome collective_advance(host *h, task *t)
{
    cursor *at = &h->cursor;
    if (t->pieces_done++ == 0)
        begin(h, t);
    if (h->unflushed && far_flush_collectives(h, t) == TASK_FAILED)
        return TASK_FAILED;
    while (at->phase != PHASE_RECALL) {
        if (at->phase == PHASE_PLAN && !plan_step(h)) {
            at->number = 0;
            if (algorithm_next_slice(&at->shape))
                return TASK_PAUSED;
            at->phase = PHASE_RECALL;
            break;
        }
        if (at->phase != PHASE_SEND) {
            at->phase = PHASE_RECEIVE;
            outcome received = at->step.reduces ? reduce_sources(h, t) : store_sources(h, t);
            if (received != TASK_DONE)
                return received;
            at->phase = PHASE_SEND;
            at->index = 0;
        }
        outcome posted = post_sends(h, t);
        if (posted != TASK_DONE)
            return posted;
        at->phase = PHASE_PLAN;
        host_count_move(h);
    }
    return recall_loans(h, t);
}
