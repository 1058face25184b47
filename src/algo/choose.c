/* The registry of algorithms, and the choice among them. */
#include "algo/cost.h"
#include "algo/steps.h"
#include "reduce/reduce.h"

#define ENTRY(name, ...) [ALGORITHM_##name] = {.choice = ALGORITHM_##name, .step = __VA_ARGS__}
#define TWO_SHOT(function) ENTRY(TWO_SHOT, function, .slicing = SLICE_SHARES)
#define HALVING(function)                                                                          \
    ENTRY(HALVING, function, .slicing = SLICE_CHUNKS, .widens = true, .rereads = true)
#define ALL_GATHERS                                                                                \
    ENTRY(DIRECT, direct_all_gather), ENTRY(RING, ring_all_gather),                                \
        ENTRY(BROADCASTS, broadcasts_all_gather),                                                  \
        ENTRY(DOUBLING, doubling_all_gather, .rereads = true)
#define WHOLE_ALL_REDUCES                                                                          \
    ENTRY(DIRECT, direct_all_reduce, .overwrites_input = true),                                    \
        ENTRY(TREE, tree_all_reduce, .widens = true),                                              \
        ENTRY(DOUBLING, doubling_all_reduce, .widens = true, .overwrites_input = true)

/* A barrier is an all-reduce of nothing. */
static const algorithm registry[RDL_BARRIER + 1][ALGORITHM_CHOICES] = {
    [RDL_ALL_REDUCE] = {WHOLE_ALL_REDUCES, TWO_SHOT(two_shot_all_reduce),
                        HALVING(halving_all_reduce)},
    [RDL_REDUCE] = {ENTRY(DIRECT, direct_reduce), TWO_SHOT(two_shot_reduce),
                    ENTRY(TREE, tree_reduce, .widens = true), HALVING(halving_reduce)},
    [RDL_BROADCAST] = {ENTRY(DIRECT, direct_broadcast), ENTRY(TREE, tree_broadcast),
                       ENTRY(RING, ring_broadcast, .slicing = SLICE_CHAIN),
                       ENTRY(BINARY_TREE, binary_tree_broadcast)},
    [RDL_ALL_GATHER] = {ALL_GATHERS},
    [RDL_ALL_GATHER_V] = {ALL_GATHERS},
    [RDL_REDUCE_SCATTER] = {ENTRY(DIRECT, direct_reduce_scatter), HALVING(halving_reduce_scatter)},
    [RDL_GATHER] = {ENTRY(DIRECT, direct_gather), ENTRY(RELAY, relay_gather, .rereads = true)},
    [RDL_SCATTER] = {ENTRY(DIRECT, direct_scatter), ENTRY(RELAY, relay_scatter, .rereads = true)},
    [RDL_ALL_TO_ALL] = {ENTRY(DIRECT, direct_all_to_all, .overwrites_input = true)},
    [RDL_ALL_TO_ALL_V] = {ENTRY(DIRECT, direct_all_to_all, .overwrites_input = true)},
    [RDL_BARRIER] = {WHOLE_ALL_REDUCES},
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

static algorithm_choice fastest_on_one_host(const algorithm_context *context, const call *c)
{
    size_t bytes = call_bytes(c, c->count);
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

/* A cube needs two corners. A reduction without partial results has every rank as a source. */
static bool can_run(const algorithm *a, const algorithm_context *context, const call *c)
{
    if (a->choice == ALGORITHM_DOUBLING || a->choice == ALGORITHM_HALVING)
        return context->size > 1 && (a->slicing != SLICE_CHUNKS || chunk_length(context, c) > 0);
    if (context->size > REDUCE_MAX_SOURCES && call_kinds[c->kind].reduces && !a->widens)
        return false;
    return a->step != NULL;
}

const algorithm *algorithm_choose(const algorithm_context *context, const call *c)
{
    const algorithm *options = registry[c->kind];
    if (can_run(&options[context->forced], context, c))
        return &options[context->forced];
    algorithm_choice choice =
        context->hosts > 1 ? cost_cheapest(context, c) : fastest_on_one_host(context, c);
    return &options[can_run(&options[choice], context, c) ? choice : ALGORITHM_DIRECT];
}
