/* A clock for a single thread, on which every wait is over at once. */
#include <poll.h>
#include <signal.h>

#include "base/wait.h"
#include "fuzz.h"
#include "wrap.h"

bool (*when_idle)(void);

static int64_t now = SECOND;

STAND_IN(int64_t, clock_now, void)
{
    return now += MICROSECOND;
}

STAND_IN(int64_t, clock_deadline, int64_t duration)
{
    return duration > FOREVER - now ? FOREVER : now + duration;
}

STAND_IN(void, clock_sleep, int64_t duration)
{
    now += duration + 100 * MILLISECOND;
}

STAND_IN(void, waiter_rest, waiter *w)
{
    (void)w;
    now += 100 * MILLISECOND;
}

/* Time passes also if something is ready, as that may be a peer that stays so for good. */
STAND_IN(int, poll, struct pollfd *watched, nfds_t count, int milliseconds)
{
    int ready = REAL(poll)(watched, count, 0);
    if (ready == 0 && milliseconds != 0 && when_idle && when_idle())
        ready = REAL(poll)(watched, count, 0);
    if (milliseconds != 0)
        now += ready > 0 ? 20 * MILLISECOND : milliseconds * MILLISECOND;
    return ready;
}

STAND_IN(int, ppoll, struct pollfd *watched, nfds_t count, const struct timespec *limit,
         const sigset_t *mask)
{
    (void)limit;
    (void)mask;
    return WRAP(poll)(watched, count, 500);
}
