/* Puts a communicator together from the layers below, and takes it apart. */
#include "comm/communicator.h"

#include <stdlib.h>
#include <string.h>

#include "comm/handle.h"
#include "exec/device/device_executor.h"
#include "exec/host/host.h"
#include "join/rendezvous.h"

enum {
    /* A device communicator sends only a few words through the host. */
    SLOT_BESIDE_A_DEVICE = 1024
};

typedef struct assembly {
    communicator *comm;
    settings host_settings;
    executor_space host_space;
} assembly;

rdl_status communicator_check_request(const communicator_request *request)
{
    int most = request->device ? KERNEL_MAX_RANKS : ROSTER_MAX_RANKS;
    const reduce_unit *unit = NULL;
    REQUIRE(request->size >= 1 && request->size <= most,
            "a %s communicator has 1 to %d ranks, not %d", request->device ? "device" : "host",
            most, request->size);
    REQUIRE(request->rank >= 0 && request->rank < request->size, "there is no rank %d among %d",
            request->rank, request->size);
    TRY(host_vector_unit(request->settings, &unit));
    return request->device ? request->device->ops->activate(request->device) : RDL_OK;
}

static rdl_status take_place(void *context)
{
    assembly *a = context;
    communicator *comm = a->comm;
    roster *r = &comm->roster;
    char *local = r->segment->local;
    TRY(host_executor_create(r, &a->host_settings, r->payload, local, &comm->host));
    comm->executor = comm->host;
    if (comm->device)
        TRY(device_executor_create(r, &comm->settings, comm->device,
                                   r->payload + a->host_space.shared_bytes,
                                   local + a->host_space.local_bytes, &comm->executor));
    return watchdog_start(&comm->watchdog, r, &comm->settings, comm->executor, comm->host);
}

static rdl_status join(const communicator_request *request, communicator *comm)
{
    assembly a = {.comm = comm, .host_settings = comm->settings};
    executor_space device_space = {0, 0};
    if (comm->device) {
        a.host_settings.slot = SLOT_BESIDE_A_DEVICE;
        device_space = device_executor_space(&comm->settings, request->size);
    }
    a.host_space = host_executor_space(&a.host_settings, request->size);
    settings for_start = comm->settings;
    for_start.timeout = request->start_timeout;
    rendezvous_request meeting = {
        .invitation = request->invitation,
        .rank = request->rank,
        .size = request->size,
        .settings = &for_start,
        .parent = request->parent,
        .device = comm->device ? comm->device->uuid : NULL,
        .payload_bytes = a.host_space.shared_bytes + device_space.shared_bytes,
        .local_bytes = a.host_space.local_bytes + device_space.local_bytes,
        .take_place = take_place,
        .context = &a,
    };
    TRY(rendezvous_join(&meeting, &comm->roster));
    return comm->device ? device_executor_connect(comm->executor) : RDL_OK;
}

rdl_status communicator_create(const communicator_request *request, rdl_comm **handle)
{
    TRY(communicator_check_request(request));
    settings_warn_of_strays(request->settings);
    communicator *comm = aligned_alloc(alignof(communicator), sizeof *comm);
    if (!comm)
        return error_no_memory("a communicator");
    *comm = (communicator){.device = request->device, .settings = *request->settings};
    rdl_status status = join(request, comm);
    if (status == RDL_OK)
        status = handle_open(comm, handle);
    if (status != RDL_OK) {
        if (comm->watchdog.started) /* some peers may think that start-up is over */
            status = roster_fail_locally(&comm->roster, status);
        return communicator_free(comm, status);
    }
    log_line(comm->settings.log, LOG_INFO, request->rank, "joined %d ranks on %s%s", request->size,
             comm->device ? comm->device->info.name : "the host",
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
    if (comm->executor && comm->executor != comm->host)
        comm->executor->ops->destroy(comm->executor);
    if (comm->host)
        comm->host->ops->destroy(comm->host);
    operators_free(&comm->operators);
    roster_close(&comm->roster);
    free(comm);
    return status == RDL_OK ? RDL_OK : error_set(status, "%s", cause);
}
