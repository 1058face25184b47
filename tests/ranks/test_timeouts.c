/* Ranks that are alive but do not come. */
#include <string.h>

#include "harness/failure.h"

enum {
    COUNT = 1000
};

static double use_short_timeout(rank *me)
{
    double seconds = me->place == CUDA || SANITIZED ? 1 : 0.4;
    use_timeout(me, seconds);
    return seconds;
}

static void check_times_out(rank *me, const call *c, const char *missing)
{
    float *values = own_floats(me, COUNT);
    double timeout = use_short_timeout(me);
    double start = seconds_now();
    meet(me);
    rdl_status status = c ? settle(me, make_call(me, *c, values, values)) : await_error(me->comm);
    CHECK_STATUS(status, RDL_TIMEOUT);
    CHECK(seconds_now() - start >= timeout);
    CHECK(seconds_now() - start < timeout + 10);
    check_stays_failed(me, RDL_TIMEOUT, missing);
}

static const call sum = {RDL_ALL_REDUCE, COUNT, .type = RDL_FLOAT32};

static void the_error_lists_who_is_missing(rank *me)
{
    check_times_out(me, me->index == 0 || me->index == 2 ? &sum : NULL, "ranks 1, 3-5");
}

static void the_first_rank_is_missing(rank *me)
{
    check_times_out(me, me->index == 0 ? NULL : &sum, "rank 0");
}

static void a_message_never_comes(rank *me)
{
    const call receive = {RDL_RECV, COUNT, RDL_FLOAT32, .root = 2};
    check_times_out(me, me->index == 1 ? &receive : NULL, "rank 2");
}

static void a_stopped_rank_is_missing_and_not_dead(rank *me)
{
    float *values = own_floats(me, COUNT);
    use_short_timeout(me);
    meet(me);
    if (me->index == 0)
        stop_rank(2);
    if (me->index != 2)
        CHECK_STATUS(settle(me, sum_floats(me, values, COUNT)), RDL_TIMEOUT);
    if (me->index == 0)
        resume_rank(2);
    CHECK_STATUS(await_error(me->comm), RDL_TIMEOUT);
    check_stays_failed(me, RDL_TIMEOUT, "rank 2");
}

/* Together the calls take longer than the timeout, and so does the pause after them. */
static void only_time_without_progress_counts(rank *me)
{
    const size_t calls = 24;
    const double timeout = SANITIZED ? 2 : 1;
    float *values = own_floats(me, calls);
    use_timeout(me, timeout);
    meet(me);
    for (size_t i = 0; i < calls; i++) {
        if (me->index == 1)
            sleep_seconds(timeout / 20);
        CHECK_OK(sum_floats(me, values + i, 1));
    }
    CHECK_FLOATS(me, values, calls, triangle(me->size));
    sleep_seconds(timeout * 1.1);
    meet(me);
    CHECK_WORKS(me, me->comm);
}

static void a_warning_lists_who_is_missing(rank *me)
{
    float *values = own_floats(me, COUNT);
    reconfigure(me, "warn_after=300ms");
    meet(me);
    if (me->index != 0 && me->index != 2)
        await_logged("ranks 1, 3-5");
    CHECK_OK(sum_floats(me, values, COUNT));
    CHECK_FLOATS(me, values, COUNT, triangle(me->size));
    CHECK_CONTAINS(logged(), "warning");
}

static void the_warning_can_be_turned_off(rank *me)
{
    if (me->index == 1)
        sleep_seconds(0.3);
    CHECK_WORKS(me, me->comm);
    meet(me);
    CHECK_EQUAL(strlen(logged()), 0);
}

static const scenario scenarios[] = {
    {SCENARIO(the_error_lists_who_is_missing, HOST | CPU | CUDA, CONCURRENT, 6), .fails = true},
    {SCENARIO(the_first_rank_is_missing, EVERYWHERE, PROCESSES, 3), .fails = true},
    {SCENARIO(a_message_never_comes, HOST | CPU | CUDA, PROCESSES | THREADS, 3), .fails = true},
    {SCENARIO(a_stopped_rank_is_missing_and_not_dead, HOST | CPU, PROCESSES, 3), .fails = true},
    {SCENARIO(only_time_without_progress_counts, HOST | CPU, PROCESSES, 2)},
    {SCENARIO(a_warning_lists_who_is_missing, HOST | CPU | CUDA, PROCESSES | THREADS, 6),
     .logs = true},
    {SCENARIO(the_warning_can_be_turned_off, HOST | CPU, PROCESSES, 2),
     .settings = "warn_after=20ms log=off", .logs = true},
};

SUITE(timeouts, scenarios);
