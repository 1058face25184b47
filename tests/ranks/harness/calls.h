/* Any operation as a value, for tests that treat all of them alike. */
#ifndef ROUNDEL_TESTS_CALLS_H
#define ROUNDEL_TESTS_CALLS_H

#include "harness.h"

/* The counts and offsets of the v forms. All-gather-v uses `recv_offsets` alone. */
typedef struct call_blocks {
    size_t send_counts[MOST_RANKS];
    size_t send_offsets[MOST_RANKS];
    size_t recv_counts[MOST_RANKS];
    size_t recv_offsets[MOST_RANKS + 1];
} call_blocks;

typedef struct call {
    rdl_collective kind;
    size_t count;
    rdl_type type;
    rdl_op op;
    int root;                  /* or the peer of a send or a receive */
    const call_blocks *blocks; /* NULL gives every rank a block of `count` */
} call;

/* These use the rank's own communicator and stream. */
rdl_status make_call(const rank *me, call c, const void *send, void *recv);

/* An all-reduce of floats in place. */
rdl_status sum_floats(const rank *me, float *values, size_t count);

rdl_status send_floats(const rank *me, const float *values, size_t count, int peer);
rdl_status recv_floats(const rank *me, float *values, size_t count, int peer);

/* A group that sends to the next rank and receives from the one before. */
rdl_status shift_floats(const rank *me, const float *send, float *recv, size_t count);

/* The name of the algorithm that a call on that many floats would take. */
const char *algorithm_for(rdl_comm *comm, rdl_collective kind, size_t count);

int next_rank(const rank *me);
int previous_rank(const rank *me);

/* The same rank, for calls on another communicator. */
rank on_comm(const rank *me, rdl_comm *comm);

/* The outcome of a call once it is complete, on either kind of communicator. */
rdl_status settle(const rank *me, rdl_status status);

#endif
