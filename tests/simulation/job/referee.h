/* Holds the library to its promises. It knows what has really happened, hears from each player what
 * its calls return and when, and fails the run if the two do not fit. */
#ifndef ROUNDEL_SIMULATION_REFEREE_H
#define ROUNDEL_SIMULATION_REFEREE_H

#include "job.h"

void referee_reset(void);
void referee_note_fault(const fault *f);

/* A stage uses the player's generation, or else a part of that, which a split has made. */
void referee_begin(const player *me, int stage, bool in_part);

/* After a stage that has given the player a new generation, it is in that already. */
void referee_end(const player *me, rdl_status status, const char *error);

/* The generation that was last asked to grow. */
const generation *referee_growing(void);

void referee_sum_up(void *unused);

#endif
