#include "finish.h"

#include "group.h"

void finish_by_force(rdl_comm *inner)
{
    if (inner && rdl_comm_abort(inner) == RDL_OK)
        (void)rdl_comm_destroy(inner);
}

static ncclResult_t drain(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    (void)order;
    (void)made;
    return result_of(rdl_comm_synchronize(inner));
}

static ncclResult_t finalize(ncclComm_t handle)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    EXPECT(!r->finalized, "the communicator is already finalized");
    EXPECT(!r->revoked, "a revoked communicator cannot be finalized, only destroyed");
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
static ncclResult_t destroy(ncclComm_t handle)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    /* Finalizing needs nothing more of this thread, so it can be waited for even in a group. */
    if (record_has_jobs(r) &&
        (r->finalized ? record_settle : group_settle)(handle, &r) != ncclSuccess)
        PASS_ON(record_find(handle, &r));
    rdl_comm *inner = r->inner;
    if (!inner) {
        (void)record_close(r);
        return ncclSuccess;
    }
    (void)records_unlock(ncclSuccess);
    rdl_status status = rdl_comm_destroy(inner);
    ncclResult_t result = result_of(status);
    int size = 0;
    bool refused = status != RDL_OK && rdl_comm_size(inner, &size) == RDL_OK;
    records_lock();
    if (!refused && atomic_load(&r->handle) == handle)
        (void)record_close(r);
    return result;
}

EXPORT(ncclResult_t, ncclCommDestroy, ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    records_lock();
    return records_unlock(destroy(comm));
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
