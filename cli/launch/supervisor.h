/* The ranks' parent: starts them, watches them, and ends them. */
#ifndef ROUNDEL_CLI_SUPERVISOR_H
#define ROUNDEL_CLI_SUPERVISOR_H

#include <signal.h>

#include "launch/launch.h"

/* What the launcher writes to the pipe. */
typedef struct relayed_signal {
    int number;
    bool reached_ranks; /* the terminal has already sent it to the whole process group */
} relayed_signal;

static inline bool signal_asks_to_stop(int number)
{
    return number != SIGUSR1 && number != SIGUSR2;
}

/* Call with the relayed signals and SIGCHLD blocked. Ranks start with `rank_mask` in force.
 * Returns the job's exit status once no descendant is left. */
int supervise(const job *work, int launcher_pipe, const sigset_t *rank_mask);

#endif
