/* Turns any collective into exchanges. Each rank has a vector of bytes to give, and the server
 * reduces those, passes on the root's, or strings them together. Every rank gets the whole answer,
 * and keeps the part that the collective gives it. Long vectors go in pieces.
 *
 *   all-reduce, reduce, reduce-scatter               Allreduce
 *   broadcast, scatter                               Broadcast
 *   all-gather, gather, all-to-all, barrier          Allgather
 *   all-gather-v, all-to-all-v                       AllgatherV
 *
 * XGBoost's server reduces in the order of arrival, so with that one a reduction is an Allgather,
 * and each rank reduces its own part. */
#ifndef ROUNDEL_FEDERATED_CLIENT_PLAN_H
#define ROUNDEL_FEDERATED_CLIENT_PLAN_H

#include "federated/client/exchange.h"
#include "join/journal.h"
#include "reduce/reduce.h"

typedef struct vector {
    size_t bytes;
    window kept;
} vector;

typedef struct plan {
    exchange exchange; /* the one in hand */

    /* The rest belongs to plan.c. */
    roster *roster;
    const reduce_unit *unit;
    vector *vectors; /* by rank, or only one if the server makes one of all */
    window *windows;
    reduce_source *sources;

    const call *call;
    grpc_method method;
    bool reduces_here;
    bool in_prelude; /* the ranks first trade what the rest depends on */
    size_t piece_bytes;
    size_t longest;
    size_t start; /* of the piece in hand */
    const char *own;
    uint64_t *table; /* the prelude's answer */
    char *scratch;
} plan;

/* `p` starts as zeros, and needs plan_free() also after a failure. */
rdl_status plan_create(plan *p, roster *r, const reduce_unit *unit);
void plan_free(plan *p);

/* Sets up the call's first exchange. */
rdl_status plan_begin(plan *p, const call *c, journal_mark mark, size_t max_payload,
                      bool server_reduces);

/* Once the exchange in hand is answered: sets up the next, unless the call is `done`. */
rdl_status plan_continue(plan *p, bool *done);

/* After every call, also one that has failed. */
void plan_end(plan *p);

#endif
