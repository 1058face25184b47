/* A short cut through the direct algorithms, for a lone call of one small message a peer.
 *
 * Stepping through such a call takes longer than its data takes to cross between cores. This sends
 * the same messages as the steps would, so a peer may take either way. It waits only briefly, and
 * leaves a call that is held up, or that meets a mismatch, to collective_advance(). */
#include "exec/host/parcel.h"

enum {
    MOST_LOOKS = 128 /* at a mailbox: a few microseconds */
};

/* The ranks `first` to `end`. */
typedef struct party {
    int first;
    int end;
} party;

typedef struct exchange {
    party targets; /* these two include the rank itself if it keeps a piece */
    party sources;
    bool paired;
    size_t bytes; /* of a piece */
    size_t send_stride;
    size_t recv_stride;
} exchange;

static inline exchange exchange_of(const call *c, int rank, int size)
{
    const call_traits *traits = &call_kinds[c->kind];
    bool from_root = traits->send.root_only;
    bool to_root = traits->recv.root_only;
    party all = {0, size};
    party root = {c->root, c->root + 1};
    party none = {0, 0};
    size_t bytes = call_bytes(c, c->count);
    return (exchange){
        .targets = from_root && rank != c->root ? none
                   : to_root                    ? root
                                                : all,
        .sources = to_root && rank != c->root ? none
                   : from_root                ? root
                                              : all,
        .paired = !from_root && !to_root,
        .bytes = bytes,
        .send_stride = traits->send.blocks ? bytes : 0,
        .recv_stride = traits->recv.blocks ? bytes : 0,
    };
}

static inline bool is_brief(const host *h, const call *c, const exchange *e)
{
    bool takes_board = e->bytes >= LEAST_BYTES_FOR_BOARD && e->send_stride == 0 &&
                       e->targets.end - e->targets.first > 2;
    return e->bytes < LEAST_BYTES_TO_LEND && e->bytes <= h->choice.slot && !takes_board &&
           algorithm_choose(&h->choice, c)->choice == ALGORITHM_DIRECT;
}

static inline bool has_room(host *h, const exchange *e, int rank)
{
    for (int to = e->targets.first; to < e->targets.end; to++)
        if (to != rank && !link_outbox(&h->peers[to].collective))
            return false;
    return true;
}

/* It starts after its own rank, so that the ranks do not all write to the same peer at once. */
static inline void post(host *h, const task *t, const exchange *e, int rank)
{
    const call *c = &t->call;
    int to = e->targets.end - e->targets.first > 1 ? rank : e->targets.first;
    for (int left = e->targets.end - e->targets.first; left > 0; left--) {
        to = to + 1 < e->targets.end ? to + 1 : e->targets.first;
        if (to == rank)
            continue;
        link_end *link = &h->peers[to].collective;
        if (e->bytes > 0)
            memcpy(link_outlet(link_next_outbox(link), e->bytes),
                   c->send + (size_t)to * e->send_stride, e->bytes);
        link_post(link, (link_header){t->mark.signature, 0, c->scalar}, e->bytes, e->paired);
    }
}

static inline bool all_have_come(host *h, const task *t, const exchange *e, int rank)
{
    int looks = h->choice.crowded ? 0 : MOST_LOOKS;
    for (int from = e->sources.first; from < e->sources.end; from++) {
        const link_mailbox *m = NULL;
        for (; from != rank && !(m = link_inbox(&h->peers[from].collective)); processor_relax())
            if (looks-- == 0)
                return false;
        if (m && m->header.signature != t->mark.signature)
            return false;
    }
    return true;
}

/* Nothing this short is lent, so a payload is in its mailbox or on a board. */
static inline void take(host *h, const call *c, const exchange *e, int rank)
{
    bool reduces = call_kinds[c->kind].reduces;
    for (int from = e->sources.first; from < e->sources.end; from++) {
        reduce_source piece = {c->send + (size_t)rank * e->send_stride, c->scalar, false};
        if (from != rank) {
            link_mailbox *m = link_next_inbox(&h->peers[from].collective);
            piece = (reduce_source){parcel_open(h, from, m, e->bytes), m->header.scalar, false};
        }
        char *to = reduces ? NULL : c->recv + (size_t)from * e->recv_stride;
        if (reduces)
            h->operands[from] = piece;
        else if (to != piece.data)
            memcpy(to, piece.data, e->bytes);
    }
    if (reduces)
        h->unit->run(&(reduce_job){.type = c->type,
                                   .op = c->op,
                                   .ranks = e->sources.end,
                                   .source_count = e->sources.end,
                                   .sources = h->operands,
                                   .count = c->count,
                                   .result = c->recv});
}

bool brief_run(host *h, task *t)
{
    const call *c = &t->call;
    int rank = h->rank;
    if (call_is_message(c) || c->recv_offsets || h->choice.hosts > 1)
        return false;
    exchange e = exchange_of(c, rank, h->choice.size);
    if (!is_brief(h, c, &e) || !has_room(h, &e, rank))
        return false;
    post(h, t, &e, rank);
    host_count_move(h);
    if (!all_have_come(h, t, &e, rank)) {
        if (e.paired) /* in the others, a rank that waits has sent nothing */
            collective_skip_first_step(h, t);
        return false;
    }
    if (e.bytes > 0 && e.sources.end > 0)
        take(h, c, &e, rank);
    for (int from = e.sources.first; from < e.sources.end; from++)
        if (from != rank)
            link_release(&h->peers[from].collective, e.bytes, e.paired);
    return true;
}
