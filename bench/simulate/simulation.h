/* Times one call by running its algorithm's own steps for every rank on a model of a cluster.
 * docs/scaling.md gives the model's assumptions. */
#ifndef ROUNDEL_BENCH_SIMULATION_H
#define ROUNDEL_BENCH_SIMULATION_H

#include "algo/algorithm.h"

typedef struct forecast {
    algorithm_choice choice;
    int64_t nanoseconds; /* until the last rank is done, if all start together */
    size_t rank_bytes;   /* the most that a rank sends */
    size_t host_bytes;   /* the most that a host sends to others */
} forecast;

/* The job's `host_of` must be set, and the call have blocks of one length. */
forecast simulate(const algorithm_context *job, const call *c);

#endif
