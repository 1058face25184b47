#include "exec/device/gate.h"

#include "exec/device/state.h"

#define PATIENCE SECOND

enum {
    LOCKED = -1
};

static _Atomic int passing; /* batches being enqueued, or LOCKED */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static device_executor *executors;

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
    executors = NULL;
    unlock_list();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(lock_list, unlock_list, start_afresh);
}

void gate_add(device_executor *x)
{
    lock_list();
    x->next_in_process = executors;
    executors = x;
    unlock_list();
}

void gate_remove(device_executor *x)
{
    lock_list();
    device_executor **at = &executors;
    while (*at && *at != x)
        at = &(*at)->next_in_process;
    if (*at)
        *at = x->next_in_process;
    unlock_list();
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

bool gate_try_lock(int64_t since)
{
    int nobody = 0;
    if (!atomic_compare_exchange_strong(&passing, &nobody, LOCKED))
        return false;
    bool insistent = clock_now() - since > PATIENCE;
    bool quiet = true;
    lock_list();
    for (const device_executor *x = executors; x && quiet; x = x->next_in_process)
        quiet = watch_is_quiet(x, insistent);
    unlock_list();
    if (!quiet)
        gate_unlock();
    return quiet;
}

void gate_unlock(void)
{
    atomic_store(&passing, 0);
}
