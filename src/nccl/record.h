/* What stands behind an ncclComm_t. The handle exists before Roundel's communicator does, since
 * start-up may go on in the background, and clients still poll it after they have aborted it. So it
 * is a serial number and not a pointer, and records are reused but never freed. */
#ifndef ROUNDEL_NCCL_RECORD_H
#define ROUNDEL_NCCL_RECORD_H

#include <stdatomic.h>

#include "report.h"

enum {
    RECORD_COUNT = 1 << 14
};

typedef struct registration {
    struct registration *next;
    void *buffer;
} registration;

typedef struct record {
    /* Read without the lock, on the way of every call. */
    _Atomic(ncclComm_t) handle; /* NULL once the client has given it up */
    _Atomic(rdl_comm *) ready;  /* `inner` while it takes calls, else NULL */
    atomic_bool on_host;

    rdl_comm *inner; /* NULL until start-up has succeeded */
    bool blocking;
    bool finalized;
    bool revoked; /* by this rank, which then wants to hear of no error */
    int holders;  /* the handle and each job; the record is free at 0 */
    unsigned jobs_begun;
    unsigned jobs_ended;
    outcome *failure; /* of the first job to fail */
    registration *registrations;
} record;

extern record records[RECORD_COUNT];

static inline record *record_slot(ncclComm_t handle)
{
    return &records[(uintptr_t)handle % RECORD_COUNT];
}

/* The communicator if it takes calls now, else NULL. */
static inline rdl_comm *record_peek(ncclComm_t handle, bool *on_host)
{
    record *r = record_slot(handle);
    /* The handle is read last: if it is still the caller's, so were the other two. */
    rdl_comm *inner = atomic_load_explicit(&r->ready, memory_order_acquire);
    *on_host = atomic_load_explicit(&r->on_host, memory_order_acquire);
    return handle && atomic_load_explicit(&r->handle, memory_order_relaxed) == handle ? inner
                                                                                      : NULL;
}

/* One lock guards all records and jobs. Unlocking returns `result`. */
void records_lock(void);
ncclResult_t records_unlock(ncclResult_t result);

/* The rest needs the lock. */

/* Sleeps until a job has ended or a handle has been closed. */
void records_wait(void);

ncclResult_t record_open(bool blocking, bool on_host, record **opened);
ncclResult_t record_find(ncclComm_t handle, record **found);

/* Finds the record and waits for its jobs. It is an error if it has no communicator then. */
ncclResult_t record_settle(ncclComm_t handle, record **found);

static inline bool record_has_jobs(const record *r)
{
    return r->jobs_begun != r->jobs_ended;
}

/* Follows every change to a record's jobs or state. */
void record_update(record *r);

/* Ends the handle, and gives the caller the communicator, if there is one, to dispose of. */
rdl_comm *record_close(record *r);
void record_release(record *r);

#endif
