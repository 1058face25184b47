/* The loops that kernels are made of. Each keeps a block in registers from its loads to its stores.
 * Here `op` is RDL_SUM for averages and pre-multiplied sums too.
 *
 * There are three grades of kernel, since code for every case would take minutes to compile:
 *
 *     general_kernel   any job at all, with a loop over its sources
 *     wide_kernel      types that need no widening: whole blocks of up to 8 sources are unrolled
 *     hot_kernel       the sums that training spends its time in: up to 16, the last block too
 */
#ifndef ROUNDEL_REDUCE_VECTOR_LOOPS_H
#define ROUNDEL_REDUCE_VECTOR_LOOPS_H

#include "reduce/vector_block.h"

enum {
    PREFETCH_BYTES = 4096
};

/* ---- Unrolled trees ------------------------------------------------------------------------- */

/* Defines the tree over up to 2 * `half` sources from the one over up to `half`. Its branches go
 * the same way for every block of a job, and fold away where `count` is a constant. */
#define DEFINE_TREE(name, subtree, half)                                                           \
    SPECIALISED block name(rdl_type type, rdl_op op, const reduce_source *sources, int count,      \
                           span s)                                                                 \
    {                                                                                              \
        block left = subtree(type, op, sources, count, s);                                         \
        if (count <= (half))                                                                       \
            return left;                                                                           \
        return block_combine(type, op, left,                                                       \
                             subtree(type, op, sources + (half), count - (half), s));              \
    }

/* Defines name_2() to name_16(), whose leaves are `load(type, data, span)`. */
#define DEFINE_TREES(name, load)                                                                   \
    SPECIALISED block name##_2(rdl_type type, rdl_op op, const reduce_source *sources, int count,  \
                               span s)                                                             \
    {                                                                                              \
        block left = load(type, sources[0].data, s);                                               \
        return count <= 1 ? left : block_combine(type, op, left, load(type, sources[1].data, s));  \
    }                                                                                              \
    DEFINE_TREE(name##_4, name##_2, 2)                                                             \
    DEFINE_TREE(name##_8, name##_4, 4)                                                             \
    DEFINE_TREE(name##_16, name##_8, 8)

DEFINE_TREES(whole_tree, load_whole)
DEFINE_TREES(span_tree, load_span)

/* ---- Any number and kind of sources --------------------------------------------------------- */

SPECIALISED block load_source(rdl_type type, rdl_op op, const reduce_job *job,
                              const reduce_source *source, span s)
{
    if (type_is_narrow(type) && __builtin_expect(source->partial, 0))
        return block_load(RDL_FLOAT32, source->data, s);
    block input = load_span(type, source->data, s);
    if (op != RDL_SUM || __builtin_expect(job->op != REDUCE_PREMUL_SUM, 1) || source->partial)
        return input;
    vector scalar = vector_splat_element(type, source->scalar);
    return block_combine(type, RDL_PRODUCT, input, (block){scalar, scalar});
}

/* Takes the sources in pairs. Finished subtrees wait on a stack and merge as the carries of a
 * binary counter do. The last pair merges with all that is left, which is the one order. */
SPECIALISED block general_tree(rdl_type type, rdl_op op, const reduce_job *job, span s)
{
    _Static_assert(REDUCE_MAX_SOURCES <= 2 << 9, "one subtree waits for each bit of `pair`");
    block waiting[9];
    int depth = 0;
    for (int pair = 0;; pair++) {
        const reduce_source *sources = job->sources + 2 * pair;
        int remaining = job->source_count - 2 * pair;
        block total = load_source(type, op, job, sources, s);
        if (remaining > 1)
            total = block_combine(type, op, total, load_source(type, op, job, sources + 1, s));
        for (int carries = pair; depth > 0 && (carries & 1 || remaining <= 2); carries >>= 1)
            total = block_combine(type, op, waiting[--depth], total);
        if (remaining <= 2)
            return total;
        waiting[depth++] = total;
    }
}

SPECIALISED void general_loop(rdl_type type, rdl_op op, const reduce_job *job, output out,
                              size_t at, size_t end)
{
    for (; at < end; at += BLOCK_BYTES) {
        span s = span_at(at, end);
        store_span(type, out, s, block_average(type, op, out, general_tree(type, op, job, s)));
    }
}

/* ---- Kernels -------------------------------------------------------------------------------- */

SPECIALISED void general_kernel(rdl_type type, rdl_op op, const reduce_job *job, bool stream)
{
    general_loop(type, op, job, output_of(job, stream), 0, job->count * lane_bytes(type));
}

SPECIALISED void wide_kernel(rdl_type type, rdl_op op, const reduce_job *job, bool stream)
{
    /* The bitwise operators have one kernel for all sizes of element. */
    size_t end = job->count * (op >= RDL_AND ? reduce_types[job->type].size : lane_bytes(type));
    output out = output_of(job, stream);
    const reduce_source *sources = job->sources;
    int count = job->source_count;
    size_t at = 0;
    if (count <= 8 && job->op != REDUCE_PREMUL_SUM) {
        for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
            block total = whole_tree_8(type, op, sources, count, span_whole(at));
            output_block(out, at, block_average(type, op, out, total));
        }
    }
    general_loop(type, op, job, out, at, end);
}

/* Whether the unrolled trees can take the sources as they are. */
SPECIALISED bool has_plain_sources(rdl_type type, const reduce_job *job)
{
    if (job->source_count > 16 || job->op == REDUCE_PREMUL_SUM)
        return false;
    bool any_partial = false;
    for (int i = 0; type_is_narrow(type) && i < job->source_count; i++)
        any_partial |= job->sources[i].partial;
    return !any_partial;
}

/* A narrow type takes so many instructions a cache line that, left alone, a core asks for too few
 * lines at once to hide a distant core's delay. Lines past the end may be another's to write. */
SPECIALISED void prefetch_pair(rdl_type type, const reduce_source pair[2], size_t at, size_t end)
{
    if (!type_is_narrow(type) || narrowed(type, end - at) <= PREFETCH_BYTES)
        return;
    for (int i = 0; i < 2; i++)
        __builtin_prefetch((const char *)pair[i].data + narrowed(type, at) + PREFETCH_BYTES);
}

/* Returns where the whole blocks end. Two sources have so little work in a block that the tree's
 * branches would show, so they get a loop of their own. */
SPECIALISED size_t sum_whole_blocks(rdl_type type, const reduce_source *sources, int count,
                                    output out, size_t end)
{
    size_t at = 0;
    if (count == 2) {
        reduce_source pair[2] = {{.data = sources[0].data}, {.data = sources[1].data}};
        for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
            prefetch_pair(type, pair, at, end);
            block total = whole_tree_2(type, RDL_SUM, pair, 2, span_whole(at));
            store_whole(type, out, at, block_average(type, RDL_SUM, out, total));
        }
    }
    for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
        block total = whole_tree_16(type, RDL_SUM, sources, count, span_whole(at));
        store_whole(type, out, at, block_average(type, RDL_SUM, out, total));
    }
    return at;
}

SPECIALISED void hot_kernel(rdl_type type, rdl_op op, const reduce_job *job, bool stream)
{
    if (__builtin_expect(!has_plain_sources(type, job), 0)) {
        general_kernel(type, op, job, stream);
        return;
    }
    size_t end = job->count * lane_bytes(type);
    output out = output_of(job, stream);
    const reduce_source *sources = job->sources;
    int count = job->source_count;
    size_t at = 0;
    if (end >= BLOCK_BYTES && !(type_is_narrow(type) && out.partial))
        at = sum_whole_blocks(type, sources, count, out, end);
    for (; at < end; at += BLOCK_BYTES) {
        span s = span_at(at, end);
        block total = span_tree_16(type, op, sources, count, s);
        store_span(type, out, s, block_average(type, op, out, total));
    }
}

#endif
