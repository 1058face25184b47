/* One rank's part in one call: the arguments that any library needs, and the check of its result.
 */
#ifndef ROUNDEL_CLI_WORKLOAD_H
#define ROUNDEL_CLI_WORKLOAD_H

#include "measure/buffers.h"

typedef struct workload {
    shape call;
    const player *owner;
    void *send, *recv; /* set by workload_prepare() */
    size_t *counts;    /* of each rank's block */
    size_t *offsets;   /* likewise, followed by the total */

    buffers *space;
    layout extents;
    pattern values;
    piece *pieces;
    int piece_count;
    size_t shift; /* how far the pattern has moved on, which makes each call's inputs new */
} workload;

/* A library under test, or a floor. */
typedef struct contender {
    const char *name;
    void (*call)(const workload *work, void *state);
    void *state;
    /* Around the calls of all ranks, when one thread drives them. */
    void (*group_start)(void);
    void (*group_end)(void);
    /* Optional. Runs before the first call of each workload, outside any timed span. */
    void (*adapt)(const workload *work, void *state);
    /* Optional. Moves on what a finished call may still owe its peers. */
    void (*progress)(void);
    /* Its broadcast has one buffer. Roundel then gets one too, so that both do the same work. */
    bool broadcasts_in_place;
    /* It only bounds a call's cost: it has no result to check, and nothing runs between calls. */
    bool is_bound;
} contender;

extern const contender roundel_contender;

workload workload_create(const shape *call, buffers *space);
void workload_destroy(workload *work);

/* Poisons the output and writes new inputs. */
void workload_prepare(workload *work);

/* Ends the program unless the output is exactly right. */
void workload_check(const workload *work, const contender *author);

/* The ranks on either side of this one, for SENDRECV. */
int workload_next_rank(const workload *work);
int workload_previous_rank(const workload *work);

#endif
