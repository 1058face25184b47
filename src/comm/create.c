/* The public ways to make a communicator from nothing. */
#include <stdlib.h>

#include "base/thread.h"
#include "comm/backend.h"
#include "join/launcher.h"
#include "join/socket.h"

/* Threads of one process are all there from the start, so a long wait means that one has failed. */
#define LONGEST_START_OF_THREADS (30 * SECOND)

static rdl_status found_and_tell(const communicator_request *request, rdl_comm **comm)
{
    TRY(communicator_create(request, comm));
    socket_notify(request->settings->notify);
    return RDL_OK;
}

rdl_status rdl_comm_create(const rdl_unique_id *id, int size, int rank, rdl_device *device,
                           const rdl_config *config, rdl_comm **comm)
{
    REQUIRE(comm, "rdl_comm_create: `comm` is NULL");
    *comm = NULL;
    settings resolved;
    TRY(settings_resolve(config, &resolved));
    communicator_request request = {.rank = rank,
                                    .size = size,
                                    .device = device,
                                    .settings = &resolved,
                                    .start_timeout = resolved.timeout};
    if (id || !backend_keeps_apart(&resolved))
        TRY(invitation_from_id(id, &resolved, size == 1, &request.invitation));
    if (id)
        request.heritage = (heritage){.origin = ORIGIN_ID, .id = *id};
    return found_and_tell(&request, comm);
}

rdl_status rdl_comm_create_from_env(rdl_device *device, const rdl_config *config, rdl_comm **comm)
{
    REQUIRE(comm, "rdl_comm_create_from_env: `comm` is NULL");
    *comm = NULL;
    settings resolved;
    TRY(settings_resolve(config, &resolved));
    if (resolved.join)
        return rdl_comm_join(NULL, 0, device, config, comm);
    communicator_request request = {.device = device,
                                    .settings = &resolved,
                                    .start_timeout = resolved.timeout,
                                    .heritage = {.origin = ORIGIN_LAUNCHER}};
    /* Ranks count their communicators alike, so what can be refused comes before the count. */
    request.size = 1;
    TRY(communicator_check_request(&request));
    TRY(backend_keeps_apart(&resolved) ? launcher_read_rank(&request.rank, &request.size)
                                       : invitation_from_launcher(&resolved, &request.invitation,
                                                                  &request.rank, &request.size));
    return found_and_tell(&request, comm);
}

/* Each rank joins from a thread of its own, as it would in any other job. */
typedef struct founder {
    communicator_request request;
    rdl_comm **comm;
    pthread_t thread;
    pthread_mutex_t *gate; /* held until every thread has started, or one could not */
    batch *outcome;
} founder;

/* The others must not wait for a rank that has failed before it could call in. */
static rdl_status error_of_founders(void *outcome)
{
    return atomic_load(&((batch *)outcome)->status) == RDL_OK
               ? RDL_OK
               : error_set(RDL_ABORTED, "another rank could not start");
}

static void *found(void *argument)
{
    founder *f = argument;
    (void)pthread_mutex_lock(f->gate);
    (void)pthread_mutex_unlock(f->gate);
    if (f->comm)
        batch_fail(f->outcome, communicator_create(&f->request, f->comm));
    return NULL;
}

static rdl_status found_all(const communicator_request *common, rdl_device *const *devices,
                            founder *founders, rdl_comm **comms)
{
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    batch outcome = {.status = RDL_OK};
    int started = 0;
    rdl_status status = RDL_OK;
    (void)pthread_mutex_lock(&gate);
    while (started < common->size && status == RDL_OK) {
        founder *f = &founders[started];
        *f = (founder){.request = *common, .gate = &gate, .outcome = &outcome};
        f->request.rank = started;
        f->request.interrupted = error_of_founders;
        f->request.context = &outcome;
        f->request.device = devices ? devices[started] : NULL;
        status = communicator_check_request(&f->request);
        if (status == RDL_OK)
            status = thread_start(&f->thread, "roundel-start", found, f);
        started += status == RDL_OK;
    }
    batch_fail(&outcome, status);
    for (int rank = 0; rank < started && status == RDL_OK; rank++)
        founders[rank].comm = &comms[rank];
    (void)pthread_mutex_unlock(&gate);
    for (int rank = 0; rank < started; rank++)
        (void)pthread_join(founders[rank].thread, NULL);
    for (int rank = 0; rank < started && outcome.status != RDL_OK; rank++) {
        if (comms[rank])
            (void)rdl_comm_destroy(comms[rank]);
        comms[rank] = NULL;
    }
    return batch_result(&outcome);
}

rdl_status rdl_comm_create_all(int size, rdl_device *const *devices, const rdl_config *config,
                               rdl_comm **comms)
{
    REQUIRE(comms, "rdl_comm_create_all: `comms` is NULL");
    settings resolved;
    TRY(settings_resolve(config, &resolved));
    communicator_request common = {.size = size,
                                   .device = devices && size > 0 ? devices[0] : NULL,
                                   .settings = &resolved,
                                   .start_timeout = LONGEST_START_OF_THREADS};
    TRY(communicator_check_request(&common));
    for (int rank = 0; rank < size; rank++) {
        REQUIRE(!devices || devices[rank], "rdl_comm_create_all: devices[%d] is NULL", rank);
        comms[rank] = NULL;
    }
    rdl_unique_id id;
    TRY(invitation_make_id(NULL, &id));
    TRY(invitation_from_id(&id, &resolved, true, &common.invitation));
    founder *founders = calloc((size_t)size, sizeof *founders);
    if (!founders)
        return error_no_memory("start-up");
    rdl_status status = found_all(&common, devices, founders, comms);
    free(founders);
    return status;
}
