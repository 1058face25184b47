/* The clock, and waiting for another thread or process: spin, then yield, then sleep on a bell. */
#ifndef ROUNDEL_BASE_WAIT_H
#define ROUNDEL_BASE_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define CACHE_LINE 64
#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define FOREVER INT64_MAX

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now = {0, 0};
    (void)clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Monotonic nanoseconds. */
int64_t clock_now(void);

/* The time `duration` from now, which may be FOREVER. */
int64_t clock_deadline(int64_t duration);
void clock_sleep(int64_t duration);
struct timespec clock_timespec(int64_t duration);

/* Wakes sleepers in any process that maps it. All zeros is a valid bell. */
typedef struct bell {
    _Atomic uint32_t rings;
    _Atomic uint32_t wanted; /* BELL_SLEEPER, plus a BELL_WAKER for each ring that is under way */
} bell;

enum {
    BELL_SLEEPER = 1, /* someone may be asleep */
    BELL_WAKER = 2
};

/* Wakes every sleeper. What the caller wrote before is visible to whoever sees the new count. */
void bell_ring(bell *b);

/* Sleeps unless the bell was rung since bell_listen() gave `heard`, for at most `duration`. */
uint32_t bell_listen(bell *b);
void bell_sleep(bell *b, uint32_t heard, int64_t duration);

/* Rings only if someone sleeps. There is no fence between the caller's stores and this load, as
 * one would cost more than a small message does. So a ring can be lost, but only to a waiter that
 * is just dozing off, and waiter_pause() keeps its first sleep short for that reason. */
static inline void bell_nudge(bell *b)
{
    if (__builtin_expect(atomic_load_explicit(&b->wanted, memory_order_relaxed) & BELL_SLEEPER, 0))
        bell_ring(b);
}

/* Runs this thread's hook (rdl_set_wait_hook) if it is due. `since` starts as the time at which the
 * wait began. waiter_pause() does this; a wait that sleeps in another way does it after each sleep.
 */
void wait_run_hook(int64_t *since);

/* The state of one wait: `while (!condition) waiter_pause(&w);`. */
typedef struct waiter {
    bell *bell;      /* NULL if nobody rings; sleeps then stay short */
    uint32_t spins;  /* pauses to spin for before the first yield */
    uint32_t pauses; /* the rest starts as zero */
    uint32_t heard;
    bool listening;
    int64_t yield_until;
    int64_t nap;
    const int
        *socket; /* without a bell: a sleep also ends when this is readable, unless it is -1 */
} waiter;

/* Spinning only pays when the rank being waited for has a core of its own. */
static inline waiter waiter_start(bell *b, bool crowded)
{
    return (waiter){.bell = b, .spins = crowded ? 0 : 2000};
}

/* Call after progress, so that the next pause starts from spinning again. */
static inline void waiter_reset(waiter *w)
{
    w->pauses = 0;
    w->nap = 0;
}

void waiter_rest(waiter *w);

static inline void processor_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static inline void waiter_pause(waiter *w)
{
    if (w->pauses >= w->spins) {
        waiter_rest(w);
        return;
    }
    w->pauses++;
    processor_relax();
}

#endif
