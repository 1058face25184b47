#include "base/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <roundel/roundel.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define YIELD_FOR (2 * MILLISECOND)
#define SLOW_YIELD MILLISECOND
#define SHORTEST_BAN MILLISECOND
#define LONGEST_BAN (256 * MILLISECOND)
#define FIRST_NAP (50 * MICROSECOND)
#define LONGEST_NAP_WITH_BELL (250 * MILLISECOND)
#define LONGEST_NAP_WITHOUT_BELL MILLISECOND
#define TIME_BETWEEN_HOOKS (20 * MILLISECOND)

enum {
    QUICK_YIELDS_WORTH_A_SLOW_ONE = 8
};

struct timespec clock_timespec(int64_t duration)
{
    duration = duration > 0 ? duration : 0;
    return (struct timespec){.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND};
}

int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

int64_t clock_deadline(int64_t duration)
{
    int64_t now = clock_now();
    return duration > FOREVER - now ? FOREVER : now + duration;
}

void clock_sleep(int64_t duration)
{
    struct timespec span = clock_timespec(duration);
    (void)nanosleep(&span, NULL);
}

void bell_ring(bell *b)
{
    /* Sequentially consistent, like bell_listen(): a listener either reads the new count, or has
     * set `wanted` in time to be seen here. One that read the new count and then lost its flag is
     * stopped from sleeping by the second increment. */
    atomic_fetch_add(&b->rings, 1);
    if (!atomic_load(&b->wanted))
        return;
    /* A process that dies before its system call stays counted, so later rings make theirs. */
    atomic_fetch_add(&b->wanted, BELL_WAKER);
    atomic_fetch_and(&b->wanted, ~(uint32_t)BELL_SLEEPER);
    atomic_fetch_add(&b->rings, 1);
    (void)syscall(SYS_futex, &b->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    atomic_fetch_sub(&b->wanted, BELL_WAKER);
}

uint32_t bell_listen(bell *b)
{
    uint32_t heard = atomic_load(&b->rings);
    atomic_fetch_or(&b->wanted, BELL_SLEEPER);
    return heard;
}

void bell_sleep(bell *b, uint32_t heard, int64_t duration)
{
    struct timespec span = clock_timespec(duration);
    (void)syscall(SYS_futex, &b->rings, FUTEX_WAIT, heard, duration == FOREVER ? NULL : &span, NULL,
                  0);
}

static _Thread_local void (*wait_hook)(void *context);
static _Thread_local void *wait_hook_context;

void rdl_set_wait_hook(void (*hook)(void *context), void *context)
{
    wait_hook = hook;
    wait_hook_context = context;
}

void wait_run_hook(int64_t *since)
{
    if (!wait_hook || clock_now() - *since < TIME_BETWEEN_HOOKS)
        return;
    wait_hook(wait_hook_context);
    *since = clock_now();
}

static void nap(waiter *w)
{
    int64_t longest = w->bell ? LONGEST_NAP_WITH_BELL : LONGEST_NAP_WITHOUT_BELL;
    if (!w->bell) {
        struct timespec span = clock_timespec(w->nap < longest ? w->nap : longest);
        struct pollfd readable = {.fd = w->socket ? *w->socket : -1, .events = POLLIN};
        (void)ppoll(&readable, 1, &span, NULL);
    } else if (!w->listening) {
        /* The caller checks its condition once more between listening and sleeping. */
        w->heard = bell_listen(w->bell);
        w->listening = true;
        return;
    } else {
        bell_sleep(w->bell, w->heard, w->nap);
        w->listening = false;
        /* After a ring, the race that bell_nudge() describes is open again. */
        if (atomic_load_explicit(&w->bell->rings, memory_order_relaxed) != w->heard) {
            w->nap = FIRST_NAP;
            return;
        }
    }
    w->nap = w->nap > longest / 4 ? longest : w->nap * 4;
}

/* A yield to a thread that never waits loses a whole time slice, whereas a sleeper gets its core
 * back when it is woken. So this thread stops yielding for a while, and for longer each time, when
 * slow yields come so often that they cost more than the quick ones save. */
static _Thread_local struct {
    uint64_t quick_yields; /* since the last slow one */
    int64_t length;
    int64_t ends;
} ban;

static void yield(int64_t now)
{
    (void)sched_yield();
    int64_t back = clock_now();
    if (back - now < SLOW_YIELD) {
        ban.quick_yields++;
        return;
    }
    if (ban.quick_yields >= QUICK_YIELDS_WORTH_A_SLOW_ONE)
        ban.length = 0;
    else if (ban.length < LONGEST_BAN)
        ban.length = ban.length ? 4 * ban.length : SHORTEST_BAN;
    ban.quick_yields = 0;
    ban.ends = back + ban.length;
}

void waiter_rest(waiter *w)
{
    if (w->nap) {
        nap(w);
        wait_run_hook(&w->yield_until);
        return;
    }
    int64_t now = clock_now();
    if (w->pauses++ == w->spins)
        w->yield_until = now + YIELD_FOR;
    if (now < ban.ends || now > w->yield_until) {
        w->nap = FIRST_NAP;
        w->listening = false;
    } else {
        yield(now);
    }
}
