/* The slow things that a communicator does: starting, finalizing and changing its members. Each
 * runs on a thread of its own. That lets one thread start many ranks, a non-blocking call return at
 * once, and an abort free a caller who waits. One communicator's jobs run in the order of their
 * calls.
 *
 * These functions need the records' lock. */
#ifndef ROUNDEL_NCCL_JOB_H
#define ROUNDEL_NCCL_JOB_H

#include "record.h"

typedef struct job job;

typedef struct job_order {
    /* Runs without the lock. `inner` is the subject's communicator. */
    ncclResult_t (*work)(const struct job_order *order, rdl_comm *inner, rdl_comm **made);
    record *subject;    /* the communicator that it works on, or NULL */
    record *child;      /* the one that it makes, or NULL */
    ncclComm_t *place;  /* where the client keeps the child's handle */
    rdl_config *config; /* the job destroys these two */
    int *ranks;
    rdl_device *device;
    rdl_unique_id id;
    bool has_id;
    int size;
    int rank;
    int color;
    int key;
} job_order;

/* Frees what an order holds, if it will not begin. */
void job_order_drop(const job_order *order);

/* Adds the job to `list`. On failure the order's child is closed. */
ncclResult_t job_begin(const job_order *order, job **list);

/* Waits for the blocking jobs of `list`, and frees it. Returns ncclInProgress if it had others. If
 * one fails, or `kept` holds an error already, the blocking jobs' children are given up. */
ncclResult_t jobs_conclude(job *list, outcome *kept);

#endif
