#include "record.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Above every address, so that a pointer from NVIDIA's library never passes for a handle. */
#define FIRST_SERIAL (UINT64_C(0x4e43) << 48)

record records[RECORD_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uintptr_t serial = FIRST_SERIAL;
static size_t high_water;

/* A forked child has none of the threads that its parent's records wait for. */
static void start_afresh(void)
{
    memset(records, 0, high_water * sizeof *records);
    (void)pthread_mutex_init(&lock, NULL);
    (void)pthread_cond_init(&changed, NULL);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, start_afresh);
}

void records_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

ncclResult_t records_unlock(ncclResult_t result)
{
    (void)pthread_mutex_unlock(&lock);
    return result;
}

void records_wait(void)
{
    /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c): the callers loop. */
    (void)pthread_cond_wait(&changed, &lock);
}

ncclResult_t record_open(bool blocking, bool on_host, record **opened)
{
    size_t index = 0;
    while (index < RECORD_COUNT && records[index].holders > 0)
        index++;
    if (index == RECORD_COUNT)
        return report(ncclSystemError, "all %d communicators are in use", RECORD_COUNT);
    high_water += index == high_water;
    record *r = *opened = &records[index];
    r->blocking = blocking;
    r->finalized = r->revoked = false;
    r->holders = 1;
    serial += RECORD_COUNT;
    atomic_store(&r->on_host, on_host);
    atomic_store(&r->handle, (ncclComm_t)(serial + index));
    return ncclSuccess;
}

ncclResult_t record_find(ncclComm_t handle, record **found)
{
    *found = record_slot(handle);
    EXPECT(handle, "the communicator is NULL");
    EXPECT(atomic_load(&(*found)->handle) == handle,
           "%p is not a communicator: it was destroyed or aborted, or never was one",
           (void *)handle);
    return ncclSuccess;
}

ncclResult_t record_settle(ncclComm_t handle, record **found)
{
    for (;; records_wait()) {
        PASS_ON(record_find(handle, found));
        const record *r = *found;
        if (record_has_jobs(r))
            continue;
        if (r->inner)
            return ncclSuccess;
        return r->failure ? outcome_report(r->failure)
                          : report(ncclSystemError, "the communicator did not start");
    }
}

void record_update(record *r)
{
    atomic_store(&r->ready, record_has_jobs(r) || r->finalized ? NULL : r->inner);
    (void)pthread_cond_broadcast(&changed);
}

rdl_comm *record_close(record *r)
{
    rdl_comm *inner = r->inner;
    r->inner = NULL;
    atomic_store(&r->handle, NULL);
    record_update(r);
    record_release(r);
    return inner;
}

void record_release(record *r)
{
    if (--r->holders > 0)
        return;
    free(r->failure);
    r->failure = NULL;
    while (r->registrations) {
        registration *first = r->registrations;
        r->registrations = first->next;
        free(first);
    }
}
