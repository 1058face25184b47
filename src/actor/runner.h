/* How a handler's kernel runs: on a GPU through device_ops, and on cpu as threads. */
#ifndef ROUNDEL_ACTOR_RUNNER_H
#define ROUNDEL_ACTOR_RUNNER_H

#include "actor/state.h"

typedef struct runner {
    uint32_t default_threads;
    rdl_status (*load)(handler *h, const rdl_handler_code *code);
    void (*unload)(handler *h);
    /* How many blocks of this shape the device holds at once; an error if that is none. */
    rdl_status (*fit)(const handler *h, device_shape shape, uint32_t *blocks);

    /* A unit's lane runs its leases one after another. Only an idle lane may be closed. */
    rdl_status (*open)(unit *u);
    rdl_status (*start)(unit *u);
    /* Fails if the device has faulted. */
    rdl_status (*query)(unit *u, bool *idle);
    void (*close)(unit *u);
} runner;

extern const runner cpu_runner;
extern const runner gpu_runner;

#endif
