/* Cuts the jobs that a kernel should not take whole: streaming ones at cache lines, and those with
 * many sources into subtrees. This part of a vector unit is the same for every instruction set. */
#ifndef ROUNDEL_REDUCE_SPLIT_H
#define ROUNDEL_REDUCE_SPLIT_H

#include "reduce/reduce.h"

enum {
    /* Hardware prefetchers follow about this many streams at once. */
    REDUCE_SOURCES_IN_ONE_PASS = 16,
    /* Below this, the fence costs more than bypassing the cache saves. */
    REDUCE_LEAST_STREAMED_BYTES = 512
};

/* Runs any job of one type and operator, in the default floating-point mode. It ignores the job's
 * `streaming`. With `stream`, the result must start on a cache line, and the caller fences. */
typedef void reduce_kernel(const reduce_job *job, bool stream);

static inline bool reduce_needs_split(const reduce_job *job)
{
    return job->streaming || job->source_count > REDUCE_SOURCES_IN_ONE_PASS;
}

/* Returns whether it streamed. */
bool reduce_split(reduce_kernel *kernel, const reduce_job *job);

#endif
