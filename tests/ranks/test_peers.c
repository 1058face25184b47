/* Several devices in one host: the choice of path, the fall back to host memory, and parting. The
 * other suites run the peer kernels too, in the place "cpus". */
#include <stdio.h>
#include <string.h>

#include "device/device.h"
#include "harness/failure.h"

enum {
    FEW = 100,
    MANY = 100000,
    SPARE_DEVICE = 5
};

static void check_sum(rank *me, size_t count, const char *path)
{
    float *values = own_floats(me, count);
    CHECK_CONTAINS(algorithm_for(me->comm, RDL_ALL_REDUCE, count), path);
    CHECK_OK(sum_floats(me, values, count));
    CHECK_FLOATS(me, values, count, triangle(me->size));
}

static void settings_choose_the_path(rank *me)
{
    check_sum(me, FEW, "peer_one_shot");
    check_sum(me, MANY, "peer_two_shot");
    reconfigure(me, "algorithm=two_shot");
    check_sum(me, FEW, "peer_two_shot");
    reconfigure(me, "peer_access=off");
    check_sum(me, MANY, "leader");
    CHECK(!strstr(logged(), "host memory"));
}

static void the_settings_must_agree(rank *me)
{
    const char *odd = me->variant ? "pretend_gpus=2" : "peer_access=off";
    CHECK_STATUS(join_as(me, me->size, me->index, me->index == 1 ? odd : ""), RDL_MISMATCH);
    CHECK_ERROR_SAYS(me->variant ? "the setting pretend_gpus differs"
                                 : "peer_access differs: rank 0 has on, but rank 1 has off");
}

/* ---- Machines whose peer access is broken --------------------------------------------------- */

typedef enum defect {
    REFUSES,
    LOSES_FLAGS,
    LOSES_DATA,
    STALLS,
    LAGS,
    IS_HELD_UP
} defect;

/* Marks. */
enum {
    CALLING,
    ENQUEUED,
    GAVE_UP,
    COUNTING,
    ROUNDS_OF_RANK_0,
    ROUNDS_OF_RANK_1
};

static const device_ops *sound_ops;
static defect current_defect;

static rdl_status refuse_peer(rdl_device *device, const unsigned char uuid[16], bool in_process,
                              device_link *link)
{
    rdl_status status = sound_ops->reach_peer(device, uuid, in_process, link);
    if (current_defect == STALLS)
        await_marks(GAVE_UP, 1);
    return current_defect == REFUSES ? rdl_stream_create(NULL, NULL) : status;
}

/* Rank 1 is slow to launch its first round, so rank 0 gets as far ahead as it may. */
static void count_round(bool of_rank_0)
{
    if (!of_rank_0 && marks(ROUNDS_OF_RANK_1) == 0) {
        await_marks(ROUNDS_OF_RANK_0, 1);
        sleep_seconds(0.1);
        CHECK_EQUAL(marks(ROUNDS_OF_RANK_0), 1);
    }
    mark(of_rank_0 ? ROUNDS_OF_RANK_0 : ROUNDS_OF_RANK_1);
}

/* Rank 1's launch waits for the kernel of rank 0 that waits for it. */
static rdl_status launch_held_up(rdl_device *device, const team_args *args, rdl_stream stream)
{
    static _Atomic(rdl_stream) spinning;
    if (args->own != 1) {
        CHECK_SOON(spinning);
        CHECK_OK(rdl_stream_synchronize(device, spinning));
    }
    rdl_status status = sound_ops->launch_team(device, args, stream);
    if (args->own == 1)
        spinning = stream;
    return status;
}

static rdl_status lose_launch(rdl_device *device, const team_args *args, rdl_stream stream)
{
    if (current_defect == IS_HELD_UP && args->role == TEAM_OPEN)
        return launch_held_up(device, args, stream);
    if (current_defect == LAGS && args->role == TEAM_OPEN && marks(COUNTING))
        count_round(args->own == 1);
    bool lost = (current_defect == LOSES_FLAGS && args->role != TEAM_ALONE) ||
                (current_defect == LOSES_DATA && args->role == TEAM_SHARE);
    return lost ? RDL_OK : sound_ops->launch_team(device, args, stream);
}

/* No other test uses this device, as threads that those have left may be reading theirs. */
static void move_to_spare_device(rank *me)
{
    CHECK_OK(rdl_stream_destroy(me->device, me->stream));
    CHECK_OK(rdl_device_get(RDL_DEVICE_CPU, SPARE_DEVICE, &me->device));
    CHECK_OK(rdl_stream_create(me->device, &me->stream));
}

/* It stays wrapped for good. */
static void break_device(rank *me, defect chosen)
{
    static device_ops broken_ops;
    move_to_spare_device(me);
    current_defect = chosen;
    if (!sound_ops) {
        sound_ops = me->device->ops;
        broken_ops = *sound_ops;
        broken_ops.reach_peer = refuse_peer;
        broken_ops.launch_team = lose_launch;
        me->device->ops = &broken_ops;
    }
}

static void a_defect_means_a_warning_and_the_same_results(rank *me)
{
    static const char *const causes[] = {"because of rank 1: it cannot reach the GPU of rank 0",
                                         "a trial of peer memory",
                                         "a trial of peer memory gave a wrong result"};
    if (me->index == 1)
        break_device(me, (defect)me->variant);
    /* The trial waits for half of the timeout. */
    char settings[32];
    (void)snprintf(settings, sizeof settings, "timeout=%ds", 4 * SLOWDOWN);
    CHECK_OK(join_as(me, me->size, me->index, me->variant == LOSES_FLAGS ? settings : ""));
    await_logged("data between GPUs goes through host memory");
    CHECK_CONTAINS(logged(), causes[me->variant]);
    check_sum(me, FEW, "leader");
    check_sum(me, MANY, "leader");
}

static void break_shared_device(rank *me, defect chosen)
{
    if (me->index == 0)
        break_device(me, chosen);
    meet(me);
    if (me->index == 1)
        move_to_spare_device(me);
}

static void a_launch_that_is_held_up_ends_the_trial(rank *me)
{
    char settings[48];
    break_shared_device(me, IS_HELD_UP);
    (void)snprintf(settings, sizeof settings, "pretend_gpus=2 timeout=%ds", 4 * SLOWDOWN);
    CHECK_OK(join_as(me, me->size, me->index, settings));
    await_logged("because of rank 0: a trial of peer memory got no answer");
    check_sum(me, MANY, "leader");
}

static void a_leader_that_stalls_in_start_up_is_named(rank *me)
{
    if (me->index == 1)
        break_device(me, STALLS);
    meet(me);
    CHECK_STATUS(join_as(me, me->size, me->index, "timeout=2s"), RDL_TIMEOUT);
    CHECK_ERROR_SAYS("rank 1 has not connected its device");
    mark(GAVE_UP);
}

/* ---- Limits --------------------------------------------------------------------------------- */

static void the_leaders_of_a_process_launch_in_step(rank *me)
{
    break_shared_device(me, LAGS);
    CHECK_OK(join_as(me, me->size, me->index, "pretend_gpus=2 staging=64KiB"));
    float *staged = allocate_as(me, MEMORY_ORDINARY, MIB);
    fill_floats(me, staged, MIB / sizeof(float), (float)me->index + 1);
    mark(COUNTING);
    CHECK_OK(sum_floats(me, staged, MIB / sizeof(float)));
    CHECK_FLOATS(me, staged, MIB / sizeof(float), triangle(me->size));
    CHECK_EQUAL(marks(ROUNDS_OF_RANK_0), MIB / (64 * KIB));
}

static void no_thread_returns_before_the_others_have_called(rank *me)
{
    float *values = own_floats(me, FEW);
    if (me->index == me->variant) {
        sleep_seconds(0.1);
        mark(CALLING);
    }
    CHECK_OK(sum_floats(me, values, FEW));
    CHECK_EQUAL(marks(CALLING), 1);
    CHECK_FLOATS(me, values, FEW, triangle(me->size));
}

static void pretended_gpus_cannot_share_a_stream(rank *me)
{
    rank shared = *me;
    shared.stream = NULL;
    CHECK_STATUS(sum_floats(&shared, own_floats(me, FEW), FEW), RDL_INVALID_USAGE);
    CHECK_ERROR_SAYS("need a stream each");
}

static void sum_on_pretended_gpus(rank *me, int size, int gpus, const char *path)
{
    rdl_device *devices[KERNEL_MAX_RANKS];
    rank ranks[KERNEL_MAX_RANKS];
    rdl_comm *comms[KERNEL_MAX_RANKS];
    float *values[KERNEL_MAX_RANKS];
    char settings[64];
    (void)snprintf(settings, sizeof settings, "pretend_gpus=%d staging=64KiB", gpus);
    rdl_config *config = config_from(settings);
    for (int r = 0; r < size; r++) {
        devices[r] = me->device;
        values[r] = allocate_floats(me, MANY / 4, (float)r + 1);
    }
    CHECK_OK(rdl_comm_create_all(size, devices, config, comms));
    rdl_config_destroy(config);
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    CHECK_OK(rdl_group_start());
    for (int r = 0; r < size; r++) {
        ranks[r] = on_comm(me, comms[r]);
        CHECK_OK(rdl_stream_create(me->device, &ranks[r].stream));
        CHECK_OK(sum_floats(&ranks[r], values[r], MANY / 4));
    }
    CHECK_OK(rdl_group_end());
    CHECK_CONTAINS(algorithm_for(ranks->comm, RDL_ALL_REDUCE, MANY / 4), path);
    for (int r = 0; r < size; r++)
        CHECK_FLOATS(&ranks[r], values[r], MANY / 4, triangle(size));
    for (int r = 0; r < size; r++)
        CHECK_OK(rdl_comm_destroy(comms[r]));
    for (int r = 0; r < size; r++)
        CHECK_OK(rdl_stream_destroy(me->device, ranks[r].stream));
}

static void the_most_gpus_and_one_more(rank *me)
{
    sum_on_pretended_gpus(me, KERNEL_MAX_RANKS, 16, "peer_two_shot");
    CHECK(!strstr(logged(), "host memory"));
    sum_on_pretended_gpus(me, 17, 17, "leader");
    CHECK_CONTAINS(logged(), "as there are more than 16");
}

/* ---- Parting -------------------------------------------------------------------------------- */

/* Rank 0's stream waits in another communicator, with a small call behind that. Rank 1 goes, and
 * takes all the memory that it has given back. Then rank 0's kernel runs, and pushes its input. */
static void a_late_kernel_spares_a_rank_that_has_gone(rank *me)
{
    enum {
        BUFFERS = 8,
        FLOATS = MIB / sizeof(float)
    };
    rank doomed = on_comm(me, duplicate(me, "staging=64KiB"));
    float *values = own_floats(me, FEW);
    float *taken[BUFFERS];
    if (me->index == 0) {
        CHECK_OK(rdl_barrier(me->comm, me->stream));
        CHECK_OK(sum_floats(&doomed, values, FEW));
        mark(ENQUEUED);
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        CHECK_STATUS(await_error(doomed.comm), RDL_ABORTED);
        CHECK_OK(rdl_comm_destroy(doomed.comm));
        meet(me);
        return;
    }
    await_marks(ENQUEUED, 1);
    CHECK_OK(rdl_comm_abort(doomed.comm));
    CHECK_OK(rdl_comm_destroy(doomed.comm));
    for (int i = 0; i < BUFFERS; i++)
        taken[i] = allocate_floats(me, FLOATS >> i % 2, -1);
    CHECK_OK(rdl_barrier(me->comm, me->stream));
    meet(me);
    for (int i = 0; i < BUFFERS; i++)
        CHECK_FLOATS(me, taken[i], FLOATS >> i % 2, -1);
}

#define DEFECT(title, which)                                                                       \
    VARIANT("a_defect_means_a_warning/" title, a_defect_means_a_warning_and_the_same_results,      \
            CPUS, PROCESSES, 4),                                                                   \
        .variant = (which), .unjoined = true, .logs = true, .one_host = true

#define LATE_THREAD(title, late, access)                                                           \
    VARIANT("no_thread_returns_early/" title, no_thread_returns_before_the_others_have_called,     \
            CPU | CUDA, THREADS, 2),                                                               \
        .variant = (late), .settings = "pretend_gpus=2 peer_access=" access, .one_host = true

static const scenario scenarios[] = {
    {SCENARIO(settings_choose_the_path, CPUS, CONCURRENT, 2, 4), .logs = true, .one_host = true},
    {VARIANT("settings_choose_the_path/pretended", settings_choose_the_path, CPU | CUDA, CONCURRENT,
             3),
     .settings = "pretend_gpus=2", .logs = true, .one_host = true},
    {VARIANT("the_settings_must_agree/peer_access", the_settings_must_agree, CPUS, PROCESSES, 2),
     .unjoined = true},
    {VARIANT("the_settings_must_agree/pretend_gpus", the_settings_must_agree, CPU, PROCESSES, 2),
     .variant = 1, .unjoined = true},
    {DEFECT("refusal", REFUSES)},
    {DEFECT("lost_flags", LOSES_FLAGS)},
    {DEFECT("lost_data", LOSES_DATA)},
    {SCENARIO(a_leader_that_stalls_in_start_up_is_named, CPUS, PROCESSES, 2), .unjoined = true,
     .one_host = true},
    {SCENARIO(a_launch_that_is_held_up_ends_the_trial, CPU, THREADS, 2), .unjoined = true,
     .logs = true, .one_host = true},
    {SCENARIO(the_leaders_of_a_process_launch_in_step, CPU, THREADS, 2), .unjoined = true,
     .one_host = true},
    {LATE_THREAD("peer", 1, "on")},
    {LATE_THREAD("leader", 0, "off")},
    {LATE_THREAD("follower", 1, "off")},
    {SCENARIO(pretended_gpus_cannot_share_a_stream, CPU | CUDA, THREADS, 2),
     .settings = "pretend_gpus=2", .fails = true, .one_host = true},
    {SCENARIO(the_most_gpus_and_one_more, CPU, PROCESSES, 1), .unjoined = true, .logs = true,
     .one_host = true},
    {SCENARIO(a_late_kernel_spares_a_rank_that_has_gone, CPUS, PROCESSES, 2), .one_host = true},
};

SUITE(peers, scenarios);
