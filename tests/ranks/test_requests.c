/* Work that goes on in the background on host communicators. */
#include "harness/failure.h"

enum {
    COUNT = 300001,
    SUBMITTED = 0 /* a mark */
};

static rdl_request *submit_sum(const rank *me, float *values, size_t count)
{
    rdl_request *request = NULL;
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(me, values, count));
    CHECK_OK(rdl_group_submit(&request));
    return request;
}

static bool is_done(rdl_request *request)
{
    bool done = false;
    CHECK_OK(rdl_request_test(request, &done));
    return done;
}

static void submit_and_test_do_not_block(rank *me)
{
    float *values = own_floats(me, COUNT);
    if (me->index != 0)
        await_marks(SUBMITTED, 1);
    rdl_request *request = submit_sum(me, values, COUNT);
    if (me->index == 0) {
        CHECK(!is_done(request));
        mark(SUBMITTED);
    }
    CHECK_SOON(is_done(request));
    CHECK_FLOATS(me, values, COUNT, triangle(me->size));
    CHECK(is_done(request));
    CHECK_OK(rdl_request_wait(request));
}

/* The others finish a blocking call while rank 0 stays out of the library. */
static void progress_needs_no_call(rank *me)
{
    float *values = own_floats(me, COUNT);
    rdl_request *request = me->index == 0 ? submit_sum(me, values, COUNT) : NULL;
    if (!request)
        CHECK_OK(sum_floats(me, values, COUNT));
    meet(me);
    if (request)
        CHECK_OK(rdl_request_wait(request));
    CHECK_FLOATS(me, values, COUNT, triangle(me->size));
}

static void many_requests_awaited_in_any_order(rank *me)
{
    rdl_request *requests[100];
    float *values = own_floats(me, LENGTH(requests) * 500);
    for (size_t i = 0; i < LENGTH(requests); i++)
        requests[i] = submit_sum(me, values + i * 500, 500);
    for (size_t turn = 0; turn < LENGTH(requests); turn++) {
        size_t i = me->index % 2 ? turn : LENGTH(requests) - 1 - turn;
        CHECK_OK(rdl_request_wait(requests[i]));
        CHECK_FLOATS(me, values + i * 500, 500, triangle(me->size));
    }
}

static void a_blocking_call_follows_a_request(rank *me)
{
    float *values = own_floats(me, COUNT);
    rdl_request *request = submit_sum(me, values, COUNT);
    CHECK_WORKS(me, me->comm);
    CHECK_OK(rdl_request_wait(request));
    CHECK_FLOATS(me, values, COUNT, triangle(me->size));
}

/* As with MPI_Irecv: every rank posts its receive, and only then sends. */
static void a_posted_receive_does_not_hold_up_a_send(rank *me)
{
    rdl_request *request = NULL;
    float *send = own_floats(me, COUNT);
    float *recv = allocate_floats(me, COUNT, 0);
    CHECK_OK(rdl_group_start());
    CHECK_OK(recv_floats(me, recv, COUNT, previous_rank(me)));
    CHECK_OK(rdl_group_submit(&request));
    CHECK_OK(send_floats(me, send, COUNT, next_rank(me)));
    CHECK_OK(rdl_request_wait(request));
    CHECK_FLOATS(me, recv, COUNT, (float)(previous_rank(me) + 1));
}

static void communicators_progress_independently(rank *me)
{
    rank views[] = {*me, on_comm(me, duplicate(me, NULL))};
    float *values[] = {own_floats(me, COUNT), own_floats(me, COUNT)};
    int first = me->index % 2;
    rdl_request *request = submit_sum(&views[first], values[first], COUNT);
    CHECK_OK(rdl_request_wait(submit_sum(&views[!first], values[!first], COUNT)));
    CHECK_OK(rdl_request_wait(request));
    CHECK_FLOATS(me, values[0], COUNT, triangle(me->size));
    CHECK_FLOATS(me, values[1], COUNT, triangle(me->size));
    CHECK_OK(rdl_comm_destroy(views[1].comm));
}

static void one_thread_submits_for_each_rank(rank *me)
{
    rdl_request *requests[MOST_RANKS];
    float *values[MOST_RANKS] = {0};
    for (int r = 0; r < me->driven; r++) {
        values[r] = own_floats(&me[r], COUNT);
        requests[r] = submit_sum(&me[r], values[r], COUNT);
    }
    for (int r = 0; r < me->driven; r++) {
        CHECK_OK(rdl_request_wait(requests[r]));
        CHECK_FLOATS(me, values[r], COUNT, triangle(me->size));
    }
}

static void synchronize_and_destroy_wait_for_requests(rank *me)
{
    rdl_status (*const waits[])(rdl_comm *) = {rdl_comm_synchronize, rdl_comm_destroy};
    for (size_t i = 0; i < LENGTH(waits); i++) {
        float *values = own_floats(me, COUNT);
        if (me->index == 1)
            sleep_seconds(0.03);
        rdl_request *request = submit_sum(me, values, COUNT);
        CHECK_OK(waits[i](me->comm));
        CHECK_FLOATS(me, values, COUNT, triangle(me->size));
        CHECK_OK(rdl_request_wait(request));
    }
    me->comm = NULL;
}

static void misuse(rank *me)
{
    rdl_request *request = NULL;
    bool done = false;
    CHECK_STATUS(rdl_group_submit(&request), RDL_INVALID_USAGE);
    CHECK_REFUSED(rdl_request_test(NULL, &done));
    CHECK_REFUSED(rdl_request_wait(NULL));
    CHECK_OK(rdl_group_start());
    CHECK_REFUSED(sum_floats(me, NULL, 1));
    CHECK_REFUSED(rdl_group_submit(&request));
    CHECK_OK(rdl_group_start());
    CHECK_OK(rdl_group_submit(&request));
    CHECK_OK(rdl_request_wait(request));
    CHECK_WORKS(me, me->comm);
}

static void devices_have_no_requests(rank *me)
{
    rdl_request *request = NULL;
    float *values = own_floats(me, 10);
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(me, values, 10));
    CHECK_STATUS(rdl_group_submit(&request), RDL_INVALID_USAGE);
    CHECK_WORKS(me, me->comm);
    CHECK_FLOATS(me, values, 10, (float)(me->index + 1));
}

static void an_abort_ends_every_request(rank *me)
{
    rdl_request *requests[100];
    float *values = own_floats(me, LENGTH(requests));
    if (me->index == 1) {
        await_marks(SUBMITTED, me->size - 1);
        CHECK_OK(rdl_comm_abort(me->comm));
        return;
    }
    for (size_t i = 0; i < LENGTH(requests); i++)
        requests[i] = submit_sum(me, values + i, 1);
    mark(SUBMITTED);
    for (size_t i = 0; i < LENGTH(requests); i++) {
        CHECK_STATUS(rdl_request_wait(requests[i]), RDL_ABORTED);
        CHECK_ERROR_SAYS("rank 1");
    }
}

static void a_test_reports_a_death(rank *me)
{
    bool done = false;
    rdl_status status = RDL_OK;
    if (me->index == 1) {
        await_marks(SUBMITTED, me->size - 1);
        kill_rank(1);
    }
    rdl_request *request = submit_sum(me, own_floats(me, COUNT), COUNT);
    mark(SUBMITTED);
    CHECK_SOON((status = rdl_request_test(request, &done), done));
    CHECK_PROMPT();
    CHECK_STATUS(status, RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 1");
    CHECK_STATUS(rdl_request_wait(request), RDL_PEER_LOST);
}

static const scenario scenarios[] = {
    {SCENARIO(submit_and_test_do_not_block, HOST, CONCURRENT, 3)},
    {SCENARIO(progress_needs_no_call, HOST, CONCURRENT, 3)},
    {SCENARIO(many_requests_awaited_in_any_order, HOST, CONCURRENT, 3)},
    {SCENARIO(a_blocking_call_follows_a_request, HOST, CONCURRENT, 3)},
    {SCENARIO(a_posted_receive_does_not_hold_up_a_send, HOST, CONCURRENT, 2, 3)},
    {SCENARIO(communicators_progress_independently, HOST, CONCURRENT, 3)},
    {SCENARIO(one_thread_submits_for_each_rank, HOST, ONE_THREAD, 1, 3)},
    {SCENARIO(synchronize_and_destroy_wait_for_requests, HOST, CONCURRENT, 3)},
    {SCENARIO(misuse, HOST, PROCESSES, 2)},
    {SCENARIO(devices_have_no_requests, CPU | CUDA, PROCESSES, 2)},
    {SCENARIO(an_abort_ends_every_request, HOST, CONCURRENT, 3), .fails = true},
    {SCENARIO(a_test_reports_a_death, HOST, PROCESSES, 3), .fails = true},
};

SUITE(requests, scenarios);
