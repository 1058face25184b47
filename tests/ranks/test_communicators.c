/* Making, splitting and destroying communicators. */
#include <stdlib.h>
#include <string.h>

#include "harness/memory.h"

static void check_identity(const rank *me, rdl_comm *comm, int index, int size)
{
    rank view = on_comm(me, comm);
    rdl_device *device = NULL;
    CHECK_EQUAL(view.index, index);
    CHECK_EQUAL(view.size, size);
    CHECK_OK(rdl_comm_device(comm, &device));
    CHECK(device == me->device);
}

static void from_the_launcher(rank *me)
{
    rdl_comm *second = NULL;
    set_launcher_variables(me);
    CHECK_OK(rdl_comm_create_from_env(me->device, NULL, &me->comm));
    CHECK_OK(rdl_comm_create_from_env(me->device, NULL, &second));
    check_identity(me, me->comm, me->index, me->size);
    CHECK_WORKS(me, second);
    CHECK_WORKS(me, me->comm);
    CHECK_OK(rdl_comm_destroy(second));
}

static void without_a_launcher(rank *me)
{
    CHECK_EQUAL(unsetenv("RANK") | unsetenv("WORLD_SIZE"), 0);
    CHECK_OK(rdl_comm_create_from_env(me->device, NULL, &me->comm));
    check_identity(me, me->comm, 0, 1);
    CHECK_WORKS(me, me->comm);
}

static void check_algorithm(rdl_comm *comm, const char *expected)
{
    CHECK_CONTAINS(algorithm_for(comm, RDL_ALL_REDUCE, 10), expected);
}

static void settings_from_the_environment(rank *me)
{
    CHECK_EQUAL(setenv("ROUNDEL_ALGORITHM", "tree", 1), 0);
    CHECK_OK(join_as(me, me->size, me->index, NULL));
    check_algorithm(me->comm, "tree");
    reconfigure(me, "algorithm=two_shot");
    check_algorithm(me->comm, "two_shot");
    CHECK_WORKS(me, me->comm);
}

static void an_id_made_by_a_rank(rank *me)
{
    rdl_unique_id id = agree_on_id(me);
    rdl_comm *reversed = NULL;
    int index = me->size - 1 - me->index;
    CHECK_OK(rdl_comm_create(&id, me->size, index, me->device, NULL, &reversed));
    check_identity(me, reversed, index, me->size);
    CHECK_WORKS(me, reversed);
    CHECK_OK(rdl_comm_destroy(reversed));
}

/* The old ranks of a part's members, in their new order. */
static void check_members(rank *me, rdl_comm *part, const int32_t *expected, int count)
{
    rank view = on_comm(me, part);
    int32_t own = me->index;
    void *send = allocate_copy(me, &own, sizeof own);
    void *recv = allocate(me, count * sizeof own);
    CHECK_EQUAL(view.size, count);
    CHECK_EQUAL(expected[view.index], me->index);
    CHECK_OK(make_call(&view, (call){RDL_ALL_GATHER, 1, .type = RDL_INT32}, send, recv));
    CHECK_HOLDS(me, recv, expected, count * sizeof own);
}

static void split_by_color_and_key(rank *me)
{
    static const int colors[] = {7, 0, 7, RDL_NO_COLOR, 0, 7, INT32_MAX};
    static const int keys[] = {5, 1, -3, 0, 1, 5, 0};
    rdl_comm *part = me->comm;
    CHECK_OK(rdl_comm_split(me->comm, colors[me->index], keys[me->index], NULL, &part));
    if (colors[me->index] == 7)
        check_members(me, part, (int32_t[]){2, 0, 5}, 3);
    else if (colors[me->index] == 0)
        check_members(me, part, (int32_t[]){1, 4}, 2);
    else if (colors[me->index] == RDL_NO_COLOR)
        CHECK(part == NULL);
    else
        check_members(me, part, (int32_t[]){6}, 1);
    CHECK_WORKS(me, me->comm);
    if (part)
        CHECK_OK(rdl_comm_destroy(part));
}

static void parts_outlive_their_parents(rank *me)
{
    for (int size = me->size / 2; size >= 1; size /= 2) {
        rdl_comm *half = NULL;
        CHECK_OK(rdl_comm_split(me->comm, me->index / size, 0, NULL, &half));
        CHECK_OK(rdl_comm_destroy(me->comm));
        me->comm = half;
        check_identity(me, half, me->index % size, size);
        CHECK_WORKS(me, half);
    }
}

static void split_inherits_settings(rank *me)
{
    rdl_comm *heir = duplicate(me, NULL);
    rdl_comm *other = duplicate(me, "algorithm=two_shot");
    check_algorithm(heir, "tree");
    check_algorithm(other, "two_shot");
    CHECK_OK(rdl_comm_destroy(heir));
    CHECK_OK(rdl_comm_destroy(other));
}

static void rows_and_columns(rank *me)
{
    rdl_comm *row = NULL;
    rdl_comm *column = NULL;
    CHECK_OK(rdl_comm_split(me->comm, me->index / 2, 0, NULL, &row));
    CHECK_OK(rdl_comm_split(me->comm, me->index % 2, 0, NULL, &column));
    rank views[] = {on_comm(me, row), on_comm(me, column)};
    float *values = own_floats(me, 5000);
    for (int i = 0; i < 10; i++)
        CHECK_OK(sum_floats(&views[i % 2], values, 5000));
    CHECK_FLOATS(me, values, 5000, triangle(4) * 4 * 4 * 4 * 4);
    CHECK_OK(rdl_comm_destroy(row));
    CHECK_OK(rdl_comm_destroy(column));
}

static void *sum_many_times(void *argument)
{
    rank *me = argument;
    for (int i = 0; i < 50; i++)
        CHECK_WORKS(me, me->comm);
    return NULL;
}

static void a_thread_for_each_communicator(rank *me)
{
    rank other = on_comm(me, duplicate(me, NULL));
    other.allocations = NULL;
    if (me->device)
        CHECK_OK(rdl_stream_create(me->device, &other.stream));
    pthread_t helper = start_helper(sum_many_times, &other);
    sum_many_times(me);
    join_helper(helper);
    CHECK_OK(rdl_comm_destroy(other.comm));
    release_all(&other);
    if (me->device)
        CHECK_OK(rdl_stream_destroy(me->device, other.stream));
}

static void a_stale_handle_never_means_a_new_communicator(rank *me)
{
    rdl_comm *stale[4];
    for (size_t i = 0; i < LENGTH(stale); i++) {
        stale[i] = duplicate(me, NULL);
        for (size_t old = 0; old < i; old++)
            CHECK_REFUSED(rdl_barrier(stale[old], me->stream));
        CHECK_WORKS(me, stale[i]);
        CHECK_OK(rdl_comm_destroy(stale[i]));
    }
}

/* No synchronize comes between the call and the destroy, and the read waits for no stream. */
static void destroy_waits_for_enqueued_calls(rank *me)
{
    float value = (float)(me->index + 1);
    rdl_buffer *buffer = NULL;
    CHECK_OK(rdl_buffer_create(me->device, sizeof value, &buffer));
    CHECK_OK(rdl_buffer_write(buffer, 0, &value, sizeof value));
    if (me->index == 1)
        sleep_seconds(0.05);
    CHECK_OK(sum_floats(me, rdl_buffer_address(buffer), 1));
    CHECK_OK(rdl_comm_destroy(me->comm));
    me->comm = NULL;
    CHECK_OK(rdl_buffer_read(buffer, 0, &value, sizeof value));
    CHECK(value == triangle(me->size));
    CHECK_OK(rdl_buffer_destroy(buffer));
}

static void bad_arguments_to_create(rank *me)
{
    rdl_unique_id id;
    rdl_comm *comm = NULL;
    CHECK_OK(rdl_unique_id_create(NULL, &id));
    CHECK_REFUSED(rdl_comm_create(NULL, 1, 0, me->device, NULL, &comm));
    CHECK_REFUSED(rdl_comm_create(&id, 0, 0, me->device, NULL, &comm));
    CHECK_REFUSED(rdl_comm_create(&id, 2, 2, me->device, NULL, &comm));
    CHECK_REFUSED(rdl_comm_create(&id, 2, -1, me->device, NULL, &comm));
    CHECK_REFUSED(rdl_comm_create(&id, 1, 0, me->device, NULL, NULL));
    CHECK_REFUSED(rdl_comm_create_all(0, NULL, NULL, &comm));
    CHECK_REFUSED(rdl_comm_create_all(1, NULL, NULL, NULL));
    CHECK_REFUSED(rdl_comm_split(me->comm, -2, 0, NULL, &comm));
    CHECK_REFUSED(rdl_comm_split(me->comm, 0, 0, NULL, NULL));
    CHECK(rdl_comm_create(&id, 4097, 0, me->device, NULL, &comm) != RDL_OK);
    rdl_config *one_host = config_from("transport=shm");
    CHECK(rdl_comm_create(&id, me->device ? 65 : 1025, 0, me->device, one_host, &comm) != RDL_OK);
    rdl_config_destroy(one_host);
    rdl_config *elsewhere = config_from("interface=nonesuch");
    CHECK_REFUSED(rdl_unique_id_create(elsewhere, &id));
    CHECK_ERROR_SAYS("nonesuch");
    rdl_config_destroy(elsewhere);
    memset(&id, 0, sizeof id);
    CHECK_REFUSED(rdl_comm_create(&id, 1, 0, me->device, NULL, &comm));
    CHECK_ERROR_SAYS("unique id");
    CHECK_WORKS(me, me->comm);
}

static void prints_nothing_unasked(rank *me)
{
    reconfigure(me, NULL);
    CHECK_WORKS(me, me->comm);
    CHECK_REFUSED(sum_floats(me, NULL, 1));
    meet(me);
    CHECK_EQUAL(strlen(logged()), 0);
}

static const scenario scenarios[] = {
    {SCENARIO(from_the_launcher, EVERYWHERE, PROCESSES, 3), .unjoined = true},
    {SCENARIO(without_a_launcher, HOST | CPU, PROCESSES, 1), .unjoined = true},
    {SCENARIO(settings_from_the_environment, HOST, PROCESSES, 3), .unjoined = true},
    {SCENARIO(an_id_made_by_a_rank, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(split_by_color_and_key, EVERYWHERE, CONCURRENT, 7)},
    {SCENARIO(parts_outlive_their_parents, EVERYWHERE, CONCURRENT, 8)},
    {SCENARIO(split_inherits_settings, HOST, PROCESSES, 2), .settings = "algorithm=tree"},
    {SCENARIO(rows_and_columns, EVERYWHERE, CONCURRENT, 4)},
    {SCENARIO(a_thread_for_each_communicator, HOST | CPU, PROCESSES | THREADS, 3)},
    {SCENARIO(a_stale_handle_never_means_a_new_communicator, HOST | CPU, PROCESSES, 2)},
    {SCENARIO(destroy_waits_for_enqueued_calls, DEVICES, CONCURRENT, 3)},
    {SCENARIO(bad_arguments_to_create, HOST | CPU, PROCESSES, 2)},
    {SCENARIO(prints_nothing_unasked, EVERYWHERE, PROCESSES, 2), .logs = true},
};

SUITE(communicators, scenarios);
