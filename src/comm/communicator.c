/* A communicator's beginning and end. */
#include "comm/communicator.h"

#include <stdlib.h>
#include <string.h>

#include "comm/assembly.h"
#include "comm/backend.h"
#include "comm/handle.h"
#include "device/device.h"
#include "exec/host/host.h"
#include "join/net/network.h"

rdl_status communicator_check_request(const communicator_request *request)
{
    const reduce_unit *unit = NULL;
    REQUIRE(request->size >= 1 && request->size <= ROSTER_MAX_RANKS,
            "a communicator has 1 to %d ranks, not %d", ROSTER_MAX_RANKS, request->size);
    REQUIRE(request->rank >= 0 && request->rank < request->size, "there is no rank %d among %d",
            request->rank, request->size);
    if (!request->invitation.networked && !backend_keeps_apart(request->settings))
        TRY(assembly_check_host(request->device, 1, request->size));
    TRY(host_vector_unit(request->settings, &unit));
    return request->device ? request->device->ops->activate(request->device) : RDL_OK;
}

rdl_status communicator_create(const communicator_request *request, rdl_comm **handle)
{
    TRY(communicator_check_request(request));
    settings_warn_of_strays(request->settings);
    communicator *comm = aligned_alloc(alignof(communicator), sizeof *comm);
    if (!comm)
        return error_no_memory("a communicator");
    *comm = (communicator){.device = request->device, .settings = *request->settings};
    lineage_begin(&comm->lineage, &request->invitation, &request->heritage);
    const backend *other = backend_of(request->settings);
    rdl_status status = other ? other->join(request, comm) : assembly_join(request, comm);
    if (status == RDL_OK)
        status = handle_open(comm, handle);
    if (status != RDL_OK) {
        if (comm->watchdog.started) /* some peers may think that start-up is over */
            status = roster_fail_locally(&comm->roster, status);
        return communicator_free(comm, status);
    }
    log_line(comm->settings.log, LOG_INFO, request->rank,
             "joined %d ranks on %d host%s, using %s%s", request->size,
             comm->roster.placement.hosts, comm->roster.placement.hosts == 1 ? "" : "s",
             comm->device ? comm->device->info.name : "host memory",
             comm->roster.crowded ? ", with fewer cores than ranks" : "");
    return RDL_OK;
}

rdl_status communicator_inherit_settings(const communicator *comm, const rdl_config *config,
                                         settings *resolved)
{
    const reduce_unit *unit = NULL;
    *resolved = comm->settings;
    TRY(settings_amend(config, resolved));
    return host_vector_unit(resolved, &unit);
}

rdl_status communicator_gather(communicator *comm, call_purpose purpose, const void *own, void *all,
                               size_t bytes)
{
    TRY(roster_error(&comm->roster));
    task t = {
        .call = {RDL_ALL_GATHER, RDL_UINT8, .purpose = purpose, .count = bytes, .send = own,
                 .recv = all},
    };
    return comm->host->ops->run(comm->host, &t);
}

/* A rank often ends a communicator because it has heard of a death. */
void communicator_end_by(communicator *comm, rdl_status status, const char *deed)
{
    roster *r = &comm->roster;
    int dead = roster_find_dead(r);
    (void)communicator_tell(
        comm, dead >= 0 ? roster_fail_lost(r, dead)
                        : roster_fail(
                              r, error_set(status, "rank %d %s the communicator", r->rank, deed)));
}

void communicator_warn_untold(const communicator *comm)
{
    log_line(comm->settings.log, LOG_WARN, comm->roster.rank,
             "a communicator ends with an error that no call has reported: %s", rdl_last_error());
}

rdl_status communicator_free(communicator *comm, rdl_status status)
{
    char cause[ERROR_TEXT_BYTES];
    memcpy(cause, rdl_last_error(), sizeof cause);
    watchdog_stop(&comm->watchdog);
    if (comm->network)
        network_leave(comm->network);
    if (comm->executor && comm->executor != comm->host)
        comm->executor->ops->destroy(comm->executor);
    if (comm->within_host)
        comm->within_host->ops->destroy(comm->within_host);
    if (comm->carrier)
        comm->carrier->ops->destroy(comm->carrier);
    if (comm->host)
        comm->host->ops->destroy(comm->host);
    if (comm->network)
        network_close(comm->network);
    lineage_end(&comm->lineage);
    operators_free(&comm->operators);
    roster_close(&comm->roster);
    free(comm);
    return status == RDL_OK ? RDL_OK : error_set(status, "%s", cause);
}
