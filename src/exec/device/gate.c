#include "exec/device/gate.h"

#include <pthread.h>

#include "base/wait.h"

#define PATIENCE SECOND

enum {
    LOCKED = -1
};

static _Atomic int passing; /* batches being enqueued, or LOCKED */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static gate_member *members;

static void lock_list(void)
{
    (void)pthread_mutex_lock(&list_lock);
}

static void unlock_list(void)
{
    (void)pthread_mutex_unlock(&list_lock);
}

static void start_afresh(void)
{
    atomic_store(&passing, 0);
    members = NULL;
    unlock_list();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(lock_list, unlock_list, start_afresh);
}

void gate_add(gate_member *m)
{
    lock_list();
    m->next = members;
    members = m;
    unlock_list();
}

void gate_remove(gate_member *m)
{
    lock_list();
    gate_member **at = &members;
    while (*at && *at != m)
        at = &(*at)->next;
    if (*at)
        *at = m->next;
    unlock_list();
}

bool gate_all(bool (*holds)(const gate_member *m, const void *context), const void *context)
{
    bool all = true;
    lock_list();
    for (const gate_member *m = members; m && all; m = m->next)
        all = holds(m, context);
    unlock_list();
    return all;
}

void gate_enter(void)
{
    for (waiter w = waiter_start(NULL, true);; waiter_pause(&w)) {
        int count = atomic_load(&passing);
        while (count != LOCKED)
            if (atomic_compare_exchange_weak(&passing, &count, count + 1))
                return;
    }
}

void gate_exit(void)
{
    atomic_fetch_sub(&passing, 1);
}

static bool is_quiet(const gate_member *m, const void *insistent)
{
    return m->is_quiet(m->owner, *(const bool *)insistent);
}

bool gate_try_lock(int64_t since)
{
    int nobody = 0;
    if (!atomic_compare_exchange_strong(&passing, &nobody, LOCKED))
        return false;
    bool insistent = clock_now() - since > PATIENCE;
    bool quiet = gate_all(is_quiet, &insistent);
    if (!quiet)
        gate_unlock();
    return quiet;
}

void gate_unlock(void)
{
    atomic_store(&passing, 0);
}
