/* `roundel bench actors`: round trips, throughput, the lifecycle, teams, and the neighbours. */
#ifndef ROUNDEL_CLI_ACTORS_H
#define ROUNDEL_CLI_ACTORS_H

#include "common/args.h"

/* Takes the command line after the word `actors`. */
int bench_actors(args *line);

#endif
