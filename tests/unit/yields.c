/* When a wait yields, on a clock that moves only as the wait yields and sleeps. */
#include <poll.h>

#include "base/wait.h"
#include "unit.h"
#include "wrap.h"

#define TIME_SLICE (3 * MILLISECOND)

static int64_t now = SECOND;
static int yields;
static int slow_every;

STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = clock_timespec(now);
    return 0;
}

STAND_IN(int, sched_yield, void)
{
    now += ++yields % slow_every ? MICROSECOND : TIME_SLICE;
    return 0;
}

STAND_IN(int, ppoll, struct pollfd *watched, nfds_t count, const struct timespec *limit,
         const void *mask)
{
    (void)watched;
    (void)count;
    (void)mask;
    now += limit->tv_sec * SECOND + limit->tv_nsec;
    return 0;
}

/* Each wait is over as soon as any time has passed. Returns how many of them yielded. */
static int yields_in(int waits)
{
    yields = 0;
    for (int i = 0; i < waits; i++) {
        int64_t start = now;
        for (waiter w = waiter_start(NULL, true); now == start;)
            waiter_pause(&w);
    }
    return yields;
}

TEST(a_rare_slow_yield_changes_nothing)
{
    slow_every = 1000;
    assert_int_equal(yields_in(10000), 10000);
}

TEST(waits_sleep_beside_a_busy_neighbour_until_it_goes)
{
    slow_every = 2;
    assert_in_range(yields_in(100000), 1, 100);
    slow_every = 1000;
    assert_in_range(yields_in(10000), 1, 10000);
    assert_int_equal(yields_in(10000), 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rare_slow_yield_changes_nothing),
        cmocka_unit_test(waits_sleep_beside_a_busy_neighbour_until_it_goes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
