/* Stacks that take turns with the scheduler's own. A switch makes no system call. */
#ifndef ROUNDEL_SIMULATION_FIBER_H
#define ROUNDEL_SIMULATION_FIBER_H

#include <setjmp.h>
#include <stdbool.h>

typedef struct fiber {
    char *stack; /* made on first use, and kept for later runs */
    bool started;
    jmp_buf place;
} fiber;

/* Runs the fiber until it suspends. One that has not started calls `start`, which never returns. */
void fiber_resume(fiber *f, void (*start)(void));

/* Goes back to the scheduler. A fiber that is never resumed needs no cleaning up. */
void fiber_suspend(fiber *f);

#endif
