/* Collective algorithms. Each is a pure function from (shape, step number) to one step: receive
 * from these peers, reduce or store, then send to those. None allocates or knows a transport.
 *
 * Executors cut long calls into slices. Slice k of a call is all of its steps, on the k-th part of
 * every span. So an algorithm must move data only between spans of equal length. */
#ifndef ROUNDEL_ALGO_ALGORITHM_H
#define ROUNDEL_ALGO_ALGORITHM_H

#include "algo/call.h"
#include "base/settings.h"

typedef struct shape {
    const call *call;
    int rank;
    int size;
} shape;

typedef enum span_buffer {
    SPAN_INPUT,
    SPAN_OUTPUT,
    SPAN_PARTIAL, /* the executor's scratch, which holds a wide partial result */
    SPAN_WIRE     /* a final result that this step sends on and does not keep */
} span_buffer;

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
 * Any other step stores each source in its span, and copies a local source to `result`.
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
    bool sends_alike; /* all sends have one span, which is `result` if the step reduces */
} step;

typedef struct algorithm {
    algorithm_choice choice;
    /* Adds to an empty step. Returns false once `number` is past the last step. */
    bool (*step)(const shape *s, int number, step *out);
    bool splits;           /* spans are blocks of the vector, one for each rank */
    bool widens;           /* partial results travel */
    bool overwrites_input; /* in place, a rank may overwrite input that a peer has yet to get */
} algorithm;

/* The collective's algorithm of that name, or NULL. */
const algorithm *algorithm_find(rdl_collective kind, algorithm_choice choice);

/* What every rank knows of the job from start-up, so that all choose alike. */
typedef struct algorithm_context {
    algorithm_choice forced;
    int size;
    bool crowded; /* ranks outnumber cores, so each round of messages costs a context switch */
} algorithm_context;

const algorithm *algorithm_choose(const algorithm_context *context, const call *c);

/* The longest span that the rank has in any step. */
size_t algorithm_longest_span(const algorithm *a, const shape *s);

/* All-to-all-v only: the longer of the two spans that the rank and `peer` exchange. The pair takes
 * part in the slices that this reaches, and always in the first. */
static inline size_t algorithm_pair_span(const call *c, int peer)
{
    return c->send_counts[peer] > c->recv_counts[peer] ? c->send_counts[peer]
                                                       : c->recv_counts[peer];
}

#endif
