/* Deals the CPUs that this process may use among the ranks of a job. */
#ifndef ROUNDEL_CLI_PLACEMENT_H
#define ROUNDEL_CLI_PLACEMENT_H

#include <sched.h>
#include <stdbool.h>

/* The values of `--bind`, "none" first, so that an index is also a truth value. */
extern const char *const placement_bind_names[];

/* Whether this build knows which CPUs share a core or a cache. */
extern const bool placement_uses_hwloc;

typedef struct hardware_thread {
    int cpu;
    int core;    /* counted from 0, so that cores that share a cache are neighbours */
    int sibling; /* counted from 0 within the core */
} hardware_thread;

/* Equal, disjoint shares, one a rank, for the caller to free. NULL if there are too few CPUs. */
cpu_set_t *placement_plan(int ranks);

/* The same for any machine. `threads` is ordered by core. */
cpu_set_t *placement_deal(const hardware_thread *threads, int count, int ranks);

/* Confines the calling thread to its share, if there are `shares`. */
void placement_bind(const cpu_set_t *shares, int rank);

#endif
