/* A cpu device that acts more like a GPU: it captures graphs, and can call all memory pageable. A
 * process has one, for one thread. */
#ifndef ROUNDEL_TESTS_RECORDER_H
#define ROUNDEL_TESTS_RECORDER_H

#include "harness.h"

typedef struct recording recording;

/* Makes `me->comm` on it. */
void recorder_join(rank *me, const char *settings, bool pageable);

/* In between, what is enqueued on any stream is recorded instead. */
void recorder_begin(void);
recording *recorder_end(void);

void recording_replay(const recording *r, rdl_stream stream);
void recording_destroy(recording *r);

#endif
