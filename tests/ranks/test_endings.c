/* An error is reported also when no later call happens to need the rank that caused it. */
#include "harness/failure.h"

enum {
    COUNT = 1000,
    GONE = 0 /* a mark */
};

static void destroy_reports_the_work_it_waited_for(rank *me)
{
    float *values = own_floats(me, COUNT);
    if (me->index == 0)
        CHECK_OK(sum_floats(me, values, COUNT));
    meet(me);
    if (me->index == 1)
        kill_rank(1);
    CHECK_STATUS(rdl_comm_destroy(me->comm), RDL_PEER_LOST);
    me->comm = NULL;
    CHECK_ERROR_SAYS("rank 1");
}

static void synchronize_reports_an_old_death(rank *me)
{
    CHECK_WORKS(me, me->comm);
    sleep_seconds(0.3); /* the watchdog dozes off */
    meet(me);
    if (me->index == 1)
        kill_rank(1);
    sleep_seconds(0.7 * SLOWDOWN);
    CHECK_STATUS(rdl_comm_synchronize(me->comm), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 1");
}

static void sending_to_a_rank_that_has_left_fails(rank *me)
{
    float *values = own_floats(me, 1);
    if (me->index == 1) {
        CHECK_OK(rdl_comm_destroy(me->comm));
        me->comm = NULL;
        mark(GONE);
        return;
    }
    await_marks(GONE, 1);
    call c = {(rdl_collective)me->variant, 1, RDL_FLOAT32, .root = me->variant == RDL_SEND};
    (void)make_call(me, c, values, values);
    CHECK_STATUS(rdl_comm_synchronize(me->comm), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 1");
}

static void discovery_does_not_pass_for_an_all_gather(rank *me)
{
    size_t words[3] = {0};
    CHECK_STATUS(me->index == 0
                     ? rdl_all_gather_offsets(me->comm, 5, words)
                     : rdl_all_gather(me->comm, &words[2], words, sizeof *words, RDL_UINT8, NULL),
                 RDL_MISMATCH);
    CHECK_ERROR_SAYS("all_gather_offsets");
}

static void an_aborted_leader_stops_writing(rank *me)
{
    const size_t count = 16 * MIB;
    float *values = allocate_floats(me, count, 1);
    meet(me);
    for (int i = 0; i < 4; i++)
        (void)sum_floats(me, values, count);
    meet(me);
    if (me->index == 1)
        CHECK_OK(rdl_comm_abort(me->comm));
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    fill_floats(me, values, count, 77);
    meet(me);
    CHECK_FLOATS(me, values, count, 77);
    CHECK_STATUS(rdl_comm_error(me->comm), RDL_ABORTED);
}

static void busy_says_whether_work_waits(rank *me)
{
    float *values = own_floats(me, COUNT);
    bool busy = true;
    CHECK_OK(rdl_comm_busy(me->comm, &busy));
    CHECK(!busy);
    if (me->index == 1)
        meet(me);
    CHECK_OK(sum_floats(me, values, COUNT));
    if (me->index == 0) {
        CHECK_OK(rdl_comm_busy(me->comm, &busy));
        CHECK(busy);
        meet(me);
    }
    CHECK_OK(rdl_comm_synchronize(me->comm));
    CHECK_OK(rdl_comm_busy(me->comm, &busy));
    CHECK(!busy);
}

#define LEFT(title, kind)                                                                          \
    VARIANT(title "_to_a_rank_that_has_left", sending_to_a_rank_that_has_left_fails, EVERYWHERE,   \
            PROCESSES | THREADS, 2),                                                               \
        .variant = (kind), .fails = true

static const scenario scenarios[] = {
    {SCENARIO(destroy_reports_the_work_it_waited_for, DEVICES, PROCESSES, 2), .fails = true,
     .settings = "log=off"},
    {SCENARIO(synchronize_reports_an_old_death, HOST | CUDA, PROCESSES, 2), .fails = true},
    {LEFT("send", RDL_SEND)},
    {LEFT("broadcast", RDL_BROADCAST)},
    {SCENARIO(discovery_does_not_pass_for_an_all_gather, HOST, PROCESSES, 2), .fails = true},
    {SCENARIO(an_aborted_leader_stops_writing, CPU | CUDA, PROCESSES, 2), .fails = true},
    {SCENARIO(busy_says_whether_work_waits, DEVICES, PROCESSES, 2)},
};

SUITE(endings, scenarios);
