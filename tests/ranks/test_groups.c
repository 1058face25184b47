/* Groups of calls. */
#include <string.h>

#include "harness/memory.h"

enum {
    COUNT = 1000
};

static void only_the_outermost_end_starts_calls(rank *me)
{
    float *first = own_floats(me, COUNT);
    float *second = own_floats(me, COUNT);
    CHECK_OK(rdl_group_start());
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(me, first, COUNT));
    CHECK_OK(rdl_group_end());
    CHECK_OK(sum_floats(me, second, COUNT));
    meet(me);
    CHECK_FLOATS(me, first, COUNT, (float)(me->index + 1));
    meet(me);
    CHECK_OK(rdl_group_end());
    CHECK_FLOATS(me, first, COUNT, triangle(me->size));
    CHECK_FLOATS(me, second, COUNT, triangle(me->size));
}

static void *end_a_group(void *unused)
{
    CHECK_STATUS(rdl_group_end(), RDL_INVALID_USAGE);
    return unused;
}

static void an_end_needs_a_start_on_its_thread(rank *me)
{
    end_a_group(NULL);
    CHECK_OK(rdl_group_start());
    join_helper(start_helper(end_a_group, NULL));
    CHECK_OK(rdl_group_end());
    end_a_group(NULL);
    CHECK_WORKS(me, me->comm);
}

/* Only rank 0 makes the group, so a call of it that started would be a mismatch. */
static void a_refused_call_cancels_its_group(rank *me)
{
    float *values = own_floats(me, COUNT);
    if (me->index == 0) {
        CHECK_OK(rdl_group_start());
        CHECK_OK(sum_floats(me, values, COUNT));
        CHECK_OK(rdl_group_start());
        CHECK_REFUSED(send_floats(me, values, COUNT, 99));
        (void)rdl_group_end();
        (void)sum_floats(me, values, COUNT);
        CHECK_REFUSED(rdl_group_end());
        CHECK_ERROR_SAYS("99");
    }
    CHECK_WORKS(me, me->comm);
    CHECK_FLOATS(me, values, COUNT, (float)(me->index + 1));
}

static void offsets_cannot_be_discovered_in_a_group(rank *me)
{
    size_t offsets[MOST_RANKS + 1];
    CHECK_OK(rdl_group_start());
    CHECK_STATUS(rdl_all_gather_offsets(me->comm, 1, offsets), RDL_INVALID_USAGE);
    CHECK_STATUS(rdl_group_end(), RDL_INVALID_USAGE);
    CHECK_WORKS(me, me->comm);
}

static void a_destroyed_communicator_fails_the_group(rank *me)
{
    float *values = own_floats(me, COUNT);
    rank doomed = on_comm(me, duplicate(me, NULL));
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(&doomed, values, COUNT));
    bool destroyed = rdl_comm_destroy(doomed.comm) == RDL_OK;
    rdl_status ended = rdl_group_end();
    CHECK(!destroyed || ended != RDL_OK);
    if (!destroyed)
        CHECK_OK(rdl_comm_destroy(doomed.comm));
    CHECK_WORKS(me, me->comm);
}

/* Outside a group, this order would be a deadlock. */
/* The host takes them in any order. Devices take them as named, in a group or not. */
static void several_communicators(rank *me)
{
    rank views[] = {*me, on_comm(me, duplicate(me, NULL)), on_comm(me, duplicate(me, NULL))};
    float *values[LENGTH(views)];
    for (size_t i = 0; i < LENGTH(views); i++)
        values[i] = allocate_floats(me, MIB / 4, (float)((me->index + 1) * (i + 1)));
    bool grouped = !me->device || me->index != 1;
    if (grouped)
        CHECK_OK(rdl_group_start());
    for (size_t turn = 0; turn < LENGTH(views); turn++) {
        size_t i = (turn + (me->device ? 1 : me->index)) % LENGTH(views);
        CHECK_OK(sum_floats(&views[i], values[i], MIB / 4));
    }
    if (grouped)
        CHECK_OK(rdl_group_end());
    for (size_t i = 0; i < LENGTH(views); i++)
        CHECK_FLOATS(me, values[i], MIB / 4, triangle(me->size) * (float)(i + 1));
    CHECK_OK(rdl_comm_destroy(views[1].comm));
    CHECK_OK(rdl_comm_destroy(views[2].comm));
}

static void host_and_device_communicators_together(rank *me)
{
    rdl_unique_id id = agree_on_id(me);
    rank host = {.index = me->index, .size = me->size};
    float on_host = (float)(me->index + 1);
    CHECK_OK(rdl_comm_create(&id, me->size, me->index, NULL, NULL, &host.comm));
    float *on_device = own_floats(me, COUNT);
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(me, on_device, COUNT));
    CHECK_OK(sum_floats(&host, &on_host, 1));
    CHECK_OK(rdl_group_end());
    CHECK(on_host == triangle(me->size));
    CHECK_FLOATS(me, on_device, COUNT, triangle(me->size));
    CHECK_OK(rdl_comm_destroy(host.comm));
}

static void many_calls(rank *me)
{
    const size_t calls = 300;
    float *values[MOST_RANKS] = {0};
    for (int r = 0; r < me->driven; r++)
        values[r] = own_floats(&me[r], calls * 7);
    CHECK_OK(rdl_group_start());
    for (int r = 0; r < me->driven; r++)
        for (size_t i = 0; i < calls; i++)
            CHECK_OK(sum_floats(&me[r], values[r] + i * 7, 7));
    CHECK_OK(rdl_group_end());
    for (int r = 0; r < me->driven; r++)
        CHECK_FLOATS(&me[r], values[r], calls * 7, triangle(me->size));
}

static void only_some_ranks_group_their_calls(rank *me)
{
    float *values[] = {own_floats(me, COUNT), own_floats(me, COUNT), own_floats(me, COUNT)};
    if (me->index % 2)
        CHECK_OK(rdl_group_start());
    for (size_t i = 0; i < LENGTH(values); i++)
        CHECK_OK(sum_floats(me, values[i], COUNT));
    if (me->index % 2)
        CHECK_OK(rdl_group_end());
    for (size_t i = 0; i < LENGTH(values); i++)
        CHECK_FLOATS(me, values[i], COUNT, triangle(me->size));
}

static void counts_and_offsets_are_read_at_the_call(rank *me)
{
    call_blocks blocks = {.recv_offsets = {0, 1, 2}};
    float *send = own_floats(me, COUNT);
    float *recv = allocate_floats(me, 4, 0);
    CHECK_OK(rdl_group_start());
    CHECK_OK(
        make_call(me, (call){RDL_ALL_GATHER_V, 0, RDL_FLOAT32, .blocks = &blocks}, send, recv));
    blocks = (call_blocks){{1, 1}, {0, 0}, {1, 1}, {3, 2}};
    CHECK_OK(
        make_call(me, (call){RDL_ALL_TO_ALL_V, 0, RDL_FLOAT32, .blocks = &blocks}, send, recv));
    memset(&blocks, 0, sizeof blocks);
    CHECK_OK(rdl_group_end());
    CHECK_HOLDS(me, recv, ((float[]){1, 2, 2, 1}), 4 * sizeof *recv);
}

/* Rank 1 has nothing to say or to hear, and the others skip some peers. */
static size_t sparse_count(int from, int to)
{
    return from == 1 || to == 1 ? 0 : (size_t)(from + 2 * to) % 3 * 100;
}

static void all_to_all_with_zero_counts_and_an_empty_rank(rank *me)
{
    float *send = me->index == 1 ? NULL : own_floats(me, COUNT);
    float *recv[MOST_RANKS] = {0};
    for (int peer = 0; peer < me->size; peer++)
        if (sparse_count(peer, me->index))
            recv[peer] = allocate_floats(me, COUNT, 0);
    meet(me);
    CHECK_OK(rdl_group_start());
    for (int peer = 0; peer < me->size; peer++) {
        CHECK_OK(send_floats(me, send, sparse_count(me->index, peer), peer));
        CHECK_OK(recv_floats(me, recv[peer], sparse_count(peer, me->index), peer));
    }
    CHECK_OK(rdl_group_end());
    for (int peer = 0; peer < me->size; peer++)
        if (recv[peer])
            CHECK_FLOATS(me, recv[peer], sparse_count(peer, me->index), (float)(peer + 1));
}

static const scenario scenarios[] = {
    {SCENARIO(only_the_outermost_end_starts_calls, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(an_end_needs_a_start_on_its_thread, HOST, PROCESSES, 2)},
    {SCENARIO(a_refused_call_cancels_its_group, EVERYWHERE, PROCESSES | THREADS, 2)},
    {SCENARIO(offsets_cannot_be_discovered_in_a_group, HOST | CPU, PROCESSES, 2)},
    {SCENARIO(a_destroyed_communicator_fails_the_group, HOST | CPU, PROCESSES, 2)},
    {SCENARIO(several_communicators, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(host_and_device_communicators_together, DEVICES, PROCESSES | THREADS, 3)},
    {SCENARIO(many_calls, EVERYWHERE, CONCURRENT | ONE_THREAD, 3)},
    {SCENARIO(only_some_ranks_group_their_calls, EVERYWHERE, CONCURRENT, 4)},
    {SCENARIO(counts_and_offsets_are_read_at_the_call, EVERYWHERE, PROCESSES | THREADS, 2)},
    {SCENARIO(all_to_all_with_zero_counts_and_an_empty_rank, EVERYWHERE, CONCURRENT, 4)},
};

SUITE(groups, scenarios);
