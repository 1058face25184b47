/* Joining a job that is already running (join/net/reception.h). */
#include "base/text.h"
#include "comm/communicator.h"
#include "join/net/reception.h"
#include "join/protocol.h"

/* A rank that dies in start-up may look like a network that refuses connections. Only the network
 * does so again and again. */
enum {
    MOST_UNREACHABLE_STARTS = 3
};

static rdl_status error_of_petition(void *context)
{
    return petition_check(context);
}

static rdl_status take_seat(const invitation *job, const admission *a, petition *p,
                            communicator_request request, rdl_comm **comm)
{
    request.rank = a->rank;
    request.size = a->size;
    request.interrupted = error_of_petition;
    request.context = p;
    TRY(invitation_derive(job, a->salt, a->rank_0, request.settings, false, &request.invitation));
    TRY(communicator_create(&request, comm));
    rdl_status status = petition_await_verdict(p);
    if (status != RDL_OK) {
        lineage_discard(*comm);
        *comm = NULL;
    }
    return status;
}

static rdl_status apply(const rendezvous_request *asking, int key,
                        const communicator_request *request, bool *admitted, rdl_comm **comm)
{
    petition *p = NULL;
    admission a;
    rdl_status status = petition_open(asking, key, &p, &a);
    *admitted = status == RDL_OK;
    if (*admitted)
        status = take_seat(&asking->invitation, &a, p, *request, comm);
    petition_close(p);
    return status;
}

/* The job may shrink, and then grow again. */
static bool is_worth_another_try(rdl_status status)
{
    return status == RDL_PEER_LOST || status == RDL_ABORTED || status == RDL_REVOKED;
}

static rdl_status give_up(const invitation *job, int64_t timeout)
{
    char waited[32] = "";
    char host[ADDRESS_TEXT_BYTES];
    text_append_duration(waited, sizeof waited, timeout);
    address_format(&job->hosts[0], host);
    return error_set(RDL_TIMEOUT,
                     "no job has admitted this rank within %s: one must call rdl_comm_grow() for "
                     "the address %s, port %d",
                     waited, host, job->port);
}

rdl_status rdl_comm_join(const rdl_unique_id *id, int key, rdl_device *device,
                         const rdl_config *config, rdl_comm **comm)
{
    REQUIRE(comm, "rdl_comm_join: `comm` is NULL");
    *comm = NULL;
    settings resolved;
    TRY(settings_resolve(config, &resolved));
    if (resolved.backend == BACKEND_FEDERATED)
        return error_set(RDL_UNSUPPORTED, "rdl_comm_join needs the native back end, or nccl");
    communicator_request request = {.size = 1,
                                    .device = device,
                                    .settings = &resolved,
                                    .start_timeout = resolved.timeout,
                                    .heritage = {.origin = id ? ORIGIN_ID : ORIGIN_LAUNCHER}};
    if (id)
        request.heritage.id = *id;
    TRY(communicator_check_request(&request));
    settings time_left = resolved;
    rendezvous_request asking = {.rank = -1, .settings = &time_left};
    TRY(invitation_for_newcomers(id, &resolved, true, &asking.invitation));
    int unreachable_starts = 0;
    for (int64_t start = clock_now(); time_left.timeout > 0;) {
        bool admitted = false;
        rdl_status status = apply(&asking, key, &request, &admitted, comm);
        if (status == RDL_OK)
            socket_notify(resolved.notify);
        bool may_be_a_death = admitted && status == RDL_SYSTEM_ERROR &&
                              ++unreachable_starts < MOST_UNREACHABLE_STARTS;
        if (status != RDL_TIMEOUT && !may_be_a_death && !is_worth_another_try(status))
            return status;
        if (resolved.timeout != FOREVER)
            time_left.timeout = resolved.timeout - (clock_now() - start);
    }
    return give_up(&asking.invitation, resolved.timeout);
}
