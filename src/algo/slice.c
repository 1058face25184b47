/* Cuts a call into slices whose messages fit in a slot. */
#include "algo/steps.h"
#include "reduce/reduce.h"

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

/* The longest message is the first: half of the chunk, or of the blocks. */
size_t chunk_length(const algorithm_context *context, const call *c)
{
    size_t message = context->slot / reduce_types[c->type].partial_size;
    return c->kind == RDL_REDUCE_SCATTER ? message / (size_t)((context->size + 1) / 2)
                                         : 2 * message;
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
    else
        s->slice = s->context->slot >> __builtin_ctz(a->widens ? type->partial_size : type->size);
}
