/* The required behaviours of groups and collectives, one scenario name for each. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "harness/memory.h"
#include "harness/network.h"

static void group_identity(rank *me)
{
    int index = -1;
    int size = -1;
    rdl_device *device = NULL;
    CHECK_OK(join_as(me, me->size, me->index, "backend=native"));
    CHECK_OK(rdl_comm_rank(me->comm, &index));
    CHECK_OK(rdl_comm_size(me->comm, &size));
    CHECK_OK(rdl_comm_device(me->comm, &device));
    CHECK_EQUAL(index, me->index);
    CHECK_EQUAL(size, me->size);
    CHECK(device == me->device);
    CHECK_WORKS(me, me->comm);
}

static void check_reads_back(rdl_config *settings, const char *key, const char *value)
{
    const char *read = "";
    CHECK_OK(rdl_config_set(settings, key, value));
    CHECK_OK(rdl_config_get(settings, key, &read));
    CHECK_EQUAL(strcmp(read, value), 0);
    CHECK_OK(rdl_config_validate(settings));
}

static void check_fails_validation(rank *me, const char *key, const char *value, const char *named)
{
    rdl_config *settings = config_from(NULL);
    rdl_comm *comm = NULL;
    CHECK_REFUSED(rdl_config_set(settings, key, value));
    CHECK_REFUSED(rdl_config_validate(settings));
    CHECK_ERROR_SAYS(key);
    CHECK_ERROR_SAYS(named);
    CHECK_REFUSED(rdl_comm_create_all(1, me->device ? &me->device : NULL, settings, &comm));
    CHECK_ERROR_SAYS(key);
    CHECK_OK(rdl_config_set(settings, key, NULL));
    CHECK_OK(rdl_config_validate(settings));
    rdl_config_destroy(settings);
}

static void config(rank *me)
{
    rdl_config *settings = config_from(NULL);
    CHECK_OK(rdl_config_validate(settings));
    check_reads_back(settings, "transport", "shm");
    check_reads_back(settings, "timeout", "90s");
    check_reads_back(settings, "nccl_debug", "WARN");
    rdl_config_destroy(settings);
    check_fails_validation(me, "colour", "blue", "colour");
    check_fails_validation(me, "timeout", "soon", "soon");
    check_fails_validation(me, "algorithm", "fastest", "fastest");
    CHECK_OK(join_as(me, me->size, me->index, "timeout=90s nccl_debug=WARN"));
    CHECK_WORKS(me, me->comm);
}

static void check_all_reduce(rank *me, float input, rdl_op op, float expected)
{
    float *send = allocate_floats(me, 1000, input);
    float *recv = allocate_floats(me, 1000, -1);
    CHECK_OK(rdl_all_reduce(me->comm, send, recv, 1000, RDL_FLOAT32, op, me->stream));
    CHECK_FLOATS(me, recv, 1000, expected);
}

static void all_reduce_twos(rank *me)
{
    check_all_reduce(me, 2, RDL_SUM, 8);
}

static void all_reduce_fives(rank *me)
{
    check_all_reduce(me, 5, RDL_SUM, 15);
    check_all_reduce(me, 5, RDL_MAX, 5);
    check_all_reduce(me, 5, RDL_MIN, 5);
}

static void all_reduce_integers(rank *me)
{
    int32_t n = me->size;
    const int32_t input[] = {1, 2, 3, 4, 5};
    const int32_t expected[] = {n, 2 * n, 3 * n, 4 * n, 5 * n};
    void *values = allocate_copy(me, input, sizeof input);
    CHECK_OK(rdl_all_reduce(me->comm, values, values, 5, RDL_INT32, RDL_SUM, me->stream));
    CHECK_HOLDS(me, values, expected, sizeof expected);
}

static void broadcast(rank *me)
{
    float *values = allocate_floats(me, 1000, 0);
    for (int root = 0; root < me->size; root++) {
        fill_floats(me, values, 1000, (float)(10 + me->index));
        CHECK_OK(rdl_broadcast(me->comm, values, values, 1000, RDL_FLOAT32, root, me->stream));
        CHECK_FLOATS(me, values, 1000, (float)(10 + root));
    }
    CHECK_REFUSED(rdl_broadcast(me->comm, values, values, 1000, RDL_FLOAT32, 99, me->stream));
    CHECK_ERROR_SAYS("99");
    CHECK_WORKS(me, me->comm);
}

static void all_gather(rank *me)
{
    const size_t count = 100;
    for (int in_place = 0; in_place < 2; in_place++) {
        float *recv = allocate_floats(me, count * me->size, -1);
        float *send = in_place ? recv + count * me->index : allocate_floats(me, count, -1);
        fill_floats(me, send, count, (float)me->index);
        CHECK_OK(rdl_all_gather(me->comm, send, recv, count, RDL_FLOAT32, me->stream));
        for (int r = 0; r < me->size; r++)
            CHECK_FLOATS(me, recv + count * r, count, (float)r);
    }
}

/* A third rank gives nothing. */
static void gather_one_to_five(rank *me, bool discover)
{
    const int32_t whole[] = {1, 2, 3, 4, 5};
    const int32_t blank[5] = {0};
    const size_t given[] = {0, 3, 5, 5};
    size_t found[] = {9, 9, 9, 9};
    size_t count = given[me->index + 1] - given[me->index];
    void *send = count ? allocate_copy(me, whole + given[me->index], count * sizeof *whole) : NULL;
    void *recv = allocate_copy(me, blank, sizeof blank);
    if (discover) {
        CHECK_OK(rdl_all_gather_offsets(me->comm, count, found));
        for (int r = 0; r <= me->size; r++)
            CHECK_EQUAL(found[r], given[r]);
    }
    CHECK_OK(
        rdl_all_gather_v(me->comm, send, recv, discover ? found : given, RDL_INT32, me->stream));
    CHECK_HOLDS(me, recv, whole, sizeof whole);
}

static void all_gather_v(rank *me)
{
    static const char *const choices[] = {"algorithm=ring", "algorithm=broadcasts"};
    gather_one_to_five(me, false);
    for (size_t i = 0; i < LENGTH(choices); i++) {
        const char *name = "";
        reconfigure(me, choices[i]);
        CHECK_OK(rdl_comm_algorithm(me->comm, RDL_ALL_GATHER_V, 5, RDL_INT32, &name));
        bool on_kernels = me->device && !network_is_used();
        if (on_kernels)
            CHECK(strcmp(name, "leader") == 0 || strcmp(name, "peer_one_shot") == 0);
        else
            CHECK_CONTAINS(name, strchr(choices[i], '=') + 1);
        gather_one_to_five(me, false);
        gather_one_to_five(me, true);
    }
}

static void reduce_scatter(rank *me)
{
    size_t count = 0;
    CHECK_REFUSED(rdl_block_count(1001, me->size, &count));
    CHECK_ERROR_SAYS("1001");
    CHECK_OK(rdl_block_count(1000, me->size, &count));
    CHECK_EQUAL(count, 250);
    float *send = allocate_floats(me, 1000, 10);
    float *recv = allocate_floats(me, count + 1, -1);
    CHECK_OK(rdl_reduce_scatter(me->comm, send, recv, count, RDL_FLOAT32, RDL_SUM, me->stream));
    CHECK_FLOATS(me, recv, count, 40);
    CHECK_FLOATS(me, recv + count, 1, -1);
}

static void check_bits(rank *me, uint64_t input, rdl_op op, uint64_t expected)
{
    void *word = allocate_copy(me, &input, sizeof input);
    CHECK_OK(rdl_all_reduce(me->comm, word, word, 1, RDL_UINT64, op, me->stream));
    CHECK_HOLDS(me, word, &expected, sizeof expected);
}

static void bitwise(rank *me)
{
    uint64_t own = UINT64_C(1) << me->index;
    uint64_t all = (UINT64_C(1) << me->size) - 1;
    check_bits(me, own, RDL_AND, 0);
    check_bits(me, own, RDL_OR, all);
    check_bits(me, ~own, RDL_XOR, me->size % 2 ? ~all : all);
    void *word = allocate(me, sizeof own);
    for (rdl_type type = RDL_FLOAT16; type <= RDL_FLOAT8_E5M2; type++)
        for (rdl_op op = RDL_AND; op <= RDL_XOR; op++)
            CHECK_REFUSED(rdl_all_reduce(me->comm, word, word, 1, type, op, me->stream));
}

static void make_empty_calls(const rank *me, const void *send, void *recv)
{
    for (rdl_collective kind = RDL_ALL_REDUCE; kind < RDL_BARRIER; kind++)
        CHECK_OK(make_call(me, (call){kind, 0, .type = RDL_FLOAT32}, send, recv));
    CHECK_OK(shift_floats(me, send, recv, 0));
    CHECK_OK(rdl_comm_synchronize(me->comm));
}

static void empty(rank *me)
{
    float *send = allocate_floats(me, 16, 1);
    float *recv = allocate_floats(me, 16, 2);
    make_empty_calls(me, send, recv);
    make_empty_calls(me, NULL, NULL);
    CHECK_FLOATS(me, send, 16, 1);
    CHECK_FLOATS(me, recv, 16, 2);
}

/* The read waits for no stream, and one rank is late: only the synchronize orders it. */
static void synchronize(rank *me)
{
    float values[1000];
    rdl_buffer *buffer = NULL;
    for (size_t i = 0; i < LENGTH(values); i++)
        values[i] = (float)(me->index + 1);
    if (me->device) {
        CHECK_OK(rdl_buffer_create(me->device, sizeof values, &buffer));
        CHECK_OK(rdl_buffer_write(buffer, 0, values, sizeof values));
    }
    if (me->index == 1)
        sleep_seconds(0.03);
    CHECK_OK(sum_floats(me, buffer ? rdl_buffer_address(buffer) : values, LENGTH(values)));
    CHECK_OK(rdl_comm_synchronize(me->comm));
    if (buffer) {
        CHECK_OK(rdl_buffer_read(buffer, 0, values, sizeof values));
        CHECK_OK(rdl_buffer_destroy(buffer));
    }
    for (size_t i = 0; i < LENGTH(values); i++)
        CHECK(values[i] == triangle(me->size));
}

static void check_counts(rdl_collective c, size_t count, int size)
{
    bool sends_blocks = c == RDL_REDUCE_SCATTER || c == RDL_SCATTER || c == RDL_ALL_TO_ALL;
    bool gets_blocks = c == RDL_ALL_GATHER || c == RDL_GATHER || c == RDL_ALL_TO_ALL;
    size_t total = 1;
    set_context("%s of %zu on %d ranks", rdl_collective_name(c), count, size);
    CHECK_OK(rdl_send_count(c, count, size, &total));
    CHECK_EQUAL(total, sends_blocks ? count * size : count);
    CHECK_OK(rdl_recv_count(c, count, size, &total));
    CHECK_EQUAL(total, gets_blocks ? count * size : count);
    CHECK_OK(rdl_max_count(c, count, size, &total));
    CHECK_EQUAL(total, sends_blocks || gets_blocks ? count * size : count);
}

static void counts(rank *me)
{
    static const rdl_collective collectives[] = {
        RDL_ALL_REDUCE, RDL_REDUCE,  RDL_BROADCAST,  RDL_ALL_GATHER, RDL_REDUCE_SCATTER,
        RDL_GATHER,     RDL_SCATTER, RDL_ALL_TO_ALL, RDL_SEND,       RDL_RECV};
    const size_t half = SIZE_MAX / 2 + 1;
    size_t total = 0;
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        check_counts(collectives[i], 1000, 4);
        check_counts(collectives[i], 0, 4);
        check_counts(collectives[i], 1000, 1);
        check_counts(collectives[i], 1000, 1024);
    }
    CHECK_REFUSED(rdl_send_count(RDL_REDUCE_SCATTER, half, 2, &total));
    CHECK_REFUSED(rdl_recv_count(RDL_ALL_GATHER, half, 2, &total));
    CHECK_REFUSED(rdl_max_count(RDL_ALL_GATHER, half, 2, &total));
    float *values = allocate_floats(me, 16, 0);
    CHECK_REFUSED(rdl_all_gather(me->comm, values, values + 8, half, RDL_UINT8, me->stream));
    CHECK_REFUSED(sum_floats(me, values, half));
}

static void check_bad_handle(const rank *me, rdl_comm *comm, float *values)
{
    int index = 0;
    CHECK_REFUSED(rdl_all_reduce(comm, values, values, 4, RDL_FLOAT32, RDL_SUM, me->stream));
    CHECK_REFUSED(rdl_send(comm, values, 4, RDL_FLOAT32, 0, me->stream));
    CHECK_REFUSED(rdl_comm_rank(comm, &index));
    CHECK_REFUSED(rdl_comm_synchronize(comm));
    CHECK_REFUSED(rdl_comm_error(comm));
    CHECK_REFUSED(rdl_comm_abort(comm));
}

static void bad_handles(rank *me)
{
    uint64_t junk[512];
    float *values = allocate_floats(me, 4, 1);
    rdl_comm *destroyed = duplicate(me, NULL);
    memset(junk, 0xa5, sizeof junk);
    CHECK_OK(rdl_comm_destroy(destroyed));
    check_bad_handle(me, NULL, values);
    check_bad_handle(me, destroyed, values);
    check_bad_handle(me, (rdl_comm *)junk, values);
    CHECK_REFUSED(rdl_comm_destroy(destroyed));
    CHECK_REFUSED(rdl_comm_destroy((rdl_comm *)junk));
    CHECK_WORKS(me, me->comm);
}

static void bad_operands(rank *me)
{
    rdl_comm *comm = me->comm;
    rdl_stream s = me->stream;
    float *values = allocate_floats(me, 16, 1);
    CHECK_REFUSED(rdl_all_reduce(comm, NULL, values, 4, RDL_FLOAT32, RDL_SUM, s));
    CHECK_REFUSED(rdl_all_reduce(comm, values, NULL, 4, RDL_FLOAT32, RDL_SUM, s));
    CHECK_REFUSED(rdl_all_gather(comm, NULL, values, 4, RDL_FLOAT32, s));
    CHECK_REFUSED(rdl_all_gather_v(comm, values, values, NULL, RDL_FLOAT32, s));
    CHECK_REFUSED(rdl_recv(comm, NULL, 4, RDL_FLOAT32, 1 - me->index, s));
    CHECK_REFUSED(rdl_send(comm, values, 4, RDL_FLOAT32, me->size, s));
    CHECK_REFUSED(rdl_all_reduce(comm, values, values, 4, (rdl_type)99, RDL_SUM, s));
    CHECK_REFUSED(rdl_all_reduce(comm, values, values, 4, RDL_FLOAT32, (rdl_op)99, s));
    CHECK_WORKS(me, comm);
}

static void short_buffers(rank *me)
{
    const size_t count = MIB;
    float *fits = allocate_floats(me, count, 1);
    float *small = allocate_as(me, me->device ? MEMORY_BUFFER : MEMORY_SHARED, 64 * KIB);
    CHECK_REFUSED(rdl_all_reduce(me->comm, small, fits, count, RDL_FLOAT32, RDL_SUM, me->stream));
    CHECK_REFUSED(rdl_all_reduce(me->comm, fits, small, count, RDL_FLOAT32, RDL_SUM, me->stream));
    CHECK_REFUSED(sum_floats(me, small + 1, 64 * KIB / sizeof *small));
    CHECK_OK(sum_floats(me, fits, count));
    CHECK_FLOATS(me, fits, count, (float)me->size);
}

static void buffer_of_another_device(rank *me)
{
    CHECK_REFUSED(sum_floats(me, allocate_as(me, MEMORY_FOREIGN, 64), 16));
    CHECK_ERROR_SAYS("device");
    CHECK_WORKS(me, me->comm);
}

static void system_error(rank *me)
{
    struct rlimit usual;
    CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    rdl_status status = join_as(me, me->size, me->index, "timeout=5s");
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    CHECK_STATUS(status, RDL_SYSTEM_ERROR);
    CHECK_ERROR_SAYS(strerror(EMFILE));
    CHECK_ERROR_SAYS("environment variables");
    CHECK_CONTAINS(rdl_status_text(status), "environment variables");
}

#define CHECKED .settings = "check_pointers=on"

static const scenario scenarios[] = {
    {SCENARIO(group_identity, EVERYWHERE, CONCURRENT, 1, 4), .unjoined = true},
    {SCENARIO(config, EVERYWHERE, PROCESSES, 2), .unjoined = true},
    {VARIANT("all_reduce/twos", all_reduce_twos, EVERYWHERE, CONCURRENT, 4)},
    {VARIANT("all_reduce/fives", all_reduce_fives, EVERYWHERE, CONCURRENT, 3)},
    {VARIANT("all_reduce/integers", all_reduce_integers, EVERYWHERE, CONCURRENT, 1, 2, 5)},
    {SCENARIO(broadcast, EVERYWHERE, CONCURRENT, 2, 4)},
    {SCENARIO(all_gather, EVERYWHERE, CONCURRENT, 2, 4)},
    {SCENARIO(all_gather_v, EVERYWHERE, PROCESSES | THREADS, 2, 3)},
    {SCENARIO(reduce_scatter, EVERYWHERE, CONCURRENT, 4)},
    {SCENARIO(bitwise, EVERYWHERE, THREADS, 2, 3, 7, 8)},
    {SCENARIO(empty, EVERYWHERE, CONCURRENT, 1, 3)},
    {SCENARIO(synchronize, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(counts, EVERYWHERE, PROCESSES, 2)},
    {VARIANT("arguments/handles", bad_handles, EVERYWHERE, PROCESSES, 2)},
    {VARIANT("arguments/operands", bad_operands, EVERYWHERE, PROCESSES, 2)},
    {VARIANT("arguments/short", short_buffers, EVERYWHERE, PROCESSES, 2), CHECKED},
    {VARIANT("arguments/foreign", buffer_of_another_device, CPU | CPUS, PROCESSES, 2), CHECKED},
    {SCENARIO(system_error, EVERYWHERE, PROCESSES, 2), .unjoined = true},
};

SUITE(spec, scenarios);
