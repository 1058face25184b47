/* Collective algorithms. Each is a pure function from (shape, step number) to one step: receive
 * from these peers, reduce or store, then send to those. None allocates or knows a transport.
 *
 * Executors cut long calls into slices, and run all the steps on each, so that no message is longer
 * than a slot. tests/algo proves every algorithm against the rules in this header. */
#ifndef ROUNDEL_ALGO_ALGORITHM_H
#define ROUNDEL_ALGO_ALGORITHM_H

#include "algo/call.h"
#include "base/settings.h"

/* What every rank knows of the job from start-up, so that all choose alike. */
typedef struct algorithm_context {
    algorithm_choice forced;
    int size;
    bool crowded;       /* one host: ranks outnumber cores, so a round costs a context switch */
    int hosts;          /* 0 or 1: one host */
    const int *host_of; /* by rank; NULL on one host, or with a host for each rank */
    size_t slot;        /* the most bytes in a message, on any link */
    int64_t latency;    /* between hosts: nanoseconds, one way */
} algorithm_context;

/* The executor sets the first four fields, and algorithm_begin() the rest. */
typedef struct shape {
    const algorithm_context *context;
    const call *call;
    int rank;
    int size;
    size_t first; /* the running slice is `slice` elements from `first`, out of `longest` */
    size_t slice;
    size_t longest;
    bool chunked; /* the steps' spans are cut already */
} shape;

typedef enum span_buffer {
    SPAN_INPUT,
    SPAN_OUTPUT,
    SPAN_PARTIAL, /* the executor's scratch for wide partial results */
    SPAN_WIRE     /* its scratch for elements of the call's own type, on their way elsewhere */
} span_buffer;

/* The scratch's size, in slots. It holds one slice at a time, and a send copies from it at once. */
enum {
    PARTIAL_SLOTS = 4,
    WIRE_SLOTS = 2
};

typedef struct span {
    span_buffer buffer;
    size_t offset; /* in elements */
    size_t count;
} span;

typedef struct transfer {
    int peer;
    span span;
} transfer;

/* The executor supplies both arrays, with room for `size` entries each.
 *
 * A step that reduces combines its sources in order into `result`. A source whose peer is the rank
 * itself is read from its span; of a remote one, the span tells the count and whether it is wide.
 * Any other step stores each source in its span, and copies a local source to `result`. Several
 * local sources are laid there end to end, in a step that has no others.
 *
 * Transfers are paired when the peer makes the opposite one in the same round. A paired send comes
 * in an earlier step than its receive. */
typedef struct step {
    transfer *sources;
    transfer *sends;
    int source_count;
    int send_count;
    span result;
    bool reduces;
    bool sources_paired;
    bool sends_paired;
    bool sends_alike; /* all sends have one span, which is `result` if the step reduces; a result in
                         SPAN_WIRE is then only sent, and may not be kept */
} step;

typedef enum slicing {
    /* Slice k is the k-th part of every span, so data moves only between spans of equal length. A
     * span may cover several blocks only if it fits in a slot. */
    SLICE_SPANS,
    SLICE_SHARES, /* the same, where spans are shares of the vector, one for each rank */
    SLICE_CHAIN,  /* the same, in slices short enough to keep a chain of all the ranks busy */
    SLICE_CHUNKS  /* the steps read the slice from the shape: two slots of the input at a time */
} slicing;

typedef struct algorithm {
    algorithm_choice choice;
    /* Adds to an empty step. Returns false once `number` is past the last step. */
    bool (*step)(const shape *s, int number, step *out);
    slicing slicing;
    bool rereads; /* later steps read what one has stored, so it should stay in the cache */
    bool widens;  /* partial results travel */
    bool overwrites_input; /* in place, a rank may overwrite input that a peer has yet to get */
} algorithm;

const algorithm *algorithm_choose(const algorithm_context *context, const call *c);

/* A job with several hosts needs a slot of at least this, so that a reduce-scatter can send an
 * element of every other block in one message. */
static inline size_t algorithm_least_slot(int size)
{
    return (size_t)(size + 1) / 2 * sizeof(uint64_t);
}

/* Whether ranks are dealt to hosts so that reductions send much more over the network than they
 * would if each host's ranks were consecutive. The results are the same. */
bool algorithm_placement_is_scattered(const int *host_of, int size, int hosts);

/* Puts the shape at the call's first slice. */
void algorithm_begin(const algorithm *a, shape *s);

/* Returns false if that was the last slice. */
static inline bool algorithm_next_slice(shape *s)
{
    s->first += s->slice;
    return s->first < s->longest;
}

/* The running slice of a step's span. */
static inline span algorithm_cut(const shape *s, span whole)
{
    if (s->chunked)
        return whole;
    size_t left = whole.count > s->first ? whole.count - s->first : 0;
    return (span){whole.buffer, whole.offset + (whole.buffer <= SPAN_OUTPUT ? s->first : 0),
                  left < s->slice ? left : s->slice};
}

/* All-to-all-v only: the longer of the two spans that the rank and `peer` exchange. The pair takes
 * part in the slices that this reaches, and always in the first. */
static inline size_t algorithm_pair_span(const call *c, int peer)
{
    return c->send_counts[peer] > c->recv_counts[peer] ? c->send_counts[peer]
                                                       : c->recv_counts[peer];
}

static inline bool algorithm_pair_is_over(const shape *s, int peer)
{
    return s->first > 0 && s->call->send_counts && algorithm_pair_span(s->call, peer) <= s->first;
}

#endif
