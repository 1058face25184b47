/* These are written from the promises, and share no arithmetic with the algorithms. */
#include "bounds.h"

#include <stdlib.h>

#include "reduce/reduce.h"

enum {
    WIDEST_GROUP = 8,
    LEAST_PART_BITS = 3,
    LONG_BYTES_A_RANK = 128 * 1024,
    LONG_BYTES_A_NS = 5 /* of latency */
};

int bounds_levels(int size)
{
    return size > 1 ? 32 - __builtin_clz((unsigned)size - 1) : 0;
}

static bool has_one_bit_at_most(int n)
{
    return (n & (n - 1)) == 0;
}

/* A ghost and its player differ in the top bit alone. */
static int below_the_top(int size)
{
    return (1 << bounds_levels(size)) / 2 - 1;
}

bool bounds_are_neighbours(int size, int a, int b)
{
    int difference = (a ^ b) & below_the_top(size);
    return has_one_bit_at_most(abs(a - b)) || has_one_bit_at_most(size - abs(a - b)) ||
           has_one_bit_at_most(difference) || difference < WIDEST_GROUP;
}

/* The bits in which they differ repeat, with a period of log log n. */
bool bounds_may_deliver(int size, int a, int b)
{
    int period = bounds_levels(bounds_levels(size));
    period = period > LEAST_PART_BITS ? period : LEAST_PART_BITS;
    int repeating = below_the_top(size) >> period;
    return bounds_are_neighbours(size, a, b) || (((a ^ b) ^ (a ^ b) >> period) & repeating) == 0;
}

size_t bounds_long_call(const algorithm_context *job, rdl_collective kind)
{
    size_t a_rank = LONG_BYTES_A_RANK + LONG_BYTES_A_NS * (size_t)job->latency;
    return kind == RDL_BROADCAST ? (size_t)job->size * a_rank + 2 * job->slot
                                 : (size_t)job->size * job->slot;
}

const char *bounds_check_routes(const verdict *v)
{
    if (v->to_strangers > 0)
        return "a rank may need more connections than the bound";
    return v->left_host_early > 0 ? "a host's subtree is not reduced first" : NULL;
}

const char *bounds_check_small(const problem *p, const verdict *v)
{
    int levels = bounds_levels(p->context.size);
    if (v->rounds > 3 * levels)
        return "more than 3 log n rounds";
    return v->most_steps > 7 * levels ? "more than 7 log n steps" : NULL;
}

static size_t vector_bytes(const problem *p, const verdict *v)
{
    return v->elements * reduce_types[p->type].size;
}

/* No algorithm's busiest rank sends fewer bytes. In a gather, that is what the root must get. */
static size_t optimum(const problem *p, const verdict *v)
{
    size_t size = (size_t)p->context.size;
    if (p->kind == RDL_BROADCAST || p->kind == RDL_REDUCE)
        return vector_bytes(p, v);
    return (p->kind == RDL_ALL_REDUCE ? 2 : 1) * vector_bytes(p, v) * (size - 1) / size;
}

const char *bounds_check_large(const problem *p, const verdict *v)
{
    return v->most_sent > 2 * optimum(p, v) ? "more than twice the optimal bytes" : NULL;
}

/* What float32 adds to a narrow float's traffic. A rank sends one element in `group` as a partial
 * result, less those whose result it makes itself; in a reduce, most ranks make none. */
static size_t widening(const problem *p, const verdict *v)
{
    const reduce_type_info *type = &reduce_types[p->type];
    size_t group = 2U * type->partial_size / type->size;
    size_t size = (size_t)p->context.size;
    if (!call_kinds[p->kind].reduces || size <= group)
        return 0;
    size_t partials = v->elements / group - (p->kind == RDL_REDUCE ? 0 : v->elements / size);
    return partials * (size_t)(type->partial_size - type->size);
}

const char *bounds_check_optimal(const problem *p, const verdict *v)
{
    size_t most = p->kind == RDL_ALL_GATHER_V ? vector_bytes(p, v) : optimum(p, v) + widening(p, v);
    return v->most_sent > most ? "more than the optimal bytes" : NULL;
}
