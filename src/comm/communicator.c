/* A communicator's beginning and end. */
#include "comm/communicator.h"

#include <stdlib.h>
#include <string.h>

#include "comm/assembly.h"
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
    if (!request->invitation.networked)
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
    rdl_status status = assembly_join(request, comm);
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
    if (comm->carrier)
        comm->carrier->ops->destroy(comm->carrier);
    if (comm->host)
        comm->host->ops->destroy(comm->host);
    if (comm->network)
        network_close(comm->network);
    operators_free(&comm->operators);
    roster_close(&comm->roster);
    free(comm);
    return status == RDL_OK ? RDL_OK : error_set(status, "%s", cause);
}
