/* Deadlines and bells. A sleep that a ring fails to end runs into the test's time limit. */
#include <pthread.h>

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
    bell b = {0};
    uint32_t heard = bell_listen(&b);
    bell_nudge(&b);
    bell_sleep(&b, heard, FOREVER);
    assert_int_not_equal(bell_listen(&b), heard);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_far_deadline_does_not_overflow),
        cmocka_unit_test(a_silent_bell_sleeps_for_its_time),
        cmocka_unit_test(a_ring_between_listening_and_sleeping_is_heard),
        cmocka_unit_test(a_ring_wakes_every_sleeper)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
