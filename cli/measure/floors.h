/* What the hardware allows, as contenders that take their turns beside Roundel:
 *
 *   copy     plain copies that read and write as many bytes as the call's inputs and outputs hold
 *   loop     a bare float32 all-reduce of two ranks over shared memory
 *   socket   the same over loopback TCP
 *   switch   a small kernel of each process in turn, so that a GPU has to switch between them */
#ifndef ROUNDEL_CLI_FLOORS_H
#define ROUNDEL_CLI_FLOORS_H

#include "measure/workload.h"

typedef struct floors floors;

/* Sets up those that the plan names. Every member of the team calls this. */
floors *floors_create(bench *part);
void floors_destroy(floors *all);

/* Fills in those that apply to the call, at most FLOOR_COUNT, and returns how many. */
int floors_of_call(floors *all, const shape *call, contender *found);

#endif
