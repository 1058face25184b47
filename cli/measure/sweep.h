/* Measures and reports every cell of a plan. */
#ifndef ROUNDEL_CLI_SWEEP_H
#define ROUNDEL_CLI_SWEEP_H

#include "measure/workload.h"

/* Every member of the team calls this. `peer` is a library to run beside Roundel, or NULL. */
void sweep(bench *part, const contender *peer);

#endif
