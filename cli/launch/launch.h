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

/* Where a job's hosts meet. All zeros is a job on this host alone. */
typedef struct job_hosts {
    int others;      /* how many there are besides this one, each with as many ranks */
    int index;       /* of this one */
    char first[256]; /* the name or address of host 0 */
    uint16_t port;
} job_hosts;

typedef struct job {
    int ranks; /* on this host */
    job_hosts hosts;
    bool bind;
    int64_t grace;    /* how long ranks may go on after a failure or a signal to stop */
    bool keep_going;  /* a failure ends no other rank */
    int replacements; /* how many failed ranks may then be started again, to join the rest */

    /* Each rank runs `command`, or without one, calls `entry` in a fork of the caller. */
    char **command;
    void (*entry)(int rank, void *context);
    void *context;
} job;

/* The job's number for a rank of this host. */
static inline int job_rank(const job *work, int local_rank)
{
    return work->hosts.index * work->ranks + local_rank;
}

/* Returns the status for the program to exit with. The caller must have no other thread. */
int launch(const job *work);

/* Says why `program` could not start, and returns the status that a shell gives for that. */
int launch_explain_failure(const char *program, int error);

#endif
