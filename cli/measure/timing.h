/* Times one shape of call, for Roundel alone or beside others that are treated just the same.
 *
 * Contenders take turns at short batches on the same buffers, so that a machine whose speed drifts
 * slows both. A span runs from a common start until the last rank is done, and includes one clock
 * reading. The result is the median over batches of the mean time a call. A batch is either
 *
 *   - single calls (the host, and fresh buffers), each with its own span, new inputs and check; or
 *   - queued calls (devices) in one span that ends with a synchronize, with new inputs before it
 *     and a check after it. */
#ifndef ROUNDEL_CLI_TIMING_H
#define ROUNDEL_CLI_TIMING_H

#include "measure/workload.h"

typedef struct timing {
    double call_ns;
    double renewal_ns; /* freeing and allocating fresh buffers, which is no part of `call_ns` */
    int64_t calls;
} timing;

/* Every member of the team calls this, and all get the same results. */
void timing_measure(bench *part, const shape *call, const contender *contenders, int count,
                    timing *results);

/* A span with no call in it, which is never subtracted from a result. Every member calls this. */
double timing_empty_span_ns(bench *part);

#endif
