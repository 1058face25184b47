/* Cuts a call into slices whose messages fit in a slot. */
#include "algo/steps.h"
#include "reduce/reduce.h"

enum {
    SHORT_CHAIN = 4, /* ranks, for which more messages cost more than they save */
    CHAIN_SLICES_A_RANK = 4,
    LEAST_CHAIN_SLICE = 64 * 1024 /* a message's own cost is small beside so many bytes */
};

static size_t longest_span(const algorithm *a, const shape *s)
{
    const call *c = s->call;
    if (!c->recv_offsets)
        return a->slicing == SLICE_SHARES ? share_length(s) : c->count;
    size_t longest = 0;
    for (int r = 0; r < s->size; r++) {
        size_t count =
            c->recv_counts ? algorithm_pair_span(c, r) : block_of(s, SPAN_OUTPUT, r).count;
        longest = count > longest ? count : longest;
    }
    return longest;
}

int first_round_ranks(const call *c)
{
    const reduce_type_info *type = &reduce_types[c->type];
    return 2 * type->partial_size >> __builtin_ctz(type->size);
}

int first_round_levels(const algorithm_context *context, const call *c)
{
    int below_the_last = context->size > 2 ? ceil_log2(context->size) - 1 : 1;
    return least(floor_log2(first_round_ranks(c)), below_the_last);
}

/* What the first round leaves a rank of the chunk, or of the blocks, is a slot when it is wide. */
size_t chunk_length(const algorithm_context *context, const call *c)
{
    size_t message = context->slot / reduce_types[c->type].partial_size
                     << (first_round_levels(context, c) - 1);
    return c->kind == RDL_REDUCE_SCATTER ? message / (size_t)((context->size + 1) / 2)
                                         : 2 * message;
}

/* The last rank of a chain waits for one slice to pass all the others. */
size_t chain_slice(size_t slot, int size, size_t bytes)
{
    size_t slice = size > SHORT_CHAIN ? LEAST_CHAIN_SLICE : slot;
    while (slice < slot && 2 * slice <= bytes / CHAIN_SLICES_A_RANK / (size_t)size)
        slice *= 2;
    return slice < slot ? slice : slot;
}

int blocks_a_message(const shape *s)
{
    int most = s->size > 1 ? floor_power(s->size - 1) : 1;
    if (call_block_start(s->call, s->size) <= s->slice || s->longest * (size_t)most <= s->slice)
        return most;
    return s->longest < s->slice ? floor_power((int)(s->slice / s->longest)) : 1;
}

void algorithm_begin(const algorithm *a, shape *s)
{
    const reduce_type_info *type = &reduce_types[s->call->type];
    s->first = 0;
    s->longest = longest_span(a, s);
    s->chunked = a->slicing == SLICE_CHUNKS;
    if (s->chunked)
        s->slice = chunk_length(s->context, s->call);
    else if (a->slicing == SLICE_CHAIN)
        s->slice = chain_slice(s->context->slot, s->size, s->longest * type->size) / type->size;
    else
        s->slice = s->context->slot >> __builtin_ctz(a->widens ? type->partial_size : type->size);
}
