/* The calling thread's group. Roundel's own holds the calls that move data; this one adds the jobs,
 * and the refusals that Roundel never hears of. */
#ifndef ROUNDEL_NCCL_GROUP_H
#define ROUNDEL_NCCL_GROUP_H

#include "job.h"

/* Returns `result`. If that is an error and a group is open, none of its calls will start. */
ncclResult_t group_heed(ncclResult_t result);

/* Begins a job, and unless a group is open concludes it. Needs the records' lock. */
ncclResult_t group_add_job(const job_order *order);

/* The same for a job that makes a communicator, whose record this opens. */
ncclResult_t group_add_job_with_child(job_order *order, bool blocking, bool on_host);

/* record_settle(), unless that could wait for a rank which this thread has yet to start. */
ncclResult_t group_settle(ncclComm_t handle, record **found);

#endif
