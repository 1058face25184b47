/* One rank of a communicator. Users hold a handle to it (handle.h), never this pointer. */
#ifndef ROUNDEL_COMM_COMMUNICATOR_H
#define ROUNDEL_COMM_COMMUNICATOR_H

#include "comm/lineage.h"
#include "comm/operators.h"
#include "comm/watchdog.h"
#include "exec/executor.h"
#include "join/invitation.h"

typedef struct communicator {
    roster roster;
    struct network *network; /* owned here; the roster has it only if there are several hosts */
    executor *executor;      /* runs the user's calls */
    executor *host;          /* the same one, or else the one for the library's own exchanges */
    executor *carrier;       /* on a device across hosts, the host executor behind the bridge */
    executor *within_host;   /* and the device executor behind it, if the job has tiers */
    rdl_device *device;
    watchdog watchdog;
    operator_table operators;
    _Atomic bool error_was_told;
    settings settings;
    lineage lineage;
} communicator;

typedef struct communicator_request {
    invitation invitation;
    int rank;
    int size;
    rdl_device *device;
    const settings *settings;
    int64_t start_timeout;
    const roster *parent; /* that it is made from, or NULL */
    heritage heritage;    /* the communicator shares its door */
    /* Asked now and then, if not NULL. An error ends the start-up. */
    rdl_status (*interrupted)(void *context);
    void *context;
} communicator_request;

/* Refuses what can be refused without any peer. */
rdl_status communicator_check_request(const communicator_request *request);
rdl_status communicator_create(const communicator_request *request, rdl_comm **handle);

/* The settings of `comm`, with the keys of `config` over them. It may be NULL. */
rdl_status communicator_inherit_settings(const communicator *comm, const rdl_config *config,
                                         settings *resolved);

/* An all-gather of a few bytes on the host, whatever the communicator's kind. */
rdl_status communicator_gather(communicator *comm, call_purpose purpose, const void *own, void *all,
                               size_t bytes);

/* Fails the communicator with "rank N `deed` the communicator", unless a death is the news. */
void communicator_end_by(communicator *comm, rdl_status status, const char *deed);

/* Returns `status`, with its error text as it was. */
rdl_status communicator_free(communicator *comm, rdl_status status);

/* The communicator is ending with the calling thread's error, which may never be looked at. */
void communicator_warn_untold(const communicator *comm);

/* Every status on its way to the user passes through here. */
static inline rdl_status communicator_tell(communicator *comm, rdl_status status)
{
    if (status != RDL_OK && roster_has_failed(&comm->roster))
        atomic_store_explicit(&comm->error_was_told, true, memory_order_relaxed);
    return status;
}

#endif
