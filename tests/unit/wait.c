/* Deadlines and bells. A sleep that a ring fails to end runs into the test's time limit. */
#include <pthread.h>
#include <roundel/roundel.h>

#include "base/wait.h"
#include "unit.h"

TEST(a_far_deadline_does_not_overflow)
{
    assert_int_equal(clock_deadline(FOREVER), FOREVER);
    assert_int_equal(clock_deadline(FOREVER - 1), FOREVER);
    int64_t before = clock_now();
    int64_t deadline = clock_deadline(SECOND);
    assert_in_range(deadline, before + SECOND, clock_now() + SECOND);
}

TEST(a_silent_bell_sleeps_for_its_time)
{
    bell b = {0};
    int64_t before = clock_now();
    bell_sleep(&b, bell_listen(&b), 20 * MILLISECOND);
    assert_true(clock_now() - before >= 20 * MILLISECOND);
}

TEST(a_ring_between_listening_and_sleeping_is_heard)
{
    bell b = {.rings = UINT32_MAX - 2}; /* and across the count's wrap */
    for (int ring = 0; ring < 4; ring++) {
        uint32_t heard = bell_listen(&b);
        bell_nudge(&b);
        bell_sleep(&b, heard, FOREVER);
        assert_int_not_equal(bell_listen(&b), heard);
    }
}

static void *sleep_until_rung(void *b)
{
    while (bell_listen(b) == 0)
        bell_sleep(b, 0, FOREVER);
    return NULL;
}

TEST(a_ring_wakes_every_sleeper)
{
    bell b = {0};
    pthread_t sleepers[3];
    for (size_t i = 0; i < LENGTH(sleepers); i++)
        assert_int_equal(pthread_create(&sleepers[i], NULL, sleep_until_rung, &b), 0);
    clock_sleep(20 * MILLISECOND);
    bell_ring(&b);
    for (size_t i = 0; i < LENGTH(sleepers); i++)
        assert_int_equal(pthread_join(sleepers[i], NULL), 0);
}

TEST(a_waker_that_died_does_not_deafen_the_bell)
{
    bell b = {0};
    pthread_t sleeper;
    assert_int_equal(pthread_create(&sleeper, NULL, sleep_until_rung, &b), 0);
    clock_sleep(20 * MILLISECOND);
    atomic_store(&b.wanted, BELL_WAKER); /* as just before its system call */
    bell_ring(&b);
    assert_int_equal(pthread_join(sleeper, NULL), 0);
}

static void count_run(void *runs)
{
    ++*(int *)runs;
}

static void *wait_without_hook(void *unused)
{
    int64_t long_ago = clock_now() - SECOND;
    wait_run_hook(&long_ago);
    return unused;
}

TEST(a_long_wait_runs_the_hook_of_its_own_thread)
{
    bell b = {0};
    pthread_t other;
    int hook_runs = 0;
    rdl_set_wait_hook(count_run, &hook_runs);
    assert_int_equal(pthread_create(&other, NULL, wait_without_hook, NULL), 0);
    assert_int_equal(pthread_join(other, NULL), 0);
    assert_int_equal(hook_runs, 0);

    int64_t before = clock_now();
    for (waiter w = waiter_start(&b, true); hook_runs < 1;)
        waiter_pause(&w);
    for (waiter w = waiter_start(NULL, true); hook_runs < 3;)
        waiter_pause(&w);
    assert_true(clock_now() - before >= 60 * MILLISECOND);

    rdl_set_wait_hook(NULL, NULL);
    wait_without_hook(NULL);
    assert_int_equal(hook_runs, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_far_deadline_does_not_overflow),
        cmocka_unit_test(a_silent_bell_sleeps_for_its_time),
        cmocka_unit_test(a_ring_between_listening_and_sleeping_is_heard),
        cmocka_unit_test(a_ring_wakes_every_sleeper),
        cmocka_unit_test(a_waker_that_died_does_not_deafen_the_bell),
        cmocka_unit_test(a_long_wait_runs_the_hook_of_its_own_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
