/* Calls on devices: in stream order, and without blocking their caller. */
#include "harness/memory.h"

enum {
    COUNT = 1000,
    ENQUEUED = 0 /* a mark */
};

static rank on_new_stream(const rank *me)
{
    rank view = *me;
    CHECK_OK(rdl_stream_create(me->device, &view.stream));
    return view;
}

/* The late rank makes its first call only after the others have returned from their last. */
static void check_returns_before(rank *me, int late, memory_kind kind)
{
    size_t bytes = sizeof(float) * COUNT * me->size;
    float *send = allocate_as(me, kind, bytes);
    float *recv = allocate_as(me, kind, bytes);
    fill_floats(me, send, bytes / sizeof *send, (float)(me->index + 1));
    int enqueued = marks(ENQUEUED);
    meet(me);
    if (me->index == late)
        await_marks(ENQUEUED, enqueued + me->size - 1);
    for (rdl_collective c = RDL_ALL_REDUCE; c <= RDL_BARRIER; c++) {
        set_context("%s in %s memory, with rank %d late", rdl_collective_name(c),
                    memory_kind_name(kind), late);
        CHECK_OK(make_call(me, (call){c, COUNT, RDL_FLOAT32, .root = 1}, send, recv));
    }
    set_context("a shift in %s memory, with rank %d late", memory_kind_name(kind), late);
    CHECK_OK(shift_floats(me, send, recv, COUNT));
    if (me->index != late)
        mark(ENQUEUED);
    CHECK_FLOATS(me, recv, COUNT, (float)(previous_rank(me) + 1));
    meet(me);
}

static void calls_return_before_a_late_rank_arrives(rank *me)
{
    for (int late = 0; late < me->size; late++) {
        check_returns_before(me, late, MEMORY_BUFFER);
        check_returns_before(me, late, me->place == CUDA ? MEMORY_POOL : MEMORY_ORDINARY);
        check_returns_before(me, late, me->place == CUDA ? MEMORY_PINNED : MEMORY_FOREIGN);
    }
}

/* Each call's input is copied in just before it, and its result out just after, with no wait. */
static void copies_and_calls_keep_their_order(rank *me)
{
    const size_t steps = 40;
    float *history = allocate(me, steps * COUNT * sizeof *history);
    float *work = allocate(me, COUNT * sizeof *work);
    float *passed = allocate(me, COUNT * sizeof *work);
    for (size_t i = 0; i < steps; i++)
        fill_floats(me, history + i * COUNT, COUNT, (float)(i * (me->index + 1)));
    meet(me);
    for (float *step = history; step < history + steps * COUNT; step += COUNT) {
        CHECK_OK(rdl_stream_copy(me->device, work, step, COUNT * sizeof *work, me->stream));
        CHECK_OK(shift_floats(me, work, passed, COUNT));
        CHECK_OK(sum_floats(me, passed, COUNT));
        CHECK_OK(rdl_stream_copy(me->device, step, passed, COUNT * sizeof *work, me->stream));
    }
    for (size_t i = 0; i < steps; i++)
        CHECK_FLOATS(me, history + i * COUNT, COUNT, (float)i * triangle(me->size));
}

/* Ranks change streams at different calls. Only the communicator's synchronize waits for them. */
static void streams_change_between_calls(rank *me)
{
    const size_t calls = 30;
    rank views[] = {on_new_stream(me), on_new_stream(me), on_new_stream(me)};
    float *values = allocate_as(me, me->variant, calls * COUNT * sizeof *values);
    fill_floats(me, values, calls * COUNT, (float)(me->index + 1));
    meet(me);
    for (size_t i = 0; i < calls; i++)
        CHECK_OK(sum_floats(&views[i / (me->index + 1) % 3], values + i * COUNT, COUNT));
    CHECK_OK(rdl_comm_synchronize(me->comm));
    CHECK_FLOATS(me, values, calls * COUNT, triangle(me->size));
    for (size_t i = 0; i < LENGTH(views); i++)
        CHECK_OK(rdl_stream_destroy(me->device, views[i].stream));
}

static void streams_are_destroyed_between_calls(rank *me)
{
    for (int i = 0; i < 5; i++) {
        float *values = own_floats(me, COUNT);
        rank view = on_new_stream(me);
        CHECK_OK(sum_floats(&view, values, COUNT));
        CHECK_FLOATS(&view, values, COUNT, triangle(me->size));
        CHECK_OK(rdl_stream_destroy(me->device, view.stream));
    }
    CHECK_WORKS(me, me->comm);
}

static void a_group_spans_streams(rank *me)
{
    rank other = on_new_stream(me);
    float *first = own_floats(me, COUNT);
    float *second = own_floats(me, COUNT);
    float *passed = allocate_floats(me, COUNT, 0);
    meet(me);
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(&other, first, COUNT));
    CHECK_OK(send_floats(me, second, COUNT, next_rank(me)));
    CHECK_OK(recv_floats(&other, passed, COUNT, previous_rank(me)));
    CHECK_OK(rdl_group_end());
    CHECK_FLOATS(&other, first, COUNT, triangle(me->size));
    CHECK_FLOATS(&other, passed, COUNT, (float)(previous_rank(me) + 1));
    CHECK_OK(rdl_stream_destroy(me->device, other.stream));
}

/* Ranks of one process and device then share a stream. */
static void the_default_stream(rank *me)
{
    rank views[MOST_RANKS];
    float *values[MOST_RANKS] = {0};
    float *passed[MOST_RANKS] = {0};
    for (int r = 0; r < me->driven; r++) {
        values[r] = own_floats(&me[r], COUNT);
        passed[r] = allocate_floats(&me[r], COUNT, 0);
        views[r] = me[r];
        views[r].stream = NULL;
    }
    meet(me);
    for (int step = 0; step < 2; step++) {
        CHECK_OK(rdl_group_start());
        for (int r = 0; r < me->driven; r++)
            CHECK_OK(step == 0 ? shift_floats(&views[r], values[r], passed[r], COUNT)
                               : sum_floats(&views[r], passed[r], COUNT));
        CHECK_OK(rdl_group_end());
    }
    for (int r = 0; r < me->driven; r++)
        CHECK_FLOATS(&views[r], passed[r], COUNT, triangle(me->size));
}

static void communicators_on_their_own_streams_in_any_order(rank *me)
{
    rank views[] = {*me, on_new_stream(me)};
    float *values[] = {own_floats(me, COUNT), own_floats(me, COUNT)};
    views[1].comm = duplicate(me, NULL);
    for (int turn = 0; turn < 2; turn++)
        CHECK_OK(sum_floats(&views[(turn + me->index) % 2], values[(turn + me->index) % 2], COUNT));
    for (int i = 0; i < 2; i++)
        CHECK_FLOATS(&views[i], values[i], COUNT, triangle(me->size));
    CHECK_OK(rdl_comm_destroy(views[1].comm));
    CHECK_OK(rdl_stream_destroy(me->device, views[1].stream));
}

static void a_device_scalar_is_read_in_stream_order(rank *me)
{
    static const float factors[] = {2, 3, 5};
    float *source = allocate_copy(me, factors, sizeof factors);
    float *scalar = allocate_floats(me, 1, 0);
    float *send = own_floats(me, COUNT);
    float *recv = allocate_floats(me, LENGTH(factors) * COUNT, 0);
    call sum = {RDL_ALL_REDUCE, COUNT, .type = RDL_FLOAT32};
    CHECK_OK(rdl_op_create_premul_sum(me->comm, scalar, RDL_FLOAT32, RDL_SCALAR_DEVICE, &sum.op));
    meet(me);
    if (me->index == 1)
        sleep_seconds(0.02);
    for (size_t i = 0; i < LENGTH(factors); i++) {
        CHECK_OK(rdl_stream_copy(me->device, scalar, source + i, sizeof *scalar, me->stream));
        CHECK_OK(make_call(me, sum, send, recv + i * COUNT));
    }
    CHECK_OK(rdl_op_destroy(me->comm, sum.op));
    for (size_t i = 0; i < LENGTH(factors); i++)
        CHECK_FLOATS(me, recv + i * COUNT, COUNT, factors[i] * triangle(me->size));
}

/* More calls than any table of the library's has entries, with one rank far behind at first. */
static void a_long_queue(rank *me)
{
    const size_t calls = SANITIZED ? 1100 : 2500;
    float *values = own_floats(me, calls);
    meet(me);
    if (me->index == me->variant)
        sleep_seconds(0.1);
    for (size_t i = 0; i < calls; i++)
        CHECK_OK(sum_floats(me, values + i, 1));
    CHECK_FLOATS(me, values, calls, triangle(me->size));
}

static void a_host_communicator_takes_no_stream(rank *me)
{
    float value = 1;
    CHECK_REFUSED(rdl_all_reduce(me->comm, &value, &value, 1, RDL_FLOAT32, RDL_SUM, &value));
    CHECK_ERROR_SAYS("stream");
}

static const scenario scenarios[] = {
    {SCENARIO(calls_return_before_a_late_rank_arrives, DEVICES, PROCESSES, 3)},
    {SCENARIO(copies_and_calls_keep_their_order, DEVICES, CONCURRENT, 2, 4)},
    {VARIANT("streams_change_between_calls/buffers", streams_change_between_calls, DEVICES,
             CONCURRENT, 3),
     .variant = MEMORY_BUFFER},
    {VARIANT("streams_change_between_calls/staged", streams_change_between_calls, CPU | CPUS,
             CONCURRENT, 3),
     .variant = MEMORY_ORDINARY},
    {VARIANT("streams_change_between_calls/pool", streams_change_between_calls, CUDA, CONCURRENT,
             3),
     .variant = MEMORY_POOL},
    {SCENARIO(streams_are_destroyed_between_calls, DEVICES, CONCURRENT, 3)},
    {SCENARIO(a_group_spans_streams, DEVICES, CONCURRENT, 3)},
    {SCENARIO(the_default_stream, DEVICES, CONCURRENT | ONE_THREAD, 3)},
    /* CUDA may put both streams in one hardware queue, and then promises nothing. */
    {SCENARIO(communicators_on_their_own_streams_in_any_order, CPU | CPUS, PROCESSES, 2)},
    {SCENARIO(a_device_scalar_is_read_in_stream_order, DEVICES, CONCURRENT, 3)},
    {VARIANT("a_long_queue/late_leader", a_long_queue, CPU | CUDA, PROCESSES, 2), .variant = 0},
    {VARIANT("a_long_queue/late_follower", a_long_queue, CPU | CUDA, PROCESSES, 2), .variant = 1},
    {SCENARIO(a_host_communicator_takes_no_stream, HOST, PROCESSES, 1)},
};

SUITE(streams, scenarios);
