/* The life of the caller's buffers, which peers may have mapped. */
#include "harness/cuda_driver.h"
#include "harness/memory.h"
#include "harness/proc.h"

/* Allocators hand the same address out again, so a stale mapping would show an old round's data.
 * Ranks replace their buffers at different rounds. */
static void freed_and_allocated_again(rank *me)
{
    static const size_t counts[] = {MIB, MIB, 100, MIB, 2 * MIB, 100};
    for (int kind = 0; kind < memory_kinds(me); kind++) {
        float *values = NULL;
        for (size_t round = 0; round < LENGTH(counts); round++) {
            size_t count = counts[round];
            set_context("round %zu in %s memory", round, memory_kind_name(kind));
            if (values && (count > counts[round - 1] || (round + me->index) % 2)) {
                release(me, values);
                values = NULL;
            }
            if (!values)
                values = allocate_as(me, kind, count * sizeof *values);
            fill_floats(me, values, count, (float)(round * (me->index + 1)));
            meet(me);
            CHECK_OK(sum_floats(me, values, count));
            CHECK_FLOATS(me, values, count, (float)round * triangle(me->size));
        }
    }
}

static void messages_in_buffers_that_come_and_go(rank *me)
{
    const size_t count = MIB / 2;
    memory_kind kind = me->device ? MEMORY_BUFFER : MEMORY_SHARED;
    for (int round = 0; round < 4; round++) {
        float *send = allocate_as(me, kind, count * sizeof *send);
        float *recv = allocate_as(me, kind, count * sizeof *recv);
        fill_floats(me, send, count, (float)(10 * round + me->index));
        for (int again = 0; again < 3; again++) {
            fill_floats(me, recv, count, -1);
            CHECK_OK(shift_floats(me, send, recv, count));
            CHECK_FLOATS(me, recv, count, (float)(10 * round + previous_rank(me)));
        }
        release(me, round % 2 ? send : recv);
        release(me, round % 2 ? recv : send);
    }
}

static void hundreds_of_live_buffers(rank *me)
{
    float *buffers[300];
    for (size_t i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate_as(me, me->device ? MEMORY_BUFFER : MEMORY_SHARED, 64 * KIB);
        fill_floats(me, buffers[i], 16 * KIB, (float)(i * (me->index + 1)));
    }
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < LENGTH(buffers); i++)
            CHECK_OK(sum_floats(me, buffers[i], 16 * KIB));
    for (size_t i = 0; i < LENGTH(buffers); i++)
        CHECK_FLOATS(me, buffers[i], 16 * KIB, (float)(i * me->size) * triangle(me->size));
}

/* Peers read such a buffer in place, and the late ones must still get what it held at the call. */
static void a_send_buffer_is_free_after_its_call(rank *me)
{
    static const rdl_collective kinds[] = {RDL_BROADCAST, RDL_SCATTER, RDL_ALL_GATHER, RDL_SEND};
    const size_t count = 100 * KIB;
    size_t total = count * me->size;
    float *send = allocate_as(me, me->device ? MEMORY_BUFFER : MEMORY_SHARED, total * sizeof *send);
    float *recv = allocate_floats(me, total, 0);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        call c = {kinds[i], count, .type = RDL_FLOAT32};
        if (c.kind == RDL_SEND)
            c = (call){me->index ? RDL_RECV : RDL_SEND, count, RDL_FLOAT32, .root = !me->index};
        set_context("%s", rdl_collective_name(c.kind));
        fill_floats(me, send, total, (float)(i + 1));
        if (me->index != 0)
            sleep_seconds(0.02);
        CHECK_OK(make_call(me, c, send, recv));
        fill_floats(me, send, total, -1);
        if (me->index != 0)
            CHECK_FLOATS(me, recv, count, (float)(i + 1));
    }
}

/* On the cpu device, a mapping stands for the memory that it would keep alive on a GPU. */
static size_t memory_held(const rank *me)
{
    return me->place == CUDA ? cuda_used_bytes() : shared_mapping_bytes();
}

/* No call on the communicator follows the free. In the variant, the leader frees at once too. */
static void freed_memory_comes_back(rank *me)
{
    const size_t bytes = (me->place == CUDA ? 1024 : 32) * MIB;
    const bool keeps = me->index == 0 && !me->variant;
    const size_t kept = me->variant || (me->place != CUDA && me->index != 0) ? 0 : bytes;
    CHECK_WORKS(me, me->comm);
    meet(me);
    size_t before = memory_held(me);
    meet(me);
    void *large = allocate(me, bytes);
    for (int i = 0; i < 3; i++)
        CHECK_OK(settle(me, sum_floats(me, large, bytes / sizeof(float))));
    meet(me);
    if (!keeps)
        release(me, large);
    CHECK_SOON(memory_held(me) < before + kept + bytes / 2);
    meet(me);
    CHECK_WORKS(me, me->comm);
}

/* Only the marked bytes are ever written or compared, which keeps this affordable. */
static void counts_beyond_32_bits(rank *me)
{
    const size_t limit = (size_t)1 << 32;
    const size_t places[] = {0, limit / 2 - 1, limit / 2, limit - 1, limit, limit + 4};
    if (!me->device && available_memory_bytes() < 2 * limit)
        skip_test("needs 8 GiB of free memory");
    uint8_t *bytes = allocate(me, limit + 5);
    for (size_t i = 0; i < LENGTH(places); i++)
        transfer(me, bytes + places[i], &(uint8_t){(i + 1) * (me->index + 1)}, 1);
    CHECK_OK(make_call(me, (call){RDL_REDUCE, limit + 5, .type = RDL_UINT8}, bytes, bytes));
    for (size_t i = 0; i < LENGTH(places) && me->index == 0; i++)
        CHECK_HOLDS(me, bytes + places[i], &(uint8_t){(i + 1) * 3}, 1);
}

static const scenario scenarios[] = {
    {SCENARIO(freed_and_allocated_again, EVERYWHERE, PROCESSES | MIXED, 3)},
    {SCENARIO(messages_in_buffers_that_come_and_go, EVERYWHERE, PROCESSES, 3)},
    {SCENARIO(hundreds_of_live_buffers, HOST | CPU | CUDA, PROCESSES, 2)},
    {SCENARIO(a_send_buffer_is_free_after_its_call, EVERYWHERE, PROCESSES | THREADS, 2)},
    {VARIANT("freed_memory_comes_back/follower", freed_memory_comes_back, CPU | CUDA, PROCESSES,
             2)},
    {VARIANT("freed_memory_comes_back/all", freed_memory_comes_back, CPU | CUDA, PROCESSES, 2),
     .variant = 1},
    {SCENARIO(counts_beyond_32_bits, HOST | CUDA, PROCESSES, 2), .unsanitized = true},
};

SUITE(buffers, scenarios);
