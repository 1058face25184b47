/* `roundel bench startup`: what a communicator costs in time, memory and idle CPU. */
#ifndef ROUNDEL_CLI_STARTUP_H
#define ROUNDEL_CLI_STARTUP_H

#include "measure/player.h"

/* The work of a bare crew. */
void startup_measure(bench *part, void *context);

#endif
