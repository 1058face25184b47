/* The public calls that ask about a communicator, wait for it, and end it. */
#include "comm/check.h"
#include "comm/group.h"
#include "comm/handle.h"
#include "join/journal.h"

typedef struct identity {
    int rank;
    int size;
    rdl_device *device;
} identity;

static rdl_status identify(const rdl_comm *handle, const void *result, identity *who)
{
    communicator *comm = NULL;
    REQUIRE(result, "the place for the result is NULL");
    TRY(handle_visit(handle, &comm));
    *who = (identity){comm->roster.rank, comm->roster.size, comm->device};
    handle_end_visit(handle);
    return RDL_OK;
}

rdl_status rdl_comm_rank(const rdl_comm *comm, int *rank)
{
    identity who;
    TRY(identify(comm, rank, &who));
    *rank = who.rank;
    return RDL_OK;
}

rdl_status rdl_comm_size(const rdl_comm *comm, int *size)
{
    identity who;
    TRY(identify(comm, size, &who));
    *size = who.size;
    return RDL_OK;
}

rdl_status rdl_comm_device(const rdl_comm *comm, rdl_device **device)
{
    identity who;
    TRY(identify(comm, (const void *)device, &who));
    *device = who.device;
    return RDL_OK;
}

rdl_status rdl_comm_algorithm(const rdl_comm *comm, rdl_collective collective, size_t count,
                              rdl_type type, const char **name)
{
    communicator *self = NULL;
    REQUIRE(name, "rdl_comm_algorithm: `name` is NULL");
    REQUIRE(rdl_collective_name(collective), "%d is not a collective", (int)collective);
    TRY(check_type(type));
    TRY(handle_visit(comm, &self));
    call c = {collective, type, .count = collective == RDL_BARRIER ? 0 : count};
    *name = self->executor->ops->algorithm(self->executor, &c);
    handle_end_visit(comm);
    return RDL_OK;
}

static rdl_status finish_work(communicator *comm)
{
    TRY(comm->executor->ops->synchronize(comm->executor));
    return journal_check(&comm->roster);
}

rdl_status rdl_comm_synchronize(rdl_comm *comm)
{
    communicator *self = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter(comm, &self));
    return handle_exit(comm, finish_work(self));
}

rdl_status rdl_comm_error(rdl_comm *comm)
{
    communicator *self = NULL;
    TRY(handle_visit(comm, &self));
    rdl_status status = communicator_tell(self, watchdog_inspect(&self->watchdog));
    handle_end_visit(comm);
    return status;
}

rdl_status rdl_comm_busy(rdl_comm *comm, bool *busy)
{
    communicator *self = NULL;
    REQUIRE(busy, "rdl_comm_busy: `busy` is NULL");
    TRY(handle_visit(comm, &self));
    executor *x = self->executor;
    *busy = watchdog_sees_work(&self->watchdog) || (x->ops->replays && x->ops->replays(x));
    handle_end_visit(comm);
    return RDL_OK;
}

rdl_status rdl_comm_abort(rdl_comm *comm)
{
    communicator *self = NULL;
    TRY(handle_visit(comm, &self));
    communicator_end_by(self, RDL_ABORTED, "aborted");
    lineage_withdraw(&self->lineage, &self->roster);
    handle_end_visit(comm);
    return RDL_OK;
}

rdl_status rdl_comm_destroy(rdl_comm *comm)
{
    communicator *self = NULL;
    TRY(handle_enter_when_free(comm, &self));
    bool had_work = self->executor->ops->observe(self->executor).outstanding;
    rdl_status status = finish_work(self);
    if (atomic_load(&self->error_was_told) || (status != RDL_MISMATCH && !had_work))
        status = RDL_OK;
    if (status != RDL_OK)
        communicator_warn_untold(self);
    recorder_await(&self->roster, &self->settings);
    handle_close(comm);
    return communicator_free(self, status);
}
