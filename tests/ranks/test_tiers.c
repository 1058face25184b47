/* Device communicators across hosts whose ranks first work among themselves. The property test
 * checks their bits, and the suites of failures run this way with algorithm=two_shot. */
#include <string.h>

#include "device/device.h"
#include "harness/failure.h"
#include "harness/network.h"
#include "harness/recorder.h"

#define IN_ROUNDS "algorithm=two_shot staging=64KiB"

enum {
    COUNT = 70001, /* nine rounds of floats with those settings */
    LARGE = MIB / sizeof(float),
    MOST_PINS = 16,
    STARTED = 0 /* a mark */
};

static bool is_tiered(const rank *me, rdl_collective kind, size_t count)
{
    return strcmp(algorithm_for(me->comm, kind, count), "tiered") == 0;
}

static void check_sum(rank *me, size_t count, bool tiered)
{
    float *values = own_floats(me, count);
    CHECK_EQUAL(is_tiered(me, RDL_ALL_REDUCE, count), tiered);
    CHECK_OK(sum_floats(me, values, count));
    CHECK_FLOATS(me, values, count, triangle(me->size));
}

static void size_and_settings_choose_the_path(rank *me)
{
    size_t block = LARGE / (size_t)me->size;
    check_sum(me, LARGE - 1, false);
    check_sum(me, LARGE, true);
    CHECK(is_tiered(me, RDL_ALL_GATHER, block) && !is_tiered(me, RDL_ALL_GATHER, block - 1));
    CHECK(is_tiered(me, RDL_REDUCE_SCATTER, block) && !is_tiered(me, RDL_BROADCAST, LARGE));
    reconfigure(me, "algorithm=two_shot");
    check_sum(me, (size_t)me->size, true);
    check_sum(me, (size_t)me->size - 1, false);
    reconfigure(me, "peer_access=off");
    check_sum(me, LARGE, false);
}

static void check_untiered_split(rank *me, bool stays_out, int key)
{
    rank part = *me;
    CHECK_OK(rdl_comm_split(me->comm, stays_out, key, NULL, &part.comm));
    CHECK(!is_tiered(&part, RDL_ALL_REDUCE, LARGE));
    CHECK_WORKS(me, part.comm);
    CHECK_OK(rdl_comm_destroy(part.comm));
}

/* A rank fewer on one host, a rank fewer on each, and hosts whose ranks take turns. */
static void other_placements_go_through_the_hosts(rank *me)
{
    int seat = me->index % network_seats();
    check_untiered_split(me, me->index == me->size - 1, me->index);
    check_untiered_split(me, seat == 0, me->index);
    check_untiered_split(me, false, seat * me->size + me->index);
}

/* Bytes that this rank's device has been asked to copy to or from pinned memory. */
static size_t through_pinned;
static const device_ops *plain_ops;
static struct {
    uint64_t address;
    size_t bytes;
} pins[MOST_PINS];
static int pin_count;

static rdl_status note_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address)
{
    CHECK(pin_count < MOST_PINS);
    CHECK_OK(plain_ops->pin(device, memory, bytes, address));
    pins[pin_count].address = *address;
    pins[pin_count++].bytes = bytes;
    return RDL_OK;
}

static bool is_pinned(uint64_t address)
{
    for (int i = 0; i < pin_count; i++)
        if (address - pins[i].address < pins[i].bytes)
            return true;
    return false;
}

static rdl_status count_copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                             rdl_stream stream)
{
    through_pinned += is_pinned(to) || is_pinned(from) ? bytes : 0;
    return plain_ops->copy(device, to, from, bytes, stream);
}

static size_t bytes_through_the_host(rank *me, float *values)
{
    through_pinned = 0;
    CHECK_OK(sum_floats(me, values, LARGE));
    CHECK_OK(rdl_comm_synchronize(me->comm));
    return through_pinned;
}

static void a_rank_moves_only_its_share_through_the_host(rank *me)
{
    static device_ops ops;
    static rdl_device counted;
    rank view = *me;
    float *values = own_floats(me, LARGE);
    plain_ops = me->device->ops;
    ops = *plain_ops;
    ops.copy = count_copy;
    ops.pin = note_pin;
    pin_count = 0;
    counted = *me->device;
    counted.ops = &ops;
    view.device = &counted;
    CHECK_OK(join_as(&view, me->size, me->index, ""));
    me->comm = view.comm;
    CHECK_EQUAL(bytes_through_the_host(me, values), 2 * MIB / (size_t)network_seats());
    reconfigure(me, "peer_access=off");
    CHECK_EQUAL(bytes_through_the_host(me, values), 2 * MIB);
}

/* The last host's ranks are 0 and up in its device executor. */
static void a_mismatch_within_a_host_names_ranks_of_the_job(rank *me)
{
    float *values = own_floats(me, COUNT + 1);
    meet(me);
    (void)sum_floats(me, values, COUNT + (me->index == me->size - 1));
    CHECK_STATUS(await_error(me->comm), RDL_MISMATCH);
    CHECK_ERROR_SAYS(rank_name(me->size - 1));
    CHECK_ERROR_SAYS("70001 float32");
    CHECK_ERROR_SAYS("70002 float32");
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
}

static void an_absent_rank_is_named_on_every_host(rank *me)
{
    float *values = own_floats(me, COUNT);
    use_timeout(me, 0.5);
    check_sum(me, COUNT, true);
    meet(me);
    if (me->index != me->size - 1)
        (void)sum_floats(me, values, COUNT);
    CHECK_STATUS(await_error(me->comm), RDL_TIMEOUT);
    CHECK_ERROR_SAYS(rank_name(me->size - 1));
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
}

static void *kill_soon(void *argument)
{
    const rank *me = argument;
    await_marks(STARTED, me->size);
    sleep_seconds(0.02);
    kill_rank(me->index);
    return NULL;
}

/* The variant is the victim's seat on the last host, whose seat 0 leads. */
static void the_others_survive_a_death(rank *me)
{
    int victim = me->size - network_seats() + me->variant;
    float *values = allocate_floats(me, COUNT, 0);
    char survivors[MOST_RANKS] = "";
    rdl_status status = RDL_OK;
    if (me->index == victim)
        start_helper(kill_soon, me);
    mark(STARTED);
    while (status == RDL_OK)
        status = settle(me, sum_floats(me, values, COUNT));
    CHECK_STATUS(status, RDL_PEER_LOST);
    CHECK_PROMPT();
    check_stays_failed(me, RDL_PEER_LOST, rank_name(victim));
    for (int r = 0; r < me->size - 1; r++)
        survivors[r] = (char)('0' + r + (r >= victim));
    recover(me);
    check_members(me, survivors);
}

static recording *capture_sum(const rank *me, float *values)
{
    recorder_begin();
    CHECK_OK(sum_floats(me, values, COUNT));
    return recorder_end();
}

static void replays_mix_with_calls(rank *me)
{
    recorder_join(me, IN_ROUNDS, false);
    float *values = own_floats(me, COUNT);
    recording *graph = capture_sum(me, values);
    for (int turn = 1; turn <= 3; turn++) {
        fill_floats(me, values, COUNT, (float)(turn * (me->index + 1)));
        sleep_seconds(0.01 * me->index);
        recording_replay(graph, me->stream);
        CHECK_OK(sum_floats(me, values, COUNT));
        CHECK_FLOATS(me, values, COUNT, (float)(turn * me->size) * triangle(me->size));
    }
    recording_destroy(graph);
}

static void an_abort_frees_a_replay(rank *me)
{
    recorder_join(me, IN_ROUNDS, false);
    recording *graph = capture_sum(me, own_floats(me, COUNT));
    meet(me);
    if (me->index == me->size - 1) {
        await_marks(STARTED, me->size - 1);
        CHECK_OK(rdl_comm_abort(me->comm));
    } else {
        recording_replay(graph, me->stream);
        mark(STARTED);
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        CHECK_STATUS(await_error(me->comm), RDL_ABORTED);
    }
    recording_destroy(graph);
}

static void pageable_memory_works(rank *me)
{
    recorder_join(me, IN_ROUNDS, true);
    check_sum(me, COUNT, true);
}

#define IN_TIERS(function, where, how) SCENARIO(function, where, how, 4, 8), .in_tiers = true
#define LOSING(title, seat)                                                                        \
    VARIANT("the_others_survive_a_death/" title, the_others_survive_a_death, DEVICES, PROCESSES,   \
            4, 8),                                                                                 \
        .variant = (seat), .settings = IN_ROUNDS, .fails = true, .in_tiers = true

static const scenario scenarios[] = {
    {IN_TIERS(size_and_settings_choose_the_path, DEVICES, PROCESSES | MIXED)},
    {IN_TIERS(other_placements_go_through_the_hosts, CPU, PROCESSES), .logs = true},
    {IN_TIERS(a_rank_moves_only_its_share_through_the_host, CPU | CPUS, PROCESSES),
     .unjoined = true},
    {IN_TIERS(a_mismatch_within_a_host_names_ranks_of_the_job, DEVICES, PROCESSES | MIXED),
     .settings = IN_ROUNDS, .fails = true},
    {IN_TIERS(an_absent_rank_is_named_on_every_host, DEVICES, PROCESSES | MIXED),
     .settings = IN_ROUNDS, .fails = true},
    {LOSING("leader", 0)},
    {LOSING("follower", 1)},
    {IN_TIERS(replays_mix_with_calls, CPU | CPUS, PROCESSES), .unjoined = true},
    {IN_TIERS(an_abort_frees_a_replay, CPU | CPUS, PROCESSES), .unjoined = true, .fails = true},
    {IN_TIERS(pageable_memory_works, CPU, PROCESSES), .unjoined = true},
};

SUITE(tiers, scenarios);
