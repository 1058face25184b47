#include "reduce/split.h"

#include "base/wait.h"
#include "reduce/units.h"

enum {
    TILE_BYTES = 2048,
    LEAF_SOURCES = 8, /* every kernel that unrolls does so for this many */
    TILE_COUNT = 8    /* one for each level from a leaf to the root */
};

_Static_assert(LEAF_SOURCES << (TILE_COUNT - 1) >= REDUCE_MAX_SOURCES, "too few tiles");

/* A subtree's partial result, small enough that all of them stay in the first-level cache. */
typedef struct tile {
    _Alignas(CACHE_LINE) char bytes[TILE_BYTES];
} tile;

static size_t element_size(const reduce_job *job, bool partial)
{
    return partial ? reduce_types[job->type].partial_size : reduce_types[job->type].size;
}

/* The job for `count` elements from `first` on. Its sources still start at element 0. */
static reduce_job slice_of(const reduce_job *job, size_t first, size_t count)
{
    size_t offset = first * element_size(job, job->partial);
    reduce_job slice = *job;
    slice.count = count;
    slice.result = (char *)job->result + offset;
    slice.copy = job->copy ? (char *)job->copy + offset : NULL;
    return slice;
}

static void run_one_pass(reduce_kernel *kernel, reduce_job slice, size_t first, bool stream)
{
    reduce_source moved[REDUCE_SOURCES_IN_ONE_PASS];
    for (int i = 0; i < slice.source_count; i++) {
        moved[i] = slice.sources[i];
        moved[i].data =
            (const char *)moved[i].data + first * element_size(&slice, moved[i].partial);
    }
    slice.sources = moved;
    kernel(&slice, stream);
}

/* Each side of the split goes to a tile, and may use that tile and the later ones on its way.
 * The slice's own result is written last, so it may be one of the sources. */
static void run_subtrees(reduce_kernel *kernel, reduce_job slice, size_t first, bool stream,
                         tile *tiles)
{
    if (slice.source_count <= LEAF_SOURCES) {
        run_one_pass(kernel, slice, first, stream);
        return;
    }
    int left = reduce_left_count(slice.source_count);
    reduce_job side = slice;
    side.partial = true;
    side.copy = NULL;
    reduce_source sides[2];
    for (int i = 0; i < 2; i++) {
        side.sources = slice.sources + (i == 0 ? 0 : left);
        side.source_count = i == 0 ? left : slice.source_count - left;
        side.result = tiles[i].bytes;
        run_subtrees(kernel, side, first, false, tiles + i);
        sides[i] = (reduce_source){.data = side.result, .partial = true};
    }
    slice.sources = sides;
    slice.source_count = 2;
    kernel(&slice, stream);
}

/* Not inlined, so that other jobs do not pay for the tiles' stack. */
static __attribute__((noinline)) void run_tiled(reduce_kernel *kernel, const reduce_job *job,
                                                size_t first, size_t end, bool stream)
{
    tile tiles[TILE_COUNT];
    size_t step = TILE_BYTES / element_size(job, true);
    for (; first < end; first += step) {
        size_t count = end - first < step ? end - first : step;
        run_subtrees(kernel, slice_of(job, first, count), first, stream, tiles);
    }
}

static void run_range(reduce_kernel *kernel, const reduce_job *job, size_t first, size_t end,
                      bool stream)
{
    if (first == end)
        return;
    if (job->source_count > REDUCE_SOURCES_IN_ONE_PASS)
        run_tiled(kernel, job, first, end, stream);
    else
        run_one_pass(kernel, slice_of(job, first, end - first), first, stream);
}

bool reduce_split(reduce_kernel *kernel, const reduce_job *job)
{
    size_t size = element_size(job, job->partial);
    size_t bytes = job->count * size;
    if (bytes <= CACHE_LINE) { /* no stream to prefetch, however many sources */
        kernel(job, false);
        return false;
    }

    /* Only whole cache lines are streamed, which takes an element that starts on one. */
    size_t head = -(uintptr_t)job->result % CACHE_LINE;
    if (!job->streaming || bytes < REDUCE_LEAST_STREAMED_BYTES || head % size != 0) {
        run_range(kernel, job, 0, job->count, false);
        return false;
    }
    size_t first = head / size;
    size_t end = (bytes - (bytes - head) % CACHE_LINE) / size;
    run_range(kernel, job, 0, first, false);
    run_range(kernel, job, first, end, true);
    run_range(kernel, job, end, job->count, false);
    return true;
}
