/* The parts of the team kernel that the launches between devices use too. */
#ifndef ROUNDEL_DEVICE_CPU_TEAM_H
#define ROUNDEL_DEVICE_CPU_TEAM_H

#include <stdbool.h>

#include "device/kernels/rules.h"

/* Gives each of `ranks` a seat, from the table or from the arguments, with its scalar's value.
 * Returns false if the round must not run. */
bool cpu_team_read_seats(const team_args *args, uint64_t ranks, team_seat *seats);

/* A processor is slow enough for an abort to free the ranks in the middle of a round, so this looks
 * for one in `watched` as it goes, unless that is NULL. Returns whether it did all the work. */
bool cpu_team_work(const team_args *args, const team_view *views, const team_table *watched);

void cpu_team_release_seats(const team_args *args, const team_seat *seats);

#endif
