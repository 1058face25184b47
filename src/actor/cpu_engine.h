/* The kernel of <roundel/engine/loop.h>, compiled for the host. */
#ifndef ROUNDEL_ACTOR_CPU_ENGINE_H
#define ROUNDEL_ACTOR_CPU_ENGINE_H

#include <roundel/engine/layout.h>

#include "actor/fibers.h"

typedef struct cpu_block {
    rdl_lease lease;
    rdl_handler_function *handler;
    rdl_desk *shared;
    uint32_t place;
    fibers *circle; /* NULL for a block of one thread */
} cpu_block;

/* One thread's part in one lease of a cpu_block. */
fiber_work cpu_engine_run;

#endif
