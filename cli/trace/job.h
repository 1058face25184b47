/* The records of a job, merged: its communicators, their ranks, and what each rank waits for. */
#ifndef ROUNDEL_CLI_TRACE_JOB_H
#define ROUNDEL_CLI_TRACE_JOB_H

#include "join/snapshot.h"

/* A call that has not ended. */
typedef struct wait {
    const struct rank_record *who;
    const snapshot_call *in;
    call call;
    struct wait *next; /* of the same player */
} wait;

/* Whoever makes a rank's calls: its process or, if that has several ranks of one communicator, its
 * thread. A player that waits in one communicator is missing from the others. */
typedef struct player {
    wait *waits;
    const struct rank_record *latest; /* where it began a call last, or NULL */
} player;

typedef struct rank_record {
    snapshot seen;
    const struct comm_record *comm;
    player *player;
    const wait *collective; /* the one that it waits in, or NULL */
} rank_record;

typedef struct comm_record {
    int number; /* from 1, in the order of their making */
    int size;
    rank_record *ranks; /* those that there is a record of, in order */
    int rank_count;
    const snapshot_head *failed; /* of a rank that knows of a failure, or NULL */
} comm_record;

/* It starts as zeros, and points into the archives that were added. */
typedef struct job {
    rank_record *ranks;
    size_t rank_count;
    comm_record *comms;
    size_t comm_count;
    player *players;
    size_t player_count;
} job;

#define FOR_EACH_MEMBER(r, comm)                                                                   \
    for (const rank_record *r = (comm)->ranks; r < (comm)->ranks + (comm)->rank_count; r++)

/* Adds all of the archive's ranks, or after an error none. */
rdl_status job_add(job *j, archive *from);

/* After the last job_add(), of which one must have succeeded. */
void job_merge(job *j);
void job_free(job *j);

/* These give NULL if there is no record of it. */
const rank_record *comm_rank(const comm_record *comm, int rank);
const snapshot_call *rank_call(const rank_record *r, uint64_t number);
const snapshot_call *rank_latest(const rank_record *r);

/* Of a message: how many collectives came before it, and its number among those of its pair. */
uint64_t message_follows(const rank_record *r, const snapshot_call *message);
uint32_t message_ordinal(const snapshot_call *message);

/* Whether `other`, of the same communicator, has yet to make the call that the wait needs. */
bool wait_is_for(const wait *w, const rank_record *other);

/* The first from `w` on that still holds its player up, or NULL. A call that failed stays open, but
 * its player may have gone on to other communicators. */
const wait *wait_in_force(const wait *w);

/* Of a call, until it ended or its record was taken. */
int64_t call_duration(const rank_record *r, const snapshot_call *c);

#endif
