/* Back ends other than the native one. Each puts its own executors into an ordinary communicator,
 * whose handle, checks, groups and watchdog stay as they are. */
#ifndef ROUNDEL_COMM_BACKEND_H
#define ROUNDEL_COMM_BACKEND_H

#include "comm/communicator.h"

typedef struct backend {
    const char *name;
    /* In the place of assembly_join(). */
    rdl_status (*join)(const communicator_request *request, communicator *comm);
    bool keeps_apart; /* its ranks do not meet each other */
    /* Its own reasons to refuse a call that is sound. May be NULL. */
    rdl_status (*check)(const executor *x, const call *c);
} backend;

extern const backend backend_federated;
extern const backend backend_nccl;

/* NULL for the native one. */
static inline const backend *backend_of(const settings *resolved)
{
    return resolved->backend == BACKEND_FEDERATED ? &backend_federated
           : resolved->backend == BACKEND_NCCL    ? &backend_nccl
                                                  : NULL;
}

static inline bool backend_keeps_apart(const settings *resolved)
{
    const backend *b = backend_of(resolved);
    return b && b->keeps_apart;
}

/* Refuses `what`, such as "split a communicator", if the back end keeps ranks apart. An error
 * that the communicator already holds comes first. */
static inline rdl_status backend_require_peers(const communicator *comm, const char *what)
{
    const backend *b = backend_of(&comm->settings);
    if (!b || !b->keeps_apart)
        return RDL_OK;
    TRY(roster_error(&comm->roster));
    return error_set(RDL_UNSUPPORTED, "the %s back end cannot %s", b->name, what);
}

#endif
