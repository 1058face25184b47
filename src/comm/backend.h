/* Back ends other than the native one. Each puts its own executors into an ordinary communicator,
 * whose handle, checks, groups and watchdog stay as they are. Its ranks do not meet each other. */
#ifndef ROUNDEL_COMM_BACKEND_H
#define ROUNDEL_COMM_BACKEND_H

#include "comm/communicator.h"

typedef struct backend {
    const char *name;
    /* In the place of assembly_join(). */
    rdl_status (*join)(const communicator_request *request, communicator *comm);
} backend;

extern const backend backend_federated;

/* NULL for the native one. */
static inline const backend *backend_of(const settings *resolved)
{
    return resolved->backend == BACKEND_FEDERATED ? &backend_federated : NULL;
}

/* Refuses `what`, such as "split a communicator", unless the back end is the native one. An error
 * that the communicator already holds comes first. */
static inline rdl_status backend_require_native(const communicator *comm, const char *what)
{
    const backend *b = backend_of(&comm->settings);
    if (!b)
        return RDL_OK;
    TRY(roster_error(&comm->roster));
    return error_set(RDL_UNSUPPORTED, "the %s back end cannot %s", b->name, what);
}

#endif
