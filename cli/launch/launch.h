/* Runs a job's ranks as processes on this host, and leaves none behind.
 *
 *     launcher --pipe--> supervisor --> ranks --> whatever they start
 *
 * No process can clean up after its own SIGKILL, so there are two, and each does it for the other.
 * The launcher is what the shell sees: it relays signals down the pipe, whose closing announces its
 * death. The ranks stay in its process group, so that the terminal treats them as one command. */
#ifndef ROUNDEL_CLI_LAUNCH_H
#define ROUNDEL_CLI_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

/* The library names a dead rank within a second, and the others need a moment to say so. */
#define LAUNCH_DEFAULT_GRACE (3 * SECOND)

typedef struct job {
    int ranks;
    bool bind;
    int64_t grace; /* how long ranks may go on after a failure or a signal to stop */

    /* Each rank runs `command`, or without one, calls `entry` in a fork of the caller. */
    char **command;
    void (*entry)(int rank, void *context);
    void *context;
} job;

/* Returns the status for the program to exit with. The caller must have no other thread. */
int launch(const job *work);

/* Says why `program` could not start, and returns the status that a shell gives for that. */
int launch_explain_failure(const char *program, int error);

#endif
