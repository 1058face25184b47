/* A rank aborts. Where a scenario has a variant, it is that rank. */
#include "harness/failure.h"
#include "harness/network.h"

enum {
    COUNT = 1000
};

enum mark {
    READY,
    REFILLED
};

static void *abort_when_ready(void *argument)
{
    const rank *me = argument;
    await_marks(READY, me->size - 1);
    sleep_seconds(0.03);
    note_fault();
    CHECK_OK(rdl_comm_abort(me->comm));
    return NULL;
}

/* Rank 1 never calls, so the others stay in their calls until the abort. */
static void abort_waiting_calls(rank *me, int calls, bool messages)
{
    float *send = own_floats(me, COUNT);
    float *recv = allocate_floats(me, COUNT, -1);
    const call c = {messages ? RDL_RECV : RDL_ALL_REDUCE, COUNT, RDL_FLOAT32, .root = 1};
    /* Only on a device, and only with no peer in the process, do calls return before rank 1's. */
    const bool enqueues = me->device && me->layout == PROCESSES;
    pthread_t helper = me->index == me->variant ? start_helper(abort_when_ready, me) : 0;
    meet(me);
    if (me->index != 1) {
        for (int i = 0; i < calls && enqueues; i++)
            CHECK_OK(make_call(me, c, send, recv));
        mark(READY);
        if (enqueues)
            CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        else
            CHECK_STATUS(settle(me, make_call(me, c, send, recv)), RDL_ABORTED);
        CHECK_STATUS(rdl_comm_error(me->comm), RDL_ABORTED);
    }
    CHECK_STATUS(await_error(me->comm), RDL_ABORTED);
    CHECK_PROMPT();
    check_stays_failed(me, RDL_ABORTED, rank_name(me->variant));
    if (me->index == me->variant)
        join_helper(helper);
    meet(me);
    /* Across hosts, a freed stream goes on to copy out whatever the pinned memory holds. */
    if (!(messages && me->device && network_is_used()))
        check_nothing_received(me, recv, COUNT);
}

static void queued_collectives(rank *me)
{
    abort_waiting_calls(me, 100, false);
}

static void queued_receives(rank *me)
{
    abort_waiting_calls(me, 10, true);
}

static void amid_running_calls(rank *me)
{
    float *values = allocate_floats(me, 100 * (size_t)COUNT, 0);
    rdl_status status = RDL_OK;
    pthread_t helper = me->index == 1 ? start_helper(abort_when_ready, me) : 0;
    if (me->index != 1)
        mark(READY);
    for (size_t i = 0; status == RDL_OK; i++) {
        status = sum_floats(me, values, i % 2 ? 1 : 100 * COUNT);
        if (i % 8 == 0)
            status = settle(me, status);
    }
    CHECK_STATUS(status, RDL_ABORTED);
    CHECK_PROMPT();
    check_stays_failed(me, RDL_ABORTED, "rank 1");
    if (me->index == 1)
        join_helper(helper);
}

static void the_first_error_stands_and_stays_in_its_communicator(rank *me)
{
    rank part = on_comm(me, duplicate(me, NULL));
    meet(me);
    if (me->index == 1)
        CHECK_OK(rdl_comm_abort(part.comm));
    meet(me);
    /* Between hosts, the first error is the first that arrives. */
    if (network_is_used())
        await_error(part.comm);
    CHECK_OK(rdl_comm_abort(part.comm));
    check_stays_failed(&part, RDL_ABORTED, "rank 1");
    CHECK_WORKS(me, me->comm);
    CHECK_OK(rdl_comm_destroy(part.comm));
    reconfigure(me, NULL);
    CHECK_WORKS(me, me->comm);
}

static void *abort_both(void *argument)
{
    const rank *views = argument;
    sleep_seconds(0.03);
    CHECK_OK(rdl_comm_abort(views[views->variant].comm));
    CHECK_OK(rdl_comm_abort(views[!views->variant].comm));
    return NULL;
}

/* Rank 0 gets all the way through destroying both while its peer is stopped. */
static void two_communicators_with_a_stopped_peer(rank *me)
{
    rank views[] = {on_comm(me, duplicate(me, NULL)), on_comm(me, duplicate(me, NULL))};
    float *values[] = {own_floats(me, COUNT), own_floats(me, COUNT)};
    meet(me);
    if (me->index == 0) {
        stop_rank(1);
        pthread_t helper = start_helper(abort_both, views);
        rdl_status made[2];
        for (int i = 0; i < 2; i++)
            made[i] = sum_floats(&views[i], values[i], COUNT);
        for (int i = 0; i < 2; i++)
            CHECK_STATUS(settle(&views[i], made[i]), RDL_ABORTED);
        join_helper(helper);
    }
    for (int i = 0; i < 2; i++) {
        CHECK_STATUS(await_error(views[i].comm), RDL_ABORTED);
        check_stays_failed(&views[i], RDL_ABORTED, "rank 0");
        CHECK_OK(rdl_comm_destroy(views[i].comm));
    }
    if (me->index == 0)
        resume_rank(1);
    CHECK_WORKS(me, me->comm);
}

/* The leader has enqueued the call and mapped the follower's buffer by the time it is stopped. */
static void a_leader_that_resumes_writes_nothing(rank *me)
{
    float *values = own_floats(me, COUNT);
    for (int i = 0; i < 3; i++)
        CHECK_OK(settle(me, sum_floats(me, values, COUNT)));
    if (me->index == 0) {
        CHECK_OK(sum_floats(me, values, COUNT));
        mark(READY);
        await_marks(REFILLED, 1);
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    } else {
        await_marks(READY, 1);
        stop_rank(0);
        CHECK_OK(sum_floats(me, values, COUNT));
        sleep_seconds(0.03);
        CHECK_OK(rdl_comm_abort(me->comm));
        fill_floats(me, values, COUNT, -1);
        mark(REFILLED);
        resume_rank(0);
    }
    check_stays_failed(me, RDL_ABORTED, "rank 1");
    meet(me);
    if (me->index == 1)
        CHECK_FLOATS(me, values, COUNT, -1);
}

#define BY(aborter, function)                                                                      \
    VARIANT(#function "/by_rank" #aborter, function, EVERYWHERE, CONCURRENT, 3),                   \
        .variant = (aborter), .fails = true
#define STOPPED(title)                                                                             \
    VARIANT("two_communicators_with_a_stopped_peer/" title, two_communicators_with_a_stopped_peer, \
            EVERYWHERE, PROCESSES, 2)

static const scenario scenarios[] = {
    {BY(0, queued_collectives)},
    {BY(1, queued_collectives)},
    {BY(2, queued_collectives)},
    {BY(1, queued_receives)},
    {BY(2, queued_receives)},
    {SCENARIO(amid_running_calls, EVERYWHERE, CONCURRENT, 4), .fails = true},
    {SCENARIO(the_first_error_stands_and_stays_in_its_communicator, EVERYWHERE, CONCURRENT, 3)},
    {STOPPED("in_order")},
    {STOPPED("reversed"), .variant = 1},
    {SCENARIO(a_leader_that_resumes_writes_nothing, DEVICES, PROCESSES, 2), .fails = true,
     .one_host = true},
};

SUITE(aborts, scenarios);
