/* When `roundel run --replace` starts a failed rank again, and as what.
 *
 * Until the job has started, the others wait for that very rank, so it starts as it did before.
 * Later it joins as a newcomer, which waits in vain once the job has ended. So the library tells
 * the supervisor, on a socket, that a rank has its communicator. */
#ifndef ROUNDEL_CLI_REPLACEMENT_H
#define ROUNDEL_CLI_REPLACEMENT_H

#include "launch/launch.h"

typedef struct replacements {
    int ranks;
    int left;
    int founders; /* their socket, until one of them has been heard; else -1 */
    struct vacancy *vacancies;
} replacements;

replacements replacements_open(const job *work);
void replacements_close(replacements *r);

/* In a rank's own process. */
void replacements_set_environment(const replacements *r, int rank);

/* Whether the rank runs as a newcomer that has not been admitted. */
bool replacements_is_outside(replacements *r, int rank);

/* The rank has ended. If that is `wanted`, it is replaced after a pause. */
void replacements_order(replacements *r, int rank, bool wanted);

/* When the next one is due, or INT64_MAX. */
int64_t replacements_next(const replacements *r);

/* A rank that is to start now, or -1. */
int replacements_take_due(replacements *r);

#endif
