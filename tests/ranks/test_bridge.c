/* Device communicators across hosts, whose calls go through pinned slots in rounds. */
#include "harness/failure.h"
#include "harness/proc.h"
#include "harness/recorder.h"

#define BRIDGED "transport=tcp interface=lo staging=64KiB"
/* These bring their own network. */
#define BRIDGED_SCENARIO .settings = BRIDGED, .one_host = true

enum {
    COUNT = 70001, /* five rounds of floats */
    DONE = 0       /* a mark */
};

/* The sum cannot start before rank 2's message, which is sent only after the split. */
static void a_split_passes_queued_calls(rank *me)
{
    float *values = own_floats(me, COUNT);
    float *note = own_floats(me, 1);
    rank other = on_comm(me, duplicate(me, NULL));
    CHECK_OK(rdl_stream_create(me->device, &other.stream));
    if (me->index == 0) {
        rank first = on_comm(me, other.comm);
        CHECK_OK(recv_floats(&first, note, 1, 2));
    }
    CHECK_OK(sum_floats(me, values, COUNT));
    size_t offsets[MOST_RANKS + 1];
    CHECK_OK(rdl_all_gather_offsets(me->comm, 2, offsets));
    CHECK_EQUAL(offsets[me->size], 2 * me->size);
    rdl_comm *part = duplicate(me, NULL);
    if (me->index == 2)
        CHECK_OK(send_floats(&other, note, 1, 0));
    CHECK_FLOATS(me, values, COUNT, triangle(me->size));
    CHECK_WORKS(me, part);
    CHECK_OK(rdl_comm_destroy(part));
    CHECK_OK(rdl_comm_destroy(other.comm));
    CHECK_OK(rdl_stream_destroy(me->device, other.stream));
}

/* Only ranks 1 and 2 have more than one round's worth for each other. */
static size_t lopsided_count(int from, int to)
{
    return from == 1 && to == 2 ? COUNT : from == 2 && to == 1 ? COUNT / 3 : (size_t)to;
}

static rdl_status exchange_lopsided(rank *me, float *send, float *recv, size_t surplus)
{
    size_t send_counts[MOST_RANKS], recv_counts[MOST_RANKS], offsets[MOST_RANKS];
    for (int r = 0; r < me->size; r++) {
        send_counts[r] = lopsided_count(me->index, r);
        recv_counts[r] = lopsided_count(r, me->index) + (me->index == 2 && r == 1 ? surplus : 0);
        offsets[r] = (size_t)r * 2 * COUNT;
    }
    return rdl_all_to_all_v(me->comm, send, send_counts, offsets, recv, recv_counts, offsets,
                            RDL_FLOAT32, me->stream);
}

static void ranks_need_different_rounds(rank *me)
{
    size_t total = (size_t)me->size * 2 * COUNT;
    float *send = own_floats(me, total);
    float *recv = allocate_floats(me, total, -1);
    rank view = *me;
    view.stream = NULL; /* which the ranks of a process share */
    meet(me);
    CHECK_OK(exchange_lopsided(&view, send, recv, 0));
    CHECK_OK(sum_floats(&view, send, COUNT));
    CHECK_FLOATS(&view, send, COUNT, triangle(me->size));
    for (int r = 0; r < me->size; r++) {
        float *block = recv + (size_t)r * 2 * COUNT;
        CHECK_FLOATS(&view, block, lopsided_count(r, me->index), (float)(r + 1));
        CHECK_FLOATS(&view, block + lopsided_count(r, me->index), 1, -1);
    }
}

static void a_mismatch_shows_whole_counts(rank *me)
{
    float *send = own_floats(me, (size_t)me->size * 2 * COUNT);
    float *recv = own_floats(me, (size_t)me->size * 2 * COUNT);
    meet(me);
    (void)(me->variant ? exchange_lopsided(me, send, recv, 1)
                       : sum_floats(me, send, COUNT + (me->index == 2)));
    CHECK_STATUS(await_error(me->comm), RDL_MISMATCH);
    CHECK_ERROR_SAYS("70001 float32");
    CHECK_ERROR_SAYS("70002 float32");
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
}

static recording *capture_shift_and_sum(rank *me, float *values, float *passed)
{
    recorder_begin();
    CHECK_OK(shift_floats(me, values, passed, COUNT));
    CHECK_OK(sum_floats(me, values, COUNT));
    return recorder_end();
}

static void replays_mix_with_calls(rank *me)
{
    recorder_join(me, BRIDGED, false);
    float *values = own_floats(me, COUNT);
    float *passed = own_floats(me, COUNT);
    recording *graph = capture_shift_and_sum(me, values, passed);
    for (int turn = 1; turn <= 3; turn++) {
        fill_floats(me, values, COUNT, (float)(turn * (me->index + 1)));
        sleep_seconds(0.01 * me->index);
        recording_replay(graph, NULL);
        CHECK_OK(sum_floats(me, values, COUNT));
        CHECK_FLOATS(me, values, COUNT, (float)(turn * me->size) * triangle(me->size));
        CHECK_FLOATS(me, passed, COUNT, (float)(turn * (previous_rank(me) + 1)));
    }
    meet(me);
    CHECK_OK(rdl_comm_destroy(me->comm));
    me->comm = NULL;
    recording_replay(graph, me->stream); /* on memory that the graph still holds */
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    size_t held = shared_mapping_bytes();
    recording_destroy(graph);
    CHECK_SOON(shared_mapping_bytes() < held);
}

static void an_abort_frees_a_replay(rank *me)
{
    recorder_join(me, BRIDGED, false);
    recording *graph = capture_shift_and_sum(me, own_floats(me, COUNT), own_floats(me, COUNT));
    meet(me);
    if (me->index == 0) {
        bool busy = false;
        recording_replay(graph, me->stream);
        CHECK_SOON(rdl_comm_busy(me->comm, &busy) == RDL_OK && busy);
        mark(DONE);
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        CHECK_STATUS(rdl_comm_error(me->comm), RDL_ABORTED);
    } else {
        await_marks(DONE, 1);
        CHECK_OK(rdl_comm_abort(me->comm));
    }
    recording_destroy(graph);
}

static void pageable_memory_works_but_is_not_captured(rank *me)
{
    recorder_join(me, BRIDGED, true);
    float *values = own_floats(me, COUNT);
    float *passed = own_floats(me, COUNT);
    CHECK_OK(shift_floats(me, values, passed, COUNT));
    CHECK_OK(sum_floats(me, passed, COUNT));
    CHECK_FLOATS(me, passed, COUNT, triangle(me->size));
    meet(me);
    recorder_begin();
    CHECK_STATUS(sum_floats(me, values, COUNT), RDL_INVALID_USAGE);
    CHECK_ERROR_SAYS("pageable");
    recording_destroy(recorder_end());
}

static const scenario scenarios[] = {
    /* CUDA may put its two streams in one hardware queue. */
    {SCENARIO(a_split_passes_queued_calls, CPU, PROCESSES, 3), BRIDGED_SCENARIO},
    {SCENARIO(ranks_need_different_rounds, CPU | CUDA, CONCURRENT, 4), BRIDGED_SCENARIO},
    {VARIANT("a_mismatch_shows_whole_counts/sum", a_mismatch_shows_whole_counts, CPU | CUDA,
             PROCESSES | THREADS, 3),
     BRIDGED_SCENARIO, .fails = true},
    {VARIANT("a_mismatch_shows_whole_counts/all_to_all_v", a_mismatch_shows_whole_counts,
             CPU | CUDA, PROCESSES | THREADS, 3),
     BRIDGED_SCENARIO, .fails = true, .variant = 1},
    {SCENARIO(replays_mix_with_calls, CPU, PROCESSES, 3), .unjoined = true, .one_host = true},
    {SCENARIO(an_abort_frees_a_replay, CPU, PROCESSES, 2), .unjoined = true, .one_host = true,
     .fails = true},
    {SCENARIO(pageable_memory_works_but_is_not_captured, CPU, PROCESSES, 2), .unjoined = true,
     .one_host = true, .fails = true},
};

SUITE(bridge, scenarios);
