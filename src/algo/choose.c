/* The registry of algorithms, and the choice among them. */
#include "algo/steps.h"
#include "reduce/reduce.h"

#define DIRECT(function, ...) [ALGORITHM_DIRECT] = {ALGORITHM_DIRECT, function, __VA_ARGS__}
#define TWO_SHOT(function) [ALGORITHM_TWO_SHOT] = {ALGORITHM_TWO_SHOT, function, .splits = true}
#define TREE(function, wide) [ALGORITHM_TREE] = {ALGORITHM_TREE, function, .widens = (wide)}
#define ALL_GATHERS                                                                                \
    DIRECT(direct_all_gather, .splits = false),                                                    \
        [ALGORITHM_RING] = {ALGORITHM_RING, ring_all_gather, .splits = false},                     \
        [ALGORITHM_BROADCASTS] = {ALGORITHM_BROADCASTS, broadcasts_all_gather, .splits = false}

/* A barrier is an all-reduce of nothing. */
static const algorithm registry[RDL_BARRIER + 1][ALGORITHM_CHOICES] = {
    [RDL_ALL_REDUCE] = {DIRECT(direct_all_reduce, .overwrites_input = true),
                        TWO_SHOT(two_shot_all_reduce), TREE(tree_all_reduce, true)},
    [RDL_REDUCE] = {DIRECT(direct_reduce, .splits = false), TWO_SHOT(two_shot_reduce),
                    TREE(tree_reduce, true)},
    [RDL_BROADCAST] = {DIRECT(direct_broadcast, .splits = false), TREE(tree_broadcast, false)},
    [RDL_ALL_GATHER] = {ALL_GATHERS},
    [RDL_ALL_GATHER_V] = {ALL_GATHERS},
    [RDL_REDUCE_SCATTER] = {DIRECT(direct_reduce_scatter, .splits = false)},
    [RDL_GATHER] = {DIRECT(direct_gather, .splits = false)},
    [RDL_SCATTER] = {DIRECT(direct_scatter, .splits = false)},
    [RDL_ALL_TO_ALL] = {DIRECT(direct_all_to_all, .overwrites_input = true)},
    [RDL_ALL_TO_ALL_V] = {DIRECT(direct_all_to_all, .overwrites_input = true)},
    [RDL_BARRIER] = {DIRECT(direct_all_reduce, .splits = false), TREE(tree_all_reduce, true)},
};

enum {
    /* Up to here, one round with every peer beats the 2 log n rounds of a tree. */
    MOST_RANKS_FOR_DIRECT = 32,
    MOST_BYTES_FOR_TREE = 4096,
    /* A second round costs, and saves, in proportion to the ranks: measured from 4 to 16. */
    BYTES_WORTH_A_ROUND = 1536,
    /* With a context switch a round, it must save reading about this much from other ranks. */
    BYTES_WORTH_A_CROWDED_ROUND = 64 * 1024,
    /* Two ranks read as much either way, and two-shot only halves their local work. */
    PAIR_BYTES_WORTH_A_ROUND = 32 * 1024,
};

const algorithm *algorithm_find(rdl_collective kind, algorithm_choice choice)
{
    return kind <= RDL_BARRIER && registry[kind][choice].step ? &registry[kind][choice] : NULL;
}

static algorithm_choice fastest(const algorithm_context *context, const call *c)
{
    size_t bytes = c->count * reduce_types[c->type].size;
    size_t size = (size_t)context->size;
    if (size > MOST_RANKS_FOR_DIRECT && bytes <= MOST_BYTES_FOR_TREE)
        return ALGORITHM_TREE;
    bool split = bytes > BYTES_WORTH_A_ROUND;
    if (size <= 2)
        split = bytes > PAIR_BYTES_WORTH_A_ROUND && c->kind == RDL_ALL_REDUCE;
    else if (context->crowded)
        split = bytes > BYTES_WORTH_A_CROWDED_ROUND / (size - 2);
    return split ? ALGORITHM_TWO_SHOT : ALGORITHM_DIRECT;
}

const algorithm *algorithm_choose(const algorithm_context *context, const call *c)
{
    const algorithm *options = registry[c->kind];
    if (options[context->forced].step)
        return &options[context->forced];
    algorithm_choice choice = fastest(context, c);
    return &options[options[choice].step ? choice : ALGORITHM_DIRECT];
}

size_t algorithm_longest_span(const algorithm *a, const shape *s)
{
    const call *c = s->call;
    if (!c->recv_offsets)
        return a->splits ? share_length(s) : c->count;
    size_t longest = 0;
    for (int r = 0; r < s->size; r++) {
        size_t count =
            c->recv_counts ? algorithm_pair_span(c, r) : block_of(s, SPAN_OUTPUT, r).count;
        longest = count > longest ? count : longest;
    }
    return longest;
}
