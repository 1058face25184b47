/* The players of one run, and the faults that befall them. Unlike a process's own variables, all
 * of this is shared, so it also stands for the launcher that passes ids round. */
#ifndef ROUNDEL_SIMULATION_JOB_H
#define ROUNDEL_SIMULATION_JOB_H

#include <roundel/roundel.h>

#include "plan.h"

typedef struct player {
    int number;
    process *process;
    rdl_comm *comm; /* what an abort from another thread takes */
    bool done;
    bool killed;
} player;

extern struct job_state {
    plan plan;
    player players[MOST_PLAYERS];
    rdl_unique_id id;
    bool has_id;
    unsigned struck; /* a bit for each fault_kind */
} job;

run_report job_run(uint64_t seed, bool tracing);

/* Sets the faults that wait for this. */
void job_begin_stage(const player *me, int stage);

/* Returns whether the caller is the last player of its process to finish. */
bool job_finish(player *me);

#endif
