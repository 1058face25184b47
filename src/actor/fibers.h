/* The threads of a block on cpu. They take turns on one thread of the system, in a circle, so
 * passing the turn on is a barrier: it comes back when every other fiber has passed it too. */
#ifndef ROUNDEL_ACTOR_FIBERS_H
#define ROUNDEL_ACTOR_FIBERS_H

#include <roundel/roundel.h>

typedef struct fibers fibers;
typedef void fiber_work(void *argument, uint32_t index);

rdl_status fibers_create(uint32_t count, fiber_work *work, void *argument, fibers **circle);
void fibers_destroy(fibers *circle);

/* Runs the work once in each fiber. The caller, always the same thread, is fiber 0. */
void fibers_run(fibers *circle);

/* Passes the turn on. Returns whether any fiber said true. */
bool fibers_meet(fibers *circle, bool mine);

#endif
