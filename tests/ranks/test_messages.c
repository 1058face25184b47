/* Sends and receives. */
#include <stdlib.h>

#include "harness/memory.h"

/* Floats that count up from `first`, so that a piece in the wrong place shows. */
static float *make_ramp(size_t count, int first)
{
    float *ramp = malloc((count + 1) * sizeof *ramp);
    CHECK(ramp);
    for (size_t i = 0; i < count; i++)
        ramp[i] = (float)(first + (int)(i % 1000003));
    return ramp;
}

static float *allocate_ramp(rank *me, memory_kind kind, size_t count, int first)
{
    float *ramp = make_ramp(count, first);
    float *address = allocate_as(me, kind, (count + 1) * sizeof *ramp);
    transfer(me, address, ramp, count * sizeof *ramp);
    free(ramp);
    return address;
}

static void check_ramp(const rank *me, const float *address, size_t count, int first)
{
    float *ramp = make_ramp(count, first);
    CHECK_HOLDS(me, address, ramp, count * sizeof *ramp);
    free(ramp);
}

static void check_ring(rank *me, memory_kind kind, size_t count)
{
    float *send[MOST_RANKS] = {0};
    float *recv[MOST_RANKS] = {0};
    set_context("%zu floats in %s memory", count, memory_kind_name(kind));
    for (int r = 0; r < me->driven; r++) {
        send[r] = allocate_ramp(&me[r], kind, count, me[r].index);
        recv[r] = allocate_ramp(&me[r], kind, count, -1);
    }
    meet(me);
    CHECK_OK(rdl_group_start());
    for (int r = 0; r < me->driven; r++)
        CHECK_OK(shift_floats(&me[r], send[r], recv[r], count));
    CHECK_OK(rdl_group_end());
    for (int r = 0; r < me->driven; r++)
        check_ramp(&me[r], recv[r], count, previous_rank(&me[r]));
}

static void rings(rank *me)
{
    static const size_t counts[] = {1, 0, 9, 4099, 300001};
    for (size_t i = 0; i < LENGTH(counts); i++)
        check_ring(me, usual_memory(me), counts[i]);
}

/* Longer than any buffer of the library's, so neither side can finish without the other. */
static void large_exchange(rank *me)
{
    check_ring(me, usual_memory(me), (SANITIZED ? 3 : 13) * MIB + 1);
    check_ring(me, me->place == CUDA ? MEMORY_POOL : MEMORY_SHARED, 3 * MIB + 1);
}

/* On each lap, rank 0 moves the message one place along its row of buffers. */
static void a_message_is_relayed_without_groups(rank *me)
{
    const size_t count = 100;
    const int laps = 10;
    float *row = allocate_ramp(me, usual_memory(me), count * (laps + 1), me->index);
    meet(me);
    for (int lap = 0; lap < laps; lap++, row += count) {
        if (me->index == 0)
            CHECK_OK(send_floats(me, row, count, 1));
        CHECK_OK(recv_floats(me, row + count, count, previous_rank(me)));
        if (me->index != 0)
            CHECK_OK(send_floats(me, row + count, count, next_rank(me)));
    }
    check_ramp(me, row, count, 0);
}

/* Message i has i % 50 elements, and the messages to one peer lie end to end. */
static void pass_pieces(const rank *me, rdl_collective kind, float *buffer, int peer, int messages)
{
    for (int i = 0; i < messages; buffer += i++ % 50)
        CHECK_OK(make_call(me, (call){kind, i % 50, RDL_FLOAT32, .root = peer}, buffer, buffer));
}

static void many_messages_in_a_group(rank *me)
{
    const int messages = 150;
    const size_t total = (size_t)messages / 50 * (49 * 50 / 2);
    float *send = allocate_ramp(me, usual_memory(me), total, me->index);
    float *recv[MOST_RANKS] = {0};
    for (int peer = 0; peer < me->size; peer++)
        recv[peer] = allocate_floats(me, total, -1);
    meet(me);
    CHECK_OK(rdl_group_start());
    for (int peer = 0; peer < me->size; peer++) {
        pass_pieces(me, RDL_RECV, recv[peer], peer, messages);
        pass_pieces(me, RDL_SEND, send, peer, messages);
    }
    CHECK_OK(rdl_group_end());
    for (int peer = 0; peer < me->size; peer++)
        check_ramp(me, recv[peer], total, peer);
}

static void grouped_on_one_side_only(rank *me)
{
    const size_t total = 49 * 50 / 2;
    for (int sender = 0; sender < 2; sender++) {
        float *buffer = allocate_ramp(me, usual_memory(me), total, me->index);
        if (me->index == 0)
            CHECK_OK(rdl_group_start());
        pass_pieces(me, me->index == sender ? RDL_SEND : RDL_RECV, buffer, 1 - me->index, 50);
        if (me->index == 0)
            CHECK_OK(rdl_group_end());
        check_ramp(me, buffer, total, sender);
    }
}

/* Rank 0 waits for ranks 1 and 2 in one group, and rank 1 sends only once rank 2's message has
 * arrived. So the group's second receive must not wait behind its first. */
static void receives_progress_independently(rank *me)
{
    const size_t count = 2 * MIB;
    float *own = allocate_ramp(me, usual_memory(me), count, me->index);
    float *other = allocate(me, count * sizeof *other);
    meet(me);
    if (me->index == 0) {
        CHECK_OK(rdl_group_start());
        CHECK_OK(recv_floats(me, own, count, 1));
        CHECK_OK(recv_floats(me, other, count, 2));
        CHECK_OK(rdl_group_end());
        check_ramp(me, own, count, 1);
        check_ramp(me, other, count, 2);
    } else if (me->index == 1) {
        CHECK_OK(recv_floats(me, other, 1, 2));
        CHECK_OK(send_floats(me, own, count, 0));
    } else {
        CHECK_OK(send_floats(me, own, count, 0));
        CHECK_OK(send_floats(me, own, 1, 1));
    }
}

static void other_ranks_take_no_part(rank *me)
{
    float *values = allocate_ramp(me, usual_memory(me), 1000, me->index);
    meet(me);
    if (me->index == 1)
        CHECK_OK(settle(me, send_floats(me, values, 1000, 2)));
    if (me->index == 2)
        CHECK_OK(settle(me, recv_floats(me, values, 1000, 1)));
    meet(me);
    check_ramp(me, values, 1000, me->index == 2 ? 1 : me->index);
    CHECK_WORKS(me, me->comm);
}

static void between_collectives(rank *me)
{
    float *values = allocate_floats(me, 1000, (float)(me->index == 0));
    float *passed = allocate_floats(me, 1000, 0);
    call maximum = {RDL_ALL_REDUCE, 1000, RDL_FLOAT32, .op = RDL_MAX};
    for (int i = 0; i < 10; i++) {
        CHECK_OK(sum_floats(me, values, 1000));
        CHECK_OK(shift_floats(me, values, passed, 1000));
        CHECK_OK(make_call(me, maximum, passed, values));
    }
    CHECK_FLOATS(me, values, 1000, 19683); /* 3 to the power of 9 */
}

static void a_lone_message_to_oneself_is_refused(rank *me)
{
    float *values = allocate_floats(me, 10, 1);
    CHECK(send_floats(me, values, 10, me->index) != RDL_OK);
    CHECK(recv_floats(me, values, 10, me->index) != RDL_OK);
    CHECK_WORKS(me, me->comm);
}

static const scenario scenarios[] = {
    {SCENARIO(rings, EVERYWHERE, CONCURRENT | ONE_THREAD, 1, 2, 5)},
    {SCENARIO(large_exchange, EVERYWHERE, PROCESSES | THREADS, 2)},
    {SCENARIO(a_message_is_relayed_without_groups, EVERYWHERE, CONCURRENT, 2, 4)},
    {SCENARIO(many_messages_in_a_group, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(grouped_on_one_side_only, EVERYWHERE, PROCESSES | THREADS, 2)},
    {SCENARIO(receives_progress_independently, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(other_ranks_take_no_part, EVERYWHERE, CONCURRENT, 4)},
    {SCENARIO(between_collectives, EVERYWHERE, CONCURRENT, 3)},
    {SCENARIO(a_lone_message_to_oneself_is_refused, HOST | CPU, PROCESSES, 2)},
};

SUITE(messages, scenarios);
