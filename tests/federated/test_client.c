/* The federated back end, on real ranks. Rank 0's process also holds the server, unless
 * ROUNDEL_SERVER names another. */
#include <roundel/server.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/board.h"
#include "harness/failure.h"
#include "property/attempt.h"
#include "property/random.h"

#define MILLISECOND INT64_C(1000000)

static rdl_server *server;

static void start_server(const rank *me, rdl_server_options options)
{
    char listen[32];
    if (me->index != 0 || getenv("ROUNDEL_SERVER"))
        return;
    (void)snprintf(listen, sizeof listen, "127.0.0.1:%d", board->port);
    options.struct_size = sizeof options;
    options.listen = listen;
    options.world_size = me->size;
    options.insecure = true;
    CHECK_OK(rdl_server_start(&options, &server));
    CHECK_EQUAL(strcmp(rdl_server_address(server), listen), 0);
}

static rdl_config *federated_config(const char *settings)
{
    char address[32];
    rdl_config *config = config_from(settings);
    (void)snprintf(address, sizeof address, "127.0.0.1:%d", board->port);
    CHECK_OK(rdl_config_set(config, "backend", "federated"));
    if (!getenv("ROUNDEL_SERVER"))
        CHECK_OK(rdl_config_set(config, "server", address));
    return config;
}

static rdl_status dial_as(rank *me, int size, const char *settings)
{
    rdl_config *config = federated_config(settings);
    rdl_status status = rdl_comm_create(NULL, size, me->index, me->device, config, &me->comm);
    rdl_config_destroy(config);
    return status;
}

static void begin(rank *me, rdl_server_options options, const char *settings)
{
    start_server(me, options);
    CHECK_OK(dial_as(me, me->size, settings));
}

static void leave(rank *me)
{
    if (me->comm)
        CHECK_OK(rdl_comm_destroy(me->comm));
    me->comm = NULL;
}

static void end(rank *me)
{
    leave(me);
    meet(me);
    if (me->index == 0)
        rdl_server_stop(server);
}

#define USUAL ((rdl_server_options){0})

/* ---- Results -------------------------------------------------------------------------------- */

static void gather_one_to_five(rank *me, bool discover)
{
    const int32_t whole[] = {1, 2, 3, 4, 5};
    const size_t given[] = {0, 3, 5, 5};
    size_t found[] = {9, 9, 9, 9};
    size_t count = given[me->index + 1] - given[me->index];
    void *send = count ? allocate_copy(me, whole + given[me->index], count * sizeof *whole) : NULL;
    void *recv = allocate_copy(me, (int32_t[5]){0}, sizeof whole);
    if (discover) {
        CHECK_OK(rdl_all_gather_offsets(me->comm, count, found));
        CHECK_EQUAL(memcmp(found, given, (size_t)(me->size + 1) * sizeof *given), 0);
    }
    CHECK_OK(
        rdl_all_gather_v(me->comm, send, recv, discover ? found : given, RDL_INT32, me->stream));
    CHECK_HOLDS(me, recv, whole, sizeof whole);
}

static void federated(rank *me)
{
    const int32_t n = me->size;
    begin(me, USUAL, NULL);
    int32_t *values = allocate_copy(me, (int32_t[]){1, 2, 3, 4, 5}, 5 * sizeof n);
    CHECK_OK(rdl_all_reduce(me->comm, values, values, 5, RDL_INT32, RDL_SUM, me->stream));
    CHECK_HOLDS(me, values, ((int32_t[]){n, 2 * n, 3 * n, 4 * n, 5 * n}), 5 * sizeof n);

    for (int root = 0; root < n; root++) {
        transfer(me, values, &(int32_t){10 + me->index}, sizeof n);
        CHECK_OK(rdl_broadcast(me->comm, values, values, 1, RDL_INT32, root, me->stream));
        CHECK_HOLDS(me, values, &(int32_t){10 + root}, sizeof n);
    }
    CHECK_REFUSED(rdl_broadcast(me->comm, values, values, 1, RDL_INT32, 99, me->stream));

    transfer(me, values, (int32_t[]){-1, -1, -1}, 3 * sizeof n);
    transfer(me, values + me->index, &(int32_t){20 + me->index}, sizeof n);
    CHECK_OK(rdl_all_gather(me->comm, values + me->index, values, 1, RDL_INT32, me->stream));
    CHECK_HOLDS(me, values, ((int32_t[]){20, 21, 22}), (size_t)n * sizeof n);

    gather_one_to_five(me, false);
    gather_one_to_five(me, true);
    end(me);
}

static void run_trial(rank *me, arena *memory, const trial *t)
{
    attempt a;
    memory->used = 0;
    attempt_prepare(&a, me, t, memory);
    attempt_set_context(&a, "through the server");
    attempt_call(&a);
    const char *difference = attempt_compare(&a);
    CHECK_OK(rdl_comm_error(me->comm));
    if (difference)
        FAIL("%s", difference);
}

/* Each collective, type and operator against the oracle, bit for bit; or each `stride`th. */
static void run_trials(rank *me, int stride, size_t most_bytes)
{
    arena memory;
    int valid = 0;
    arena_create(&memory, me);
    for (int combination = 0; combination < COMBINATION_LIMIT; combination++) {
        trial t = {.seed = random_derive((uint64_t)me->size, combination), .size = me->size};
        if (!trial_set_combination(&t, combination) || t.operation >= RDL_SEND ||
            valid++ % stride != 0)
            continue;
        trial_draw_shape(&t, most_bytes);
        run_trial(me, &memory, &t);
    }
}

static void every_call(rank *me)
{
    begin(me, USUAL, "staging=64KiB");
    run_trials(me, me->size == 3 && !me->device && !SANITIZED ? 1 : 7, 100 * KIB);
    end(me);
}

static void large_calls(rank *me)
{
    begin(me, USUAL, NULL);
    run_trials(me, 41, LARGE_TRIAL_BYTES);
    end(me);
}

static void calls_over_the_limit_go_in_pieces(rank *me)
{
    begin(me, (rdl_server_options){.max_message_bytes = 1031}, NULL);
    run_trials(me, 3, 8 * KIB);
    end(me);
}

static void requests_go_on_by_themselves(rank *me)
{
    rdl_request *request = NULL;
    begin(me, USUAL, NULL);
    float *first = own_floats(me, MIB);
    float *second = own_floats(me, 5);
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(me, first, MIB));
    CHECK_OK(sum_floats(me, second, 5));
    CHECK_OK(rdl_group_submit(&request));
    /* Rank 0 makes no call until the others have their results. */
    if (me->index == 0)
        await_marks(0, me->size - 1);
    CHECK_OK(rdl_request_wait(request));
    mark(0);
    CHECK_FLOATS(me, first, MIB, triangle(me->size));
    CHECK_FLOATS(me, second, 5, triangle(me->size));
    end(me);
}

static void one_thread_drives_all(rank *ranks)
{
    rdl_device *devices[MOST_RANKS];
    rdl_comm *comms[MOST_RANKS];
    float *values[MOST_RANKS];
    int size = ranks->size;
    rdl_config *config = federated_config(NULL);
    start_server(ranks, USUAL);
    for (int r = 0; r < size; r++) {
        devices[r] = ranks[r].device;
        values[r] = own_floats(&ranks[r], 1000);
    }
    CHECK_OK(rdl_comm_create_all(size, ranks->device ? devices : NULL, config, comms));
    rdl_config_destroy(config);
    CHECK_OK(rdl_group_start());
    for (int r = 0; r < size; r++) {
        ranks[r].comm = comms[r];
        CHECK_OK(sum_floats(&ranks[r], values[r], 1000));
    }
    CHECK_OK(rdl_group_end());
    for (int r = 0; r < size; r++) {
        CHECK_FLOATS(&ranks[r], values[r], 1000, triangle(size));
        leave(&ranks[r]);
    }
    rdl_server_stop(server);
}

static void refusals_leave_it_working(rank *me)
{
    rdl_comm *part = NULL;
    const char *name = NULL;
    begin(me, USUAL, NULL);
    float *values = own_floats(me, 1);
    CHECK_STATUS(send_floats(me, values, 1, next_rank(me)), RDL_UNSUPPORTED);
    CHECK_ERROR_SAYS("the federated back end cannot send or receive");
    CHECK_STATUS(recv_floats(me, values, 1, next_rank(me)), RDL_UNSUPPORTED);
    CHECK_STATUS(rdl_comm_split(me->comm, 0, 0, NULL, &part), RDL_UNSUPPORTED);
    CHECK_ERROR_SAYS("the federated back end cannot split");
    CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &part), RDL_UNSUPPORTED);
    CHECK_OK(rdl_comm_algorithm(me->comm, RDL_ALL_REDUCE, 1, RDL_FLOAT32, &name));
    CHECK_CONTAINS(name, "star");
    CHECK_WORKS(me, me->comm);
    end(me);
}

/* ---- Start-up ------------------------------------------------------------------------------- */

static void the_server_is_late(rank *me)
{
    if (me->index == 0) {
        await_logged("there is no federated server at 127.0.0.1");
        sleep_seconds(me->variant);
    }
    begin(me, USUAL, "warn_after=20ms");
    CHECK_WORKS(me, me->comm);
    end(me);
}

static void no_server_comes(rank *me)
{
    CHECK_STATUS(dial_as(me, 2, "timeout=50ms"), RDL_TIMEOUT);
    CHECK_ERROR_SAYS("there is no federated server at 127.0.0.1");
    CHECK_REFUSED(join_as(me, 2, 0, "backend=federated"));
    CHECK_ERROR_SAYS("ROUNDEL_SERVER");
    CHECK_REFUSED(join_as(me, 2, 0, "server=127.0.0.1"));
    CHECK_ERROR_SAYS("must be HOST:PORT");
    CHECK_REFUSED(dial_as(me, 2, "tls=on"));
    CHECK_ERROR_SAYS("tls_certificate");
    CHECK_REFUSED(dial_as(me, 1025, NULL));
    CHECK_ERROR_SAYS("1 to 1024 ranks");
}

static void keep_line(void *context, const char *line)
{
    (void)snprintf(context, 200, "%s", line);
}

static void the_server_is_a_library_call(rank *me)
{
    char line[200] = "";
    char settings[64];
    rdl_server_options options = {0, "127.0.0.1:0", me->size, .log = keep_line,
                                  .log_context = line};
    CHECK_REFUSED(rdl_server_start(NULL, &server));
    CHECK_REFUSED(rdl_server_start(&options, &server));
    CHECK_ERROR_SAYS("struct_size");
    options.struct_size = sizeof options;
    CHECK_REFUSED(rdl_server_start(&options, &server));
    CHECK_ERROR_SAYS("insecure");
    rdl_server_stop(server);
    options.insecure = true;
    CHECK_OK(rdl_server_start(&options, &server));
    (void)snprintf(settings, sizeof settings, "server=%s", rdl_server_address(server));
    CHECK_OK(join_as(me, 1, 0, settings));
    CHECK_WORKS(me, me->comm);
    end(me);
    CHECK_CONTAINS(line, "stopped");
}

static void options_may_be_of_another_version(rank *me)
{
    struct {
        rdl_server_options known;
        uint64_t newer;
    } options = {{sizeof options, "127.0.0.1:0", me->size, .insecure = true}, 1};
    CHECK_STATUS(rdl_server_start(&options.known, &server), RDL_UNSUPPORTED);
    options.newer = 0;
    CHECK_OK(rdl_server_start(&options.known, &server));
    rdl_server_stop(server);
    options.known.struct_size = offsetof(rdl_server_options, max_message_bytes);
    options.known.max_message_bytes = 1; /* would be refused */
    CHECK_OK(rdl_server_start(&options.known, &server));
    rdl_server_stop(server);
}

static void start_up_names_the_missing(rank *me)
{
    start_server(me, (rdl_server_options){.timeout_ns = 100 * MILLISECOND});
    if (me->index == 0) {
        CHECK_STATUS(dial_as(me, me->size, NULL), RDL_TIMEOUT);
        CHECK_ERROR_SAYS("ranks 1");
    }
    end(me);
}

static void another_world_size_is_refused(rank *me)
{
    start_server(me, USUAL);
    CHECK_STATUS(dial_as(me, 5, NULL), RDL_MISMATCH);
    CHECK_ERROR_SAYS("has 5, but the server has 2");
    CHECK_OK(dial_as(me, me->size, NULL));
    CHECK_WORKS(me, me->comm);
    end(me);
}

static void settings_differ(rank *me)
{
    start_server(me, USUAL);
    CHECK_STATUS(dial_as(me, me->size, me->index ? "staging=1MiB" : "staging=2MiB"), RDL_MISMATCH);
    CHECK_ERROR_SAYS("2097152 bytes, but rank 1 has a device and a staging of 1048576");
    end(me);
}

/* No job waits for the one before to be gone, and each one's first call looks the same. */
static void one_job_after_another(rank *me)
{
    start_server(me, USUAL);
    for (int turn = 1; turn <= 5; turn++) {
        float *values = allocate_floats(me, 4, (float)turn);
        CHECK_OK(dial_as(me, me->size, NULL));
        CHECK_OK(sum_floats(me, values, 4));
        CHECK_FLOATS(me, values, 4, (float)(turn * me->size));
        CHECK_OK(rdl_comm_synchronize(me->comm));
        leave(me);
    }
    end(me);
}

/* ---- Failures ------------------------------------------------------------------------------- */

static void check_next_job_works(rank *me)
{
    leave(me);
    CHECK_OK(dial_as(me, me->size, NULL));
    CHECK_WORKS(me, me->comm);
    end(me);
}

static const struct {
    call calls[2];
    const char *says[2];
} mismatches[] = {
    {{{RDL_ALL_REDUCE, 2, .type = RDL_FLOAT32}, {RDL_ALL_REDUCE, 4, .type = RDL_FLOAT32}},
     {"rank 0 sent 8 bytes", "rank 1 sent 16 bytes"}},
    {{{RDL_ALL_REDUCE, 2, .type = RDL_FLOAT32}, {RDL_ALL_REDUCE, 4, .type = RDL_BFLOAT16}},
     {"rank 0 sent float32", "rank 1 sent bfloat16"}},
    /* The requests of these two are alike, but not the calls. */
    {{{RDL_ALL_REDUCE, 2, .type = RDL_FLOAT32}, {RDL_REDUCE, 2, .type = RDL_FLOAT32}},
     {"(all_reduce of 2 float32", "(reduce of 2 float32"}},
    {{{RDL_BROADCAST, 2, .type = RDL_FLOAT32}, {RDL_BROADCAST, 4, .type = RDL_FLOAT32}},
     {"broadcast of 2", "broadcast of 4"}},
};

static void calls_differ(rank *me)
{
    start_server(me, USUAL);
    for (size_t i = 0; i < LENGTH(mismatches); i++) {
        CHECK_OK(dial_as(me, me->size, NULL));
        float *recv = allocate_floats(me, 4, -1);
        call c = mismatches[i].calls[me->index];
        CHECK_STATUS(settle(me, make_call(me, c, own_floats(me, 4), recv)), RDL_MISMATCH);
        CHECK_ERROR_SAYS(mismatches[i].says[0]);
        CHECK_ERROR_SAYS(mismatches[i].says[1]);
        if (c.kind != RDL_BROADCAST || !me->device) /* there it gets its own empty slot */
            check_nothing_received(me, recv, 4);
        check_stays_failed(me, RDL_MISMATCH, mismatches[i].says[1]);
        leave(me);
    }
    check_next_job_works(me);
}

/* Rank 0 waits in a call, and rank 2 is idle. */
static void check_all_learn(rank *me, rdl_status status, const char *text)
{
    if (me->index == 0)
        CHECK_STATUS(settle(me, sum_floats(me, own_floats(me, MIB), MIB)), status);
    CHECK_STATUS(await_error(me->comm), status);
    check_stays_failed(me, status, text);
}

/* `lost` is -1 for nobody. */
static void check_lost(rank *me, int lost)
{
    int listed = -1;
    int count = 0;
    CHECK_OK(rdl_comm_failed_ranks(me->comm, &listed, 1, &count));
    CHECK_EQUAL(count, lost >= 0);
    CHECK_EQUAL(listed, lost);
}

static void a_rank_aborts(rank *me)
{
    begin(me, USUAL, NULL);
    meet(me);
    if (me->index == 1)
        CHECK_OK(rdl_comm_abort(me->comm));
    check_all_learn(me, RDL_ABORTED, "rank 1 aborted");
    meet(me);
    check_next_job_works(me);
}

static void a_rank_dies(rank *me)
{
    begin(me, (rdl_server_options){.grace_ns = 50 * MILLISECOND}, NULL);
    meet(me);
    if (me->index == 1)
        kill_rank(1);
    check_all_learn(me, RDL_PEER_LOST, "rank 1 is lost");
    check_lost(me, 1);
    end(me);
}

static void a_rank_leaves_early(rank *me)
{
    begin(me, USUAL, NULL);
    meet(me);
    if (me->index == 1) {
        leave(me);
    } else {
        check_all_learn(me, RDL_PEER_LOST, "rank 1 has destroyed its communicator");
        check_lost(me, 1);
    }
    meet(me);
    check_next_job_works(me);
}

static void a_rank_times_out(rank *me)
{
    char settings[32];
    (void)snprintf(settings, sizeof settings, "timeout=%dms", SANITIZED ? 2000 : 1000);
    start_server(me, USUAL);
    meet(me);
    CHECK_OK(dial_as(me, me->size, me->index == 0 ? settings : NULL));
    check_all_learn(me, RDL_TIMEOUT, "rank 1 is missing");
    end(me);
}

static void the_server_stops(rank *me)
{
    begin(me, USUAL, NULL);
    meet(me);
    if (me->index == 0) {
        rdl_server_stop(server);
        server = NULL;
    }
    check_all_learn(me, RDL_PEER_LOST, "the server is shutting down");
    check_lost(me, -1);
    end(me);
}

static void the_server_dies(rank *me)
{
    begin(me, (rdl_server_options){.grace_ns = MILLISECOND}, NULL);
    meet(me);
    if (me->index == 0)
        kill_rank(0);
    CHECK_STATUS(sum_floats(me, own_floats(me, 1), 1), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("has been gone for 1 ms");
    leave(me);
}

#define ONE_DEVICE (HOST | CPU | CUDA)
#define ALONE(function, ...) SCENARIO(function, __VA_ARGS__), .unjoined = true

static const scenario specs[] = {{ALONE(federated, ONE_DEVICE, PROCESSES | THREADS, 2, 3)}};

static const scenario scenarios[] = {
    {ALONE(every_call, HOST, PROCESSES, 1, 3, 5)},
    {ALONE(every_call, CPU | CUDA, PROCESSES | THREADS, 3)},
    {ALONE(large_calls, HOST, PROCESSES, 3)},
    {ALONE(calls_over_the_limit_go_in_pieces, HOST, PROCESSES, 3)},
    {ALONE(requests_go_on_by_themselves, HOST, PROCESSES, 2)},
    {ALONE(one_thread_drives_all, ONE_DEVICE, ONE_THREAD, 3)},
    {ALONE(refusals_leave_it_working, ONE_DEVICE, PROCESSES, 2)},
    {ALONE(the_server_is_late, HOST, PROCESSES, 3), .logs = true},
    {VARIANT("five_seconds_late", the_server_is_late, HOST, PROCESSES, 3), .unjoined = true,
     .logs = true, .variant = 5},
    {ALONE(no_server_comes, ONE_DEVICE, PROCESSES, 1)},
    {ALONE(the_server_is_a_library_call, HOST, PROCESSES, 1)},
    {ALONE(options_may_be_of_another_version, HOST, PROCESSES, 1)},
    {ALONE(start_up_names_the_missing, HOST, PROCESSES, 3)},
    {ALONE(another_world_size_is_refused, HOST, PROCESSES, 2)},
    {ALONE(settings_differ, CPU | CUDA, PROCESSES, 2)},
    {ALONE(one_job_after_another, ONE_DEVICE, PROCESSES, 3)},
    {ALONE(calls_differ, ONE_DEVICE, PROCESSES, 2)},
    {ALONE(a_rank_aborts, ONE_DEVICE, PROCESSES, 3)},
    {ALONE(a_rank_dies, ONE_DEVICE, PROCESSES, 3)},
    {ALONE(a_rank_leaves_early, HOST, PROCESSES, 3)},
    {ALONE(a_rank_times_out, HOST, THREADS, 2)},
    {ALONE(the_server_stops, HOST, PROCESSES, 3)},
    {ALONE(the_server_dies, HOST, PROCESSES, 2)},
};

static SUITE(spec, specs);
static SUITE(federated, scenarios);

int main(int argc, char **argv)
{
    static const suite *const suites[] = {&spec_suite, &federated_suite};
    return run_suites(suites, LENGTH(suites), argc, argv);
}
