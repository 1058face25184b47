/* A thread for each rank that stands for it in the roster, and turns silence into an error: a dead
 * peer, calls that differ, or work that does not move. Calls thus never read the clock. It looks
 * while there are calls and for a moment after, and otherwise sleeps. */
#ifndef ROUNDEL_COMM_WATCHDOG_H
#define ROUNDEL_COMM_WATCHDOG_H

#include "exec/executor.h"

typedef struct watchdog {
    _Atomic uint64_t activity; /* odd during a call */
    _Atomic bool dozing;
    /* The rest belongs to watchdog.c. */
    _Atomic bool holds_life;
    _Atomic bool looking;
    _Atomic bool stopping;
    bool started;
    pthread_t thread;
    roster *roster;
    const settings *settings;
    executor *executors[2];
} watchdog;

/* The two executors may be one. */
rdl_status watchdog_start(watchdog *w, roster *r, const settings *resolved, executor *main,
                          executor *beside);

/* Until this, at the end of start-up, some peers may not hold their lives yet. */
void watchdog_begin(watchdog *w);

/* Leaves the roster. Does nothing if the watchdog never started. */
void watchdog_stop(watchdog *w);

bool watchdog_sees_work(watchdog *w);

/* Looks at once, from any thread, and returns the communicator's error. */
rdl_status watchdog_inspect(watchdog *w);

void watchdog_wake(watchdog *w) __attribute__((cold));

/* Only the calling thread writes `activity`, so this needs no atomic addition. */
static inline void watchdog_call_ends(watchdog *w)
{
    uint64_t activity = atomic_load_explicit(&w->activity, memory_order_relaxed);
    atomic_store_explicit(&w->activity, activity + 1, memory_order_relaxed);
}

/* No fence: the watchdog looks at `activity` again a whole tick after it sets `dozing`. */
static inline void watchdog_call_begins(watchdog *w)
{
    watchdog_call_ends(w);
    if (__builtin_expect(atomic_load_explicit(&w->dozing, memory_order_relaxed), 0))
        watchdog_wake(w);
}

#endif
