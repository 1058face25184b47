/* One rank makes another call than the rest. No rank may complete with data from a call unlike its
 * own, and within a second every rank's communicator holds an error that says what differs. */
#include "harness/failure.h"

typedef struct mismatch {
    call usual;
    call odd;
    const char *says[3];
} mismatch;

enum {
    LARGE_COUNT,
    SMALL_COUNT,
    COUNT_ACROSS_ALGORITHMS,
    ZERO_COUNT,
    TYPE,
    OPERATOR,
    BROADCAST_ROOT,
    REDUCE_ROOT,
    COLLECTIVE,
    BARRIER,
    ALL_SEND,
    ALL_RECEIVE,
    OFFSETS,
    BLOCK_COUNT,
    SCATTERED_OPERATOR
};

#define FLOATS(kind, count, ...)                                                                   \
    {                                                                                              \
        kind, count, .type = RDL_FLOAT32, __VA_ARGS__                                              \
    }
#define SUM(count) FLOATS(RDL_ALL_REDUCE, count, .op = RDL_SUM)

static const call_blocks uneven = {.recv_offsets = {0, 9, 20, 30, 40}};

/* A root of ODD_RANK is the odd rank, and one of USUAL_RANK is another. */
enum {
    ODD_RANK = -1,
    USUAL_RANK = -2
};

static const mismatch mismatches[] = {
    [LARGE_COUNT] = {SUM(409600), SUM(409598), {"count", "409600", "409598"}},
    [SMALL_COUNT] = {SUM(7), SUM(8), {"count"}},
    [COUNT_ACROSS_ALGORITHMS] = {SUM(409600), SUM(3), {"count", "409600"}},
    [ZERO_COUNT] = {SUM(100), SUM(0), {"count", "100"}},
    [TYPE] = {SUM(100), {RDL_ALL_REDUCE, 100, .type = RDL_INT32}, {"type", "float32", "int32"}},
    [OPERATOR] = {SUM(100), FLOATS(RDL_ALL_REDUCE, 100, .op = RDL_MAX), {"operator", "sum", "max"}},
    [BROADCAST_ROOT] = {FLOATS(RDL_BROADCAST, 100, .root = USUAL_RANK),
                        FLOATS(RDL_BROADCAST, 100, .root = ODD_RANK),
                        {"root"}},
    [REDUCE_ROOT] = {FLOATS(RDL_REDUCE, 100, .root = USUAL_RANK),
                     FLOATS(RDL_REDUCE, 100, .root = ODD_RANK),
                     {"root"}},
    [COLLECTIVE] = {SUM(100),
                    FLOATS(RDL_ALL_GATHER, 100, .root = 0),
                    {"collective", "all_reduce", "all_gather"}},
    [BARRIER] = {SUM(100), {.kind = RDL_BARRIER}, {"collective", "barrier"}},
    [ALL_SEND] = {FLOATS(RDL_GATHER, 4, .root = ODD_RANK),
                  FLOATS(RDL_SCATTER, 4, .root = ODD_RANK),
                  {"collective", "gather", "scatter"}},
    [ALL_RECEIVE] = {FLOATS(RDL_BROADCAST, 4, .root = ODD_RANK),
                     FLOATS(RDL_REDUCE, 4, .root = ODD_RANK),
                     {"collective", "broadcast", "reduce"}},
    [OFFSETS] = {FLOATS(RDL_ALL_GATHER_V, 10, .root = 0),
                 FLOATS(RDL_ALL_GATHER_V, 10, .blocks = &uneven),
                 {"count"}},
    [BLOCK_COUNT] = {FLOATS(RDL_ALL_TO_ALL_V, 1234, .root = 0),
                     FLOATS(RDL_ALL_TO_ALL_V, 1233, .root = 0),
                     {"count", "1234", "1233"}},
    [SCATTERED_OPERATOR] = {FLOATS(RDL_REDUCE_SCATTER, 100, .op = RDL_SUM),
                            FLOATS(RDL_REDUCE_SCATTER, 100, .op = RDL_MAX),
                            {"operator", "sum", "max"}},
};

/* The leader of a device in one size, and a follower in the other. */
static int odd_rank(const rank *me)
{
    return me->size == 2 ? 0 : me->size - 1;
}

static call call_of(const rank *me, const mismatch *m)
{
    call c = me->index == odd_rank(me) ? m->odd : m->usual;
    if (c.root < 0)
        c.root = c.root == ODD_RANK ? odd_rank(me) : 1;
    return c;
}

static bool needs_a_differing_rank(const rank *me, call c)
{
    if (c.count == 0)
        return c.kind == RDL_BARRIER;
    if (c.kind == RDL_REDUCE || c.kind == RDL_GATHER)
        return me->index == c.root;
    if (c.kind == RDL_BROADCAST || c.kind == RDL_SCATTER)
        return (c.root == odd_rank(me)) != (me->index == odd_rank(me));
    return true;
}

/* On a device, a call has completed once its stream has passed it. */
static rdl_status outcome_of(const rank *me, rdl_status status)
{
    if (!me->device || status != RDL_OK)
        return status;
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    return rdl_comm_error(me->comm);
}

static void check_mismatch_is_held(const rank *me, const char *const says[3], int culprit)
{
    CHECK_STATUS(await_error(me->comm), RDL_MISMATCH);
    CHECK_PROMPT();
    for (int i = 0; i < 3 && says[i]; i++)
        CHECK_ERROR_SAYS(says[i]);
    check_stays_failed(me, RDL_MISMATCH, rank_name(culprit));
}

static void one_call_differs(rank *me)
{
    const mismatch *m = &mismatches[me->variant];
    const size_t guard = 16;
    call c = call_of(me, m);
    size_t room = c.count * (c.kind == RDL_ALL_REDUCE ? 1 : me->size);
    float *send = own_floats(me, room + guard);
    float *recv = allocate_floats(me, room + guard, -1);
    CHECK_WORKS(me, me->comm);
    meet(me);
    note_fault();
    rdl_status status = outcome_of(me, make_call(me, c, send, recv));
    if (status != RDL_OK || needs_a_differing_rank(me, c))
        CHECK_STATUS(status, RDL_MISMATCH);
    check_mismatch_is_held(me, m->says, odd_rank(me));
    meet(me);
    CHECK_FLOATS(me, recv + room, guard, -1);
}

static void in_one_threads_group(rank *me)
{
    const mismatch *m = &mismatches[OPERATOR];
    float *values[MOST_RANKS] = {0};
    for (int r = 0; r < me->driven; r++)
        values[r] = own_floats(&me[r], m->usual.count);
    note_fault();
    CHECK_OK(rdl_group_start());
    for (int r = 0; r < me->driven; r++)
        CHECK_OK(make_call(&me[r], call_of(&me[r], m), values[r], values[r]));
    CHECK_STATUS(outcome_of(me, rdl_group_end()), RDL_MISMATCH);
    for (int r = 0; r < me->driven; r++)
        check_mismatch_is_held(&me[r], m->says, odd_rank(me));
}

/* The calls after the odd one look alike again, and none of them may give a result. */
static void amid_a_queue_of_calls(rank *me)
{
    const size_t calls = 40;
    const mismatch *m = &mismatches[OPERATOR];
    float *send = own_floats(me, m->usual.count);
    float *recv = allocate_floats(me, calls * m->usual.count, -1);
    meet(me);
    note_fault();
    for (size_t i = 0; i < calls; i++)
        (void)make_call(me, i == calls / 2 ? call_of(me, m) : m->usual, send,
                        recv + i * m->usual.count);
    check_mismatch_is_held(me, m->says, odd_rank(me));
    meet(me);
    check_nothing_received(me, recv + calls / 2 * m->usual.count, calls / 2 * m->usual.count);
}

static void a_rank_skips_a_call(rank *me)
{
    float *values = own_floats(me, 100);
    meet(me);
    note_fault();
    if (me->index != odd_rank(me))
        (void)sum_floats(me, values, 100);
    CHECK_STATUS(outcome_of(me, rdl_barrier(me->comm, me->stream)), RDL_MISMATCH);
    check_mismatch_is_held(me, mismatches[BARRIER].says, odd_rank(me));
}

static const mismatch messages[] = {
    {FLOATS(RDL_SEND, 1000, .root = 2), FLOATS(RDL_RECV, 999, .root = 1), {"count", "1000", "999"}},
    {FLOATS(RDL_SEND, 3, .root = 2), FLOATS(RDL_RECV, 500000, .root = 1), {"count", "500000"}},
    {FLOATS(RDL_SEND, 0, .root = 2), FLOATS(RDL_RECV, 77, .root = 1), {"count", "77"}},
    {FLOATS(RDL_SEND, 1000, .root = 2),
     {RDL_RECV, 1000, RDL_INT32, .root = 1},
     {"type", "float32", "int32"}},
};

/* Rank 0 takes no part, and learns of it too. */
static void a_send_differs_from_its_receive(rank *me)
{
    const mismatch *m = &messages[me->variant];
    call c = call_of(me, m);
    float *values = own_floats(me, c.count + 16);
    meet(me);
    note_fault();
    rdl_status status = me->index ? outcome_of(me, make_call(me, c, values, values)) : RDL_OK;
    if (c.kind == RDL_RECV)
        CHECK_STATUS(status, RDL_MISMATCH);
    check_mismatch_is_held(me, m->says, 1);
    meet(me);
    CHECK_FLOATS(me, values + c.count, 16, (float)(me->index + 1));
}

#define CALLS(title, which)                                                                        \
    VARIANT(title, one_call_differs, EVERYWHERE, PROCESSES | THREADS, 2, 4), .variant = (which),   \
                                                                             .fails = true
#define MESSAGES(title, which)                                                                     \
    VARIANT("message/" title, a_send_differs_from_its_receive, EVERYWHERE, PROCESSES | THREADS,    \
            3),                                                                                    \
        .variant = (which), .fails = true

static const scenario scenarios[] = {
    {CALLS("count/large", LARGE_COUNT)},
    {CALLS("count/small", SMALL_COUNT)},
    {CALLS("count/across_algorithms", COUNT_ACROSS_ALGORITHMS)},
    {CALLS("count/zero", ZERO_COUNT)},
    {CALLS("count/offsets", OFFSETS)},
    {CALLS("count/all_to_all_v", BLOCK_COUNT)},
    {CALLS("type", TYPE)},
    {CALLS("operator", OPERATOR)},
    {CALLS("operator/reduce_scatter", SCATTERED_OPERATOR)},
    {CALLS("root/broadcast", BROADCAST_ROOT)},
    {CALLS("root/reduce", REDUCE_ROOT)},
    {CALLS("collective/all_gather", COLLECTIVE)},
    {CALLS("collective/barrier", BARRIER)},
    {CALLS("collective/all_send", ALL_SEND)},
    {CALLS("collective/all_receive", ALL_RECEIVE)},
    {VARIANT("count/tree", one_call_differs, HOST, PROCESSES, 7), .variant = SMALL_COUNT,
     .settings = "algorithm=tree", .fails = true},
    {VARIANT("type/in_pairs", one_call_differs, EVERYWHERE, MIXED, 3, 4), .variant = TYPE,
     .fails = true},
    {SCENARIO(in_one_threads_group, EVERYWHERE, ONE_THREAD, 2, 3), .fails = true},
    {SCENARIO(amid_a_queue_of_calls, EVERYWHERE, CONCURRENT, 2, 3), .fails = true},
    {SCENARIO(a_rank_skips_a_call, EVERYWHERE, PROCESSES, 2, 3), .fails = true},
    {MESSAGES("shorter", 0)},
    {MESSAGES("longer", 1)},
    {MESSAGES("empty", 2)},
    {MESSAGES("type", 3)},
};

SUITE(mismatches, scenarios);
