/* Holds the library to its promises. It knows what has really happened, hears from each player what
 * its calls return and when, and fails the run if the two do not fit. */
#ifndef ROUNDEL_SIMULATION_REFEREE_H
#define ROUNDEL_SIMULATION_REFEREE_H

#include "job.h"

void referee_reset(void);
void referee_note_fault(const fault *f);

/* `members` has a bit for each player of the communicators that the stage uses. */
void referee_begin(const player *me, int stage, unsigned members, bool in_part);
void referee_end(const player *me, rdl_status status, const char *error);

void referee_sum_up(void *unused);

#endif
