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
bool doubling_all_gather(const shape *s, int number, step *out);
bool doubling_all_reduce(const shape *s, int number, step *out);
bool halving_all_reduce(const shape *s, int number, step *out);
bool halving_reduce(const shape *s, int number, step *out);
bool halving_reduce_scatter(const shape *s, int number, step *out);
bool ring_broadcast(const shape *s, int number, step *out);
bool binary_tree_broadcast(const shape *s, int number, step *out);
bool relay_gather(const shape *s, int number, step *out);
bool relay_scatter(const shape *s, int number, step *out);

/* The halves of a binomial tree. Going up, rank 0 ends with the result in `final`. */
int tree_steps_up(const shape *s);
void tree_step_up(const shape *s, int number, span_buffer final, step *out);
void tree_step_down(const shape *s, int root, span_buffer at_root, step *out);

/* The ranks that exchange inputs in halving's first round: 2, or 4 for 16-bit floats and 8 for fp8.
 * The inputs of half as many are no longer than their partial result. */
int first_round_ranks(const call *c);

/* The same in levels of the job's cube, whose last level is always a round of its own. */
int first_round_levels(const algorithm_context *context, const call *c);

/* The length of a slice under SLICE_CHUNKS, or 0 if a slot cannot hold an element of every other
 * block. */
size_t chunk_length(const algorithm_context *context, const call *c);

/* The bytes in a slice of a vector of `bytes`, under SLICE_CHAIN. */
size_t chain_slice(size_t slot, int size, size_t bytes);

/* How many blocks of the call go in a message: a power of two, below the size if that is above 1.
 */
int blocks_a_message(const shape *s);

static inline int floor_log2(int n)
{
    return 31 - __builtin_clz((unsigned)n);
}

static inline int ceil_log2(int n)
{
    return n > 1 ? floor_log2(n - 1) + 1 : 0;
}

static inline int floor_power(int n)
{
    return 1 << floor_log2(n);
}

static inline bool is_power(int n)
{
    return (n & (n - 1)) == 0;
}

static inline int least(int a, int b)
{
    return a < b ? a : b;
}

/* How many levels of the reduction order stay within a host of the mean size. */
static inline int local_levels(const algorithm_context *context)
{
    return context->hosts > 1 ? floor_log2(context->size / context->hosts) : 0;
}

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

/* Rooted copies count ranks from the root. */
static inline int own_position(const shape *s)
{
    return rank_before(s, s->call->root);
}

static inline int rank_at(const shape *s, int position)
{
    return (position + s->call->root) % s->size;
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

/* The blocks of `count` ranks from `first`, wrapping at the size. Returns how many spans they take.
 */
static inline int blocks_of(const shape *s, span_buffer buffer, int first, int count, span runs[2])
{
    int end = least(first + count, s->size);
    size_t start = call_block_start(s->call, first);
    runs[0] = (span){buffer, start, call_block_start(s->call, end) - start};
    runs[1] = (span){buffer, 0, call_block_start(s->call, first + count - end)};
    return first + count > end ? 2 : 1;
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
