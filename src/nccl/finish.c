#include "finish.h"

#include "group.h"

void finish_by_force(rdl_comm *inner)
{
    if (inner && rdl_comm_abort(inner) == RDL_OK)
        (void)rdl_comm_destroy(inner);
}

static rdl_status drain(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    (void)order;
    (void)made;
    return rdl_comm_synchronize(inner);
}

static ncclResult_t finalize(ncclComm_t handle)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    EXPECT(!r->finalized, "the communicator is already finalized");
    r->finalized = true;
    record_update(r);
    return group_add_job(&(job_order){drain, .subject = r});
}

EXPORT(ncclResult_t, ncclCommFinalize, ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    records_lock();
    return group_heed(records_unlock(finalize(comm)));
}

/* The handle outlasts the wait, so that another thread can still abort work that never ends. */
static ncclResult_t drain_and_close(ncclComm_t handle, rdl_comm **inner)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    /* Finalizing needs nothing more of this thread, so it can be waited for even in a group. */
    if (record_has_jobs(r) &&
        (r->finalized ? record_settle : group_settle)(handle, &r) != ncclSuccess)
        PASS_ON(record_find(handle, &r));
    rdl_comm *draining = r->inner;
    (void)records_unlock(ncclSuccess);
    /* A failed communicator is destroyed like any other, but not one that another thread uses. */
    bool in_use = draining && rdl_comm_synchronize(draining) == RDL_INVALID_USAGE &&
                  rdl_comm_error(draining) == RDL_OK;
    records_lock();
    if (in_use)
        return report_failure(RDL_INVALID_USAGE);
    if (atomic_load(&r->handle) == handle)
        *inner = record_close(r);
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclCommDestroy, ncclComm_t comm)
{
    rdl_comm *inner = NULL;
    if (!comm)
        return ncclSuccess;
    records_lock();
    PASS_ON(records_unlock(drain_and_close(comm, &inner)));
    return inner ? result_of(rdl_comm_destroy(inner)) : ncclSuccess;
}

static bool is_at_rest(const record *r)
{
    bool busy = true;
    return r->inner && !record_has_jobs(r) && rdl_comm_busy(r->inner, &busy) == RDL_OK && !busy;
}

/* Clients also abort as their ordinary way out. A rank with nothing to stop therefore only leaves,
 * and fails no peer that can finish without it. */
EXPORT(ncclResult_t, ncclCommAbort, ncclComm_t comm)
{
    record *r = NULL;
    if (!comm)
        return ncclSuccess;
    records_lock();
    ncclResult_t result = record_find(comm, &r);
    bool at_rest = result == ncclSuccess && is_at_rest(r);
    rdl_comm *inner = result == ncclSuccess ? record_close(r) : NULL;
    (void)records_unlock(result);
    if (!at_rest || rdl_comm_destroy(inner) != RDL_OK)
        finish_by_force(inner);
    return result;
}
