/* All-to-all-v among processes on one device. Who copies a block depends on both ends' memory and
 * on which end came first. */
#include <string.h>

#include "harness/cuda_driver.h"
#include "harness/failure.h"
#include "harness/recorder.h"

enum {
    MOST_IN_A_BLOCK = 40000
};

/* The larger blocks do not fit in such a staging slot. */
#define UNSTAGED "staging=64K"

enum mark {
    CALLED
};

/* One rank's side of a call. The counts and the values follow from `turn`. */
typedef struct deal {
    int turn;
    call_blocks blocks;
    float *send;
    float *recv;
} deal;

static size_t count_of(int turn, int from, int to)
{
    static const size_t counts[] = {MOST_IN_A_BLOCK, 1, 0, 333, 2051, 7, MOST_IN_A_BLOCK - 5};
    return counts[(size_t)(turn + 2 * from + 3 * to) % LENGTH(counts)];
}

static float value_of(int turn, int from, int to)
{
    return (float)((turn * MOST_RANKS + from) * MOST_RANKS + to);
}

static size_t room(const rank *me)
{
    return (size_t)me->size * (MOST_IN_A_BLOCK + 1);
}

static void refill(const rank *me, const deal *d)
{
    fill_floats(me, d->recv, room(me), -1);
    for (int peer = 0; peer < me->size; peer++)
        fill_floats(me, d->send + d->blocks.send_offsets[peer], d->blocks.send_counts[peer],
                    value_of(d->turn, me->index, peer));
}

/* One float stays free after each block that is received. */
static deal make_deal(rank *me, int turn, memory_kind send, memory_kind recv)
{
    deal d = {.turn = turn,
              .send = allocate_as(me, send, room(me) * sizeof(float)),
              .recv = allocate_as(me, recv, room(me) * sizeof(float))};
    size_t sent = 0;
    size_t received = 0;
    for (int peer = 0; peer < me->size; peer++) {
        d.blocks.send_offsets[peer] = sent;
        d.blocks.recv_offsets[peer] = received;
        d.blocks.send_counts[peer] = count_of(turn, me->index, peer);
        d.blocks.recv_counts[peer] = count_of(turn, peer, me->index);
        sent += d.blocks.send_counts[peer];
        received += d.blocks.recv_counts[peer] + 1;
    }
    refill(me, &d);
    return d;
}

static rdl_status call_deal(const rank *me, const deal *d)
{
    call c = {RDL_ALL_TO_ALL_V, .type = RDL_FLOAT32, .blocks = &d->blocks};
    return make_call(me, c, d->send, d->recv);
}

static void check_deal(const rank *me, const deal *d)
{
    for (int peer = 0; peer < me->size; peer++) {
        const float *block = d->recv + d->blocks.recv_offsets[peer];
        size_t count = d->blocks.recv_counts[peer];
        set_context("turn %d, the block from rank %d", d->turn, peer);
        CHECK_FLOATS(me, block, count, value_of(d->turn, peer, me->index));
        CHECK_FLOATS(me, block + count, 1, -1);
    }
}

/* Memory that the leader cannot map, yet with which a call does not wait. */
static memory_kind unless_mapped(const rank *me, bool mapped)
{
    return mapped ? MEMORY_BUFFER : me->place == CUDA ? MEMORY_POOL : MEMORY_ORDINARY;
}

static void only_processes_have_a_leader_for_it(rank *me)
{
    bool led = me->layout == PROCESSES && me->place != CPUS;
    CHECK_CONTAINS(algorithm_for(me->comm, RDL_ALL_TO_ALL_V, 100), led ? "leader" : "direct");
}

/* Each bit of `mix` is one buffer of one rank. The ranks call strictly in turn, either way round.
 */
static void every_mix_of_memory_in_either_order(rank *me)
{
    for (int turn = 0; turn < 2 << 2 * me->size; turn++) {
        int mix = turn / 2 >> 2 * me->index;
        deal d = make_deal(me, turn, unless_mapped(me, mix & 1), unless_mapped(me, mix & 2));
        int place_in_line = turn % 2 ? me->index : me->size - 1 - me->index;
        await_marks(CALLED, turn * me->size + place_in_line);
        CHECK_OK(call_deal(me, &d));
        mark(CALLED);
        check_deal(me, &d);
        release(me, d.send);
        release(me, d.recv);
    }
}

/* A rank that takes must not read a buffer before its owner's stream has filled it, and each call
 * here sends back what the one before brought. */
static void queued_calls_pass_blocks_there_and_back(rank *me)
{
    deal deals[6];
    for (size_t i = 0; i < LENGTH(deals); i++) {
        memory_kind kind = unless_mapped(me, i % 2 || me->index != me->variant);
        deals[i] = make_deal(me, (int)i, kind, kind);
    }
    float *returned = allocate_floats(me, room(me) * LENGTH(deals), -1);
    meet(me);
    await_marks(CALLED, me->index == me->variant ? me->size - 1 : 0);
    for (size_t i = 0; i < LENGTH(deals); i++) {
        const call_blocks *b = &deals[i].blocks;
        CHECK_OK(call_deal(me, &deals[i]));
        CHECK_OK(rdl_all_to_all_v(me->comm, deals[i].recv, b->recv_counts, b->recv_offsets,
                                  returned + i * room(me), b->send_counts, b->send_offsets,
                                  RDL_FLOAT32, me->stream));
        if (i == 1)
            mark(CALLED);
    }
    for (size_t i = 0; i < LENGTH(deals); i++) {
        check_deal(me, &deals[i]);
        for (int peer = 0; peer < me->size; peer++)
            CHECK_FLOATS(me, returned + i * room(me) + deals[i].blocks.send_offsets[peer],
                         deals[i].blocks.send_counts[peer], value_of((int)i, me->index, peer));
    }
}

static void *capture_deal(rank *me, const deal *d)
{
    if (me->place == CUDA)
        cuda_capture_begin(me->stream);
    else
        recorder_begin();
    CHECK_OK(call_deal(me, d));
    return me->place == CUDA ? cuda_capture_end(me->stream) : recorder_end();
}

/* A replay overwrites the routes of a call that then comes again unchanged, and the reverse. */
static void replays_mix_with_calls(rank *me)
{
    if (me->place == CUDA && gpu_kind == RDL_DEVICE_HIP)
        skip_test("hip refuses captures");
    const char *settings = me->variant ? NULL : UNSTAGED;
    if (me->place == CUDA)
        CHECK_OK(join_as(me, me->size, me->index, settings));
    else
        recorder_join(me, settings, false);
    deal called = make_deal(me, 1, MEMORY_BUFFER, MEMORY_BUFFER);
    deal replayed = make_deal(me, 2, MEMORY_BUFFER, unless_mapped(me, me->index != 1));
    CHECK_OK(settle(me, call_deal(me, &called)));
    await_marks(CALLED, me->index);
    void *graph = capture_deal(me, &replayed);
    mark(CALLED);
    for (int again = 0; again < 3; again++) {
        refill(me, &called);
        refill(me, &replayed);
        if (me->place == CUDA)
            cuda_graph_launch(graph, me->stream);
        else
            recording_replay(graph, me->stream);
        CHECK_OK(call_deal(me, &called));
        check_deal(me, &replayed);
        check_deal(me, &called);
    }
    if (me->place == CUDA)
        cuda_graph_destroy(graph);
    else
        recording_destroy(graph);
}

/* Rank 1's stream waits to take from rank 2's, which is behind a receive that never comes. */
static void an_abort_frees_a_rank_that_would_take(rank *me)
{
    memory_kind kind = unless_mapped(me, me->index != 1);
    deal d = make_deal(me, 0, kind, kind);
    float *never = allocate_floats(me, 1, -1);
    rank other = on_comm(me, duplicate(me, NULL));
    await_marks(CALLED, me->size - 1 - me->index);
    if (me->index == 2)
        CHECK_OK(recv_floats(&other, never, 1, 0));
    CHECK_OK(call_deal(me, &d));
    mark(CALLED);
    if (me->index == 0) {
        sleep_seconds(0.05);
        CHECK_OK(rdl_comm_abort(me->comm));
    }
    CHECK_STATUS(await_error(me->comm), RDL_ABORTED);
    if (me->index == 1)
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    meet(me);
    CHECK_OK(rdl_comm_abort(other.comm));
    check_stays_failed(me, RDL_ABORTED, "rank 0");
    if (me->index == 1)
        CHECK_FLOATS(me, d.recv + d.blocks.recv_offsets[2], count_of(0, 2, 1), -1);
    if (me->index == 2)
        CHECK_FLOATS(me, d.recv, room(me), -1);
    CHECK_OK(rdl_comm_destroy(other.comm));
}

/* Rank 1 comes second, and so copies a large block into rank 0's buffer, as a message or not. */
static void nothing_is_written_once_an_abort_has_freed_the_stream(rank *me)
{
    const size_t count = 8 * MIB;
    call_blocks blocks = {0};
    (me->index ? blocks.send_counts : blocks.recv_counts)[!me->index] = count;
    call c = {me->index ? RDL_SEND : RDL_RECV, count, RDL_FLOAT32, .root = !me->index};
    if (me->variant)
        c = (call){RDL_ALL_TO_ALL_V, .type = RDL_FLOAT32, .blocks = &blocks};
    float *values = allocate_as(me, unless_mapped(me, me->index == 0), count * sizeof *values);
    float *unused = allocate_floats(me, 1, 0);
    fill_floats(me, values, count, (float)me->index);
    await_marks(CALLED, me->index);
    CHECK_OK(me->index ? make_call(me, c, values, unused) : make_call(me, c, unused, values));
    mark(CALLED);
    if (me->index == 0) {
        const volatile float *seen = values;
        while (seen[0] == 0)
            CHECK_OK(rdl_comm_error(me->comm));
        CHECK_OK(rdl_comm_abort(me->comm));
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        values[count - 1] = -1;
    }
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    meet(me);
    if (me->index == 0)
        CHECK_FLOATS(me, values + count - 1, 1, -1);
    CHECK_STATUS(rdl_comm_error(me->comm), RDL_ABORTED);
}

/* Rank 1 only waits to take from the variant, whose stream another communicator holds up. */
static void a_timeout_names_the_call_and_the_rank_that_is_held_up(rank *me)
{
    deal d = make_deal(me, 0, MEMORY_BUFFER, unless_mapped(me, me->index != 1));
    float *never = allocate_floats(me, 1, -1);
    rank other = on_comm(me, duplicate(me, NULL));
    use_timeout(me, 0.5);
    CHECK_OK(sum_floats(me, never, 0));
    if (me->index == me->variant)
        CHECK_OK(recv_floats(&other, never, 1, 1));
    await_marks(CALLED, me->index == 1 ? 2 : 0);
    CHECK_OK(call_deal(me, &d));
    mark(CALLED);
    CHECK_STATUS(await_error(me->comm), RDL_TIMEOUT);
    CHECK_ERROR_SAYS("(all_to_all_v");
    CHECK(strstr(rdl_last_error(), rank_name(me->variant)) ||
          strstr(rdl_last_error(), "a stream has not got there"));
    meet(me);
    CHECK_OK(rdl_comm_abort(other.comm));
    CHECK_OK(rdl_comm_destroy(other.comm));
}

/* The others find out as they map its memory, unless their watchdogs are quicker. A GPU goes on for
 * a moment without its process, so the call that the leader did make may still complete. */
static void the_leader_dies_after_its_first_call(rank *me)
{
    deal d = make_deal(me, 0, MEMORY_BUFFER, unless_mapped(me, me->index != 1));
    meet(me);
    if (me->index == 0) {
        CHECK_OK(call_deal(me, &d));
        kill_rank(0);
    }
    meet(me);
    rdl_status status = settle(me, call_deal(me, &d));
    if (status == RDL_OK) {
        check_deal(me, &d);
        status = settle(me, call_deal(me, &d));
    }
    CHECK_STATUS(status, RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 0");
}

static void *kill_soon(void *argument)
{
    const rank *me = argument;
    await_marks(CALLED, me->size);
    sleep_seconds(0.05);
    kill_rank(me->index);
    return NULL;
}

static void a_death_ends_the_calls(rank *me)
{
    deal d = make_deal(me, 0, MEMORY_BUFFER, unless_mapped(me, me->index != 1));
    rdl_status status = settle(me, call_deal(me, &d));
    mark(CALLED);
    if (me->index == me->variant)
        start_helper(kill_soon, me);
    while (status == RDL_OK)
        status = settle(me, call_deal(me, &d));
    CHECK_STATUS(status, RDL_PEER_LOST);
    CHECK_PROMPT();
    check_stays_failed(me, RDL_PEER_LOST, rank_name(me->variant));
}

static void an_absent_rank_is_named(rank *me)
{
    deal d = make_deal(me, 0, MEMORY_BUFFER, MEMORY_BUFFER);
    use_timeout(me, 0.3);
    if (me->index != me->variant)
        CHECK_STATUS(settle(me, call_deal(me, &d)), RDL_TIMEOUT);
    CHECK_STATUS(await_error(me->comm), RDL_TIMEOUT);
    check_stays_failed(me, RDL_TIMEOUT, rank_name(me->variant));
}

#define ROUTED(function, ...)                                                                      \
    SCENARIO(function, CPU | CUDA, PROCESSES, __VA_ARGS__), .one_host = true, .settings = UNSTAGED
#define WITH_RANK(index, function)                                                                 \
    VARIANT(#function "/rank" #index, function, CPU | CUDA, PROCESSES, 3),                         \
        .variant = (index), .one_host = true, .settings = UNSTAGED
#define STAGED(function)                                                                           \
    VARIANT(#function "/staged", function, CPU | CUDA, PROCESSES, 3), .one_host = true
/* The test reads the device's memory while a kernel writes it. */
#define INTRUDING(title)                                                                           \
    VARIANT("nothing_is_written_once_an_abort_has_freed_the_stream/" title,                        \
            nothing_is_written_once_an_abort_has_freed_the_stream, CPU, PROCESSES, 2),             \
        .one_host = true, .settings = UNSTAGED, .fails = true

static const scenario scenarios[] = {
    {SCENARIO(only_processes_have_a_leader_for_it, DEVICES, CONCURRENT, 3), .one_host = true},
    {ROUTED(every_mix_of_memory_in_either_order, 2, 3)},
    {STAGED(every_mix_of_memory_in_either_order)},
    {STAGED(queued_calls_pass_blocks_there_and_back)},
    {WITH_RANK(0, queued_calls_pass_blocks_there_and_back)},
    {WITH_RANK(2, queued_calls_pass_blocks_there_and_back)},
    {ROUTED(replays_mix_with_calls, 3), .unjoined = true},
    {STAGED(replays_mix_with_calls), .unjoined = true, .variant = 1},
    {ROUTED(an_abort_frees_a_rank_that_would_take, 3), .fails = true},
    {INTRUDING("message")},
    {INTRUDING("all_to_all_v"), .variant = 1},
    {WITH_RANK(0, a_timeout_names_the_call_and_the_rank_that_is_held_up), .fails = true},
    {WITH_RANK(2, a_timeout_names_the_call_and_the_rank_that_is_held_up), .fails = true},
    {ROUTED(the_leader_dies_after_its_first_call, 3), .fails = true},
    {WITH_RANK(0, a_death_ends_the_calls), .fails = true},
    {WITH_RANK(2, a_death_ends_the_calls), .fails = true},
    {WITH_RANK(0, an_absent_rank_is_named), .fails = true},
    {WITH_RANK(1, an_absent_rank_is_named), .fails = true},
};

SUITE(routes, scenarios);
