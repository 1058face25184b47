/* The step functions, and the words that they are written in. Private to this folder. */
#ifndef ROUNDEL_ALGO_STEPS_H
#define ROUNDEL_ALGO_STEPS_H

#include "algo/algorithm.h"

bool direct_all_reduce(const shape *s, int number, step *out);
bool direct_reduce(const shape *s, int number, step *out);
bool direct_reduce_scatter(const shape *s, int number, step *out);
bool direct_broadcast(const shape *s, int number, step *out);
bool direct_all_gather(const shape *s, int number, step *out);
bool direct_gather(const shape *s, int number, step *out);
bool direct_scatter(const shape *s, int number, step *out);
bool direct_all_to_all(const shape *s, int number, step *out);
bool two_shot_all_reduce(const shape *s, int number, step *out);
bool two_shot_reduce(const shape *s, int number, step *out);
bool tree_all_reduce(const shape *s, int number, step *out);
bool tree_reduce(const shape *s, int number, step *out);
bool tree_broadcast(const shape *s, int number, step *out);
bool ring_all_gather(const shape *s, int number, step *out);
bool broadcasts_all_gather(const shape *s, int number, step *out);

/* Ranks visit their peers starting from their neighbour, so that they do not all pick the same. */
static inline int rank_after(const shape *s, int distance)
{
    int rank = s->rank + distance;
    return rank < s->size ? rank : rank - s->size;
}

static inline int rank_before(const shape *s, int distance)
{
    return rank_after(s, s->size - distance);
}

static inline span whole(const shape *s, span_buffer buffer)
{
    return (span){buffer, 0, s->call->count};
}

/* Rank r's block of a buffer that holds one for each rank. */
static inline span block_of(const shape *s, span_buffer buffer, int r)
{
    size_t start = call_block_start(s->call, r);
    return (span){buffer, start, call_block_start(s->call, r + 1) - start};
}

/* The input of a rank that gives one block. */
static inline span own_block(const shape *s)
{
    return (span){SPAN_INPUT, 0, block_of(s, SPAN_OUTPUT, s->rank).count};
}

/* The length of the shares that two-shot algorithms cut a vector into: a whole number of cache
 * lines for any type, so that no two ranks write the same line. */
static inline size_t share_length(const shape *s)
{
    enum {
        GRAIN = 64
    };
    size_t even = (s->call->count - 1) / (size_t)s->size + 1;
    return (even + GRAIN - 1) / GRAIN * GRAIN;
}

static inline void receive(step *out, int peer, span where)
{
    out->sources[out->source_count++] = (transfer){peer, where};
}

static inline void send_to(step *out, int peer, span what)
{
    out->sends[out->send_count++] = (transfer){peer, what};
}

static inline void send_to_all(const shape *s, step *out, span what)
{
    for (int distance = 1; distance < s->size; distance++)
        send_to(out, rank_after(s, distance), what);
    out->sends_alike = true;
}

static inline void copy_locally(const shape *s, step *out, span from, span to)
{
    receive(out, s->rank, from);
    out->result = to;
}

/* Reduces `input` with the same span of every other rank. */
static inline void reduce_all(const shape *s, step *out, span input, span result)
{
    for (int r = 0; r < s->size; r++)
        receive(out, r, input);
    out->reduces = true;
    out->result = result;
}

#endif
