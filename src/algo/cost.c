#include "algo/cost.h"

#include "algo/steps.h"
#include "reduce/reduce.h"

enum {
    /* Up to here every rank is a power of two away, so direct messages need no more connections. */
    MOST_RANKS_FOR_DIRECT = 4
};

/* Larger values count as these, so that nothing below overflows. So many bytes outweigh so much
 * latency among the most ranks. */
static const int64_t most_bytes = INT64_C(1) << 45;
static const int64_t most_latency = INT64_C(1000000000);

/* A call and its job. Times are in nanoseconds. */
typedef struct load {
    int64_t bytes; /* of the vector, with all its blocks */
    int64_t wide;  /* the same as a partial result */
    int64_t slot;
    int64_t hop; /* an empty message between hosts */
    int ranks;
    int hosts;
    int group; /* the ranks in halving's first round */
    int near;  /* levels of a tree within a host, and between hosts */
    int far;
    int haunted; /* far levels that take two turns, because ghosts work in them */
} load;

static load load_of(const algorithm_context *context, const call *c)
{
    const reduce_type_info *type = &reduce_types[c->type];
    int64_t count = c->count < (size_t)most_bytes ? (int64_t)c->count : most_bytes;
    count *= c->kind == RDL_ALL_GATHER ? context->size : 1;
    count = count < most_bytes / type->size ? count : most_bytes / type->size;
    int64_t latency = context->latency < most_latency ? context->latency : most_latency;
    int near = local_levels(context);
    int far = ceil_log2(context->size) - near;
    int whole_levels = __builtin_ctz((unsigned)context->size) - near;
    return (load){
        .bytes = count * type->size,
        .wide = count * type->partial_size,
        .slot = (int64_t)context->slot,
        .hop = latency + 2 * COST_MESSAGE_NS,
        .ranks = context->size,
        .hosts = context->hosts,
        .group = first_round_ranks(c),
        .near = near,
        .far = far,
        .haunted = whole_levels >= far ? 0 : far - 1 - (whole_levels > 0 ? whole_levels : 0),
    };
}

static int64_t pieces(int64_t bytes, int64_t each)
{
    return bytes > each ? (bytes + each - 1) / each : 1;
}

/* One pass through so many levels, with a message of `bytes` at each. */
static int64_t levels(const load *l, int near, int far, int64_t bytes)
{
    return near * (COST_SHARED_LATENCY_NS + 2 * cost_memory(bytes)) +
           far * (l->hop + cost_network(bytes) + cost_memory(bytes));
}

/* The share of `bytes` that halving moves in so many levels. */
static int64_t halved(int64_t bytes, int level_count)
{
    return bytes - (bytes >> level_count);
}

/* Halving a small vector, and the way back: in a reduce, the root's many messages stand for its
 * hops. A host's ranks each send their part, through one card. */
static int64_t halving(const load *l)
{
    int local = least(1 << l->near, l->group);
    int64_t both_ways = (l->bytes * (l->group - local) + l->wide) * local / l->group + l->bytes;
    int64_t crossing = halved(both_ways, l->far) + (l->haunted ? both_ways / 2 : 0);
    return levels(l, 2 * l->near, 2 * l->far + l->haunted, 0) + cost_network(crossing) +
           2 * cost_memory(halved(both_ways, l->near)) + cost_memory(crossing >> l->near);
}

/* Every rank is a host here. A reduce costs its root what an all-reduce costs every rank. */
static algorithm_choice for_reduction_among_few(const load *l)
{
    int64_t others = l->bytes * (l->ranks - 1);
    int64_t direct = l->hop + cost_network(others) + cost_memory(l->bytes * l->ranks);
    int64_t two_shot = 2 * (l->hop + cost_network(others / l->ranks)) + cost_memory(l->bytes);
    return l->bytes <= l->slot && direct <= two_shot ? ALGORITHM_DIRECT : ALGORITHM_TWO_SHOT;
}

/* Ranks that would all meet in halving's first round need no partial results. */
static algorithm_choice for_large_reduction(const load *l)
{
    return l->ranks <= l->group ? ALGORITHM_TWO_SHOT : ALGORITHM_HALVING;
}

static algorithm_choice for_all_reduce(const load *l)
{
    int64_t doubling = levels(l, 2 * l->near, l->far + l->haunted, l->wide);
    return l->wide <= l->slot && doubling <= halving(l) ? ALGORITHM_DOUBLING
                                                        : for_large_reduction(l);
}

/* On average, the result then goes half way down the tree to the root. */
static algorithm_choice for_reduce(const load *l)
{
    int64_t tree = levels(l, l->near, l->far, l->wide) + levels(l, 0, l->far, l->bytes) / 2;
    return l->wide <= l->slot && tree <= halving(l) ? ALGORITHM_TREE : for_large_reduction(l);
}

/* A pipeline takes the first slice's whole way, and then its busiest host's time for the rest. */
static algorithm_choice for_broadcast(const load *l)
{
    if (l->bytes <= l->slot)
        return ALGORITHM_TREE;
    int64_t slice = (int64_t)chain_slice((size_t)l->slot, l->ranks, (size_t)l->bytes);
    int64_t ring =
        levels(l, l->ranks - l->hosts, l->hosts - 1, slice) + cost_network(l->bytes - slice);
    int64_t tree = levels(l, l->near, l->far, 2 * l->slot) + 2 * cost_network(l->bytes - l->slot);
    return ring <= tree ? ALGORITHM_RING : ALGORITHM_BINARY_TREE;
}

/* A ring brings each block to a host once, and doubling brings it to each of the host's ranks. */
static algorithm_choice for_all_gather(const load *l)
{
    if (l->bytes <= l->slot)
        return ALGORITHM_DOUBLING;
    if (2 * (l->bytes / l->ranks) > l->slot)
        return ALGORITHM_RING;
    int64_t ring = levels(l, l->ranks - l->hosts, l->hosts, 0) + cost_network(l->bytes);
    int64_t doubling = (l->far + pieces(l->bytes, l->slot)) * l->hop +
                       cost_network(l->bytes) * (l->ranks / l->hosts);
    return ring <= doubling ? ALGORITHM_RING : ALGORITHM_DOUBLING;
}

algorithm_choice cost_cheapest(const algorithm_context *context, const call *c)
{
    load l = load_of(context, c);
    bool few = l.ranks == l.hosts && l.ranks <= MOST_RANKS_FOR_DIRECT;
    switch (c->kind) {
    case RDL_ALL_REDUCE:
        return few ? for_reduction_among_few(&l) : for_all_reduce(&l);
    case RDL_REDUCE:
        return l.ranks == 2 ? ALGORITHM_DIRECT : few ? for_reduction_among_few(&l) : for_reduce(&l);
    case RDL_BROADCAST:
        return l.ranks == 2 ? ALGORITHM_DIRECT : for_broadcast(&l);
    case RDL_ALL_GATHER:
    case RDL_ALL_GATHER_V:
        return l.ranks == 2 || (few && l.bytes <= l.slot) ? ALGORITHM_DIRECT : for_all_gather(&l);
    case RDL_REDUCE_SCATTER:
        return few || l.ranks <= l.group ? ALGORITHM_DIRECT : ALGORITHM_HALVING;
    case RDL_GATHER:
    case RDL_SCATTER:
        return few ? ALGORITHM_DIRECT : ALGORITHM_RELAY;
    case RDL_BARRIER:
        return few ? ALGORITHM_DIRECT : ALGORITHM_DOUBLING;
    default:
        return ALGORITHM_DIRECT;
    }
}
