#include "group.h"

static _Thread_local struct {
    int depth;
    job *jobs;
    outcome refusal;
} group;

ncclResult_t group_heed(ncclResult_t result)
{
    if (group.depth == 0 || result == ncclSuccess || result == ncclInProgress)
        return result;
    outcome_keep(&group.refusal, result);
    (void)rdl_barrier(NULL, NULL); /* a refused call makes Roundel drop its group */
    return result;
}

static ncclResult_t conclude(void)
{
    job *jobs = group.jobs;
    group.jobs = NULL;
    ncclResult_t result = jobs_conclude(jobs, &group.refusal);
    group.refusal.result = ncclSuccess;
    return result;
}

ncclResult_t group_add_job(const job_order *order)
{
    PASS_ON(job_begin(order, &group.jobs));
    return group.depth > 0 ? ncclSuccess : conclude();
}

ncclResult_t group_add_job_with_child(job_order *order, bool blocking, bool on_host)
{
    ncclResult_t result = record_open(blocking, on_host, &order->child);
    if (result == ncclSuccess)
        return group_add_job(order);
    job_order_drop(order);
    return result;
}

ncclResult_t group_settle(ncclComm_t handle, record **found)
{
    PASS_ON(record_find(handle, found));
    if (group.jobs && record_has_jobs(*found))
        return report(ncclInvalidUsage,
                      "the group that starts or splits a communicator must end before its use");
    return record_settle(handle, found);
}

EXPORT(ncclResult_t, ncclGroupStart, void)
{
    PASS_ON(result_of(rdl_group_start()));
    group.depth++;
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclGroupEnd, void)
{
    if (group.depth == 0)
        return report(ncclInvalidUsage, "ncclGroupEnd: this thread has no open group");
    if (--group.depth > 0 || (!group.jobs && group.refusal.result == ncclSuccess))
        return result_of(rdl_group_end());
    records_lock();
    ncclResult_t result = records_unlock(conclude());
    rdl_status status = rdl_group_end();
    bool failed = result != ncclSuccess && result != ncclInProgress;
    return failed || status == RDL_OK ? result : report_failure(status);
}

/* It still ends the group, so that a client which can do without the estimate goes on. */
EXPORT(ncclResult_t, ncclGroupSimulateEnd, void *estimate)
{
    (void)estimate;
    (void)group_heed(report(ncclInvalidUsage, "ncclGroupSimulateEnd is not available in Roundel"));
    if (group.depth > 0)
        (void)ncclGroupEnd();
    return ncclInvalidUsage;
}
