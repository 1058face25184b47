/* The players of one run, and the faults that befall them. Unlike a process's own variables, all
 * of this is shared, so it also stands for the launcher that passes ids round. */
#ifndef ROUNDEL_SIMULATION_JOB_H
#define ROUNDEL_SIMULATION_JOB_H

#include <roundel/roundel.h>

#include "generation.h"

typedef struct player {
    int number;
    process *process;
    generation *generation; /* a newcomer has the first, though it is no member, until it joins */
    rdl_comm *comm;         /* what an abort from another thread takes */
    bool done;
    bool killed;
} player;

extern struct job_state {
    plan plan;
    player players[MOST_PLAYERS];
    rdl_unique_id id;
    bool has_id;
    unsigned lasting_cut; /* the hosts on one side, or 0 */
    unsigned armed;       /* a bit for each of the plan's faults */
    unsigned struck;      /* a bit for each fault_kind */
} job;

run_report job_run(uint64_t seed, bool tracing);

/* Sets the faults that wait for this. */
void job_begin_stage(const player *me, int stage);

bool job_shares_process(const player *me);

/* Returns whether the caller is the last player of its process to finish. */
bool job_finish(player *me);

#endif
