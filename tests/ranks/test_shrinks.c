/* Survivors go on: by a shrink that they agree on, or as a subset that they list. */
#include <string.h>

#include "harness/failure.h"

enum {
    COUNT = 50000
};

enum mark {
    READY,
    DONE
};

typedef rdl_status rank_query(rdl_comm *comm, int *ranks, int capacity, int *count);

static void check_ranks(rank_query *query, rdl_comm *comm, const char *digits)
{
    int ranks[MOST_RANKS];
    int count = -1;
    CHECK_OK(query(comm, ranks, MOST_RANKS, &count));
    CHECK_EQUAL(count, strlen(digits));
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(ranks[i], digits[i] - '0');
}

/* The test's ranks but those in `gone`. The text lasts until this thread's next call. */
static const char *all_but(const rank *me, const char *gone)
{
    static _Thread_local char rest[MOST_RANKS + 1];
    int count = 0;
    for (int r = 0; r < me->size; r++)
        if (!strchr(gone, '0' + r))
            rest[count++] = (char)('0' + r);
    rest[count] = 0;
    return rest;
}

static void shrink_without(rank *me, const char *gone, const char *settings)
{
    rdl_comm *rest = NULL;
    rdl_config *config = settings ? config_from(settings) : NULL;
    CHECK_OK(rdl_comm_shrink(me->comm, config, &rest));
    rdl_config_destroy(config);
    check_ranks(rdl_comm_excluded_ranks, me->comm, gone);
    move_to(me, rest);
    check_members(me, all_but(me, gone));
}

static void *kill_soon(void *argument)
{
    const rank *me = argument;
    await_marks(READY, me->size - 1);
    sleep_seconds(0.01);
    kill_rank(me->index);
    return NULL;
}

/* The survivors also find the last call that all of them completed, and repeat the next. */
static void a_killed_rank_is_left_out(rank *me)
{
    const char victim[] = {(char)('0' + me->variant), 0};
    float *send = own_floats(me, COUNT);
    float *recv = allocate_floats(me, COUNT, -1);
    const call c = {RDL_ALL_REDUCE, COUNT, RDL_FLOAT32, .op = RDL_SUM};
    float completed = 0;
    if (me->index == me->variant)
        start_helper(kill_soon, me);
    else
        mark(READY);
    while (settle(me, make_call(me, c, send, recv)) == RDL_OK)
        completed++;
    check_ranks(rdl_comm_failed_ranks, me->comm, victim);
    CHECK_FLOATS(me, send, COUNT, (float)me->index + 1);
    shrink_without(me, victim, NULL);
    CHECK_OK(settle(me, make_call(me, c, send, recv)));
    CHECK_FLOATS(me, recv, COUNT, triangle(me->size) - (float)me->variant - 1);

    float *least = allocate_floats(me, 1, completed);
    CHECK_OK(
        settle(me, rdl_all_reduce(me->comm, least, least, 1, RDL_FLOAT32, RDL_MIN, me->stream)));
    float agreed = 0;
    transfer(me, &agreed, least, sizeof agreed);
    CHECK(agreed == completed || agreed == completed - 1);
}

static void confirmed_deaths_need_no_majority(rank *me)
{
    meet(me);
    if (me->index != 2)
        kill_rank(me->index);
    shrink_without(me, "013", NULL);
}

static void *kill_in_a_moment(void *argument)
{
    const rank *me = argument;
    /* A shrink takes a few milliseconds, and the clock's low digits are as good as random. */
    sleep_seconds((double)((uint64_t)(seconds_now() * 1e9) % 97) * 1e-4);
    kill_rank(me->index);
    return NULL;
}

static void another_dies_during_the_shrink(rank *me)
{
    const char gone[] = {'3', (char)('0' + me->variant), 0};
    meet(me);
    if (me->index == 3)
        kill_rank(3);
    if (me->index == me->variant)
        start_helper(kill_in_a_moment, me);
    for (int size = me->size; size > me->size - 2 || me->index == me->variant;) {
        if (settle(me, rdl_barrier(me->comm, me->stream)) != RDL_OK)
            recover(me);
        CHECK_OK(rdl_comm_size(me->comm, &size));
    }
    check_members(me, all_but(me, gone));
}

/* The rank that aborts keeps its communicator until the end, and is not waited for. */
static void one_aborts_and_the_rest_go_on(rank *me)
{
    rdl_comm *rest = NULL;
    meet(me);
    if (me->index != 1) {
        CHECK_STATUS(settle(me, rdl_barrier(me->comm, me->stream)), RDL_ABORTED);
        shrink_without(me, "1", NULL);
        return;
    }
    CHECK_OK(rdl_comm_abort(me->comm));
    CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &rest), RDL_INVALID_USAGE);
    CHECK_ERROR_SAYS("rdl_comm_revoke()");
}

static void a_rank_that_revokes_stays(rank *me)
{
    rdl_comm *first = me->comm;
    rdl_comm *again = NULL;
    meet(me);
    if (me->index == 1)
        CHECK_OK(rdl_comm_revoke(first));
    else
        CHECK_STATUS(settle(me, rdl_barrier(first, me->stream)), RDL_REVOKED);
    check_stays_failed(me, RDL_REVOKED, "rank 1 revoked");
    check_ranks(rdl_comm_failed_ranks, first, "");
    CHECK_OK(rdl_comm_shrink(first, NULL, &me->comm));
    CHECK_STATUS(rdl_comm_shrink(first, NULL, &again), RDL_INVALID_USAGE);
    /* Aborting the old one does not take the rank out of the new one. */
    CHECK_OK(rdl_comm_abort(first));
    CHECK_OK(rdl_comm_destroy(first));
    check_members(me, all_but(me, ""));
    meet(me);
    shrink_without(me, "", NULL);
}

/* The others have only a part of the successor by the time it resumes, but are not dead. */
static void a_majority_leaves_a_stopped_rank_behind(rank *me)
{
    const char stopped[] = {(char)('0' + me->variant), 0};
    const int other = (me->variant + 1) % me->size;
    rdl_comm *rest = NULL;
    meet(me);
    if (me->index == me->variant) {
        await_marks(DONE, me->size - 1);
        rdl_config *config = config_from("shrink_timeout=100ms");
        CHECK_STATUS(rdl_comm_shrink(me->comm, config, &rest), RDL_PEER_LOST);
        rdl_config_destroy(config);
        CHECK(!rest);
        return;
    }
    if (me->index == other) {
        stop_rank(me->variant);
        mark(READY);
    }
    await_marks(READY, 1);
    shrink_without(me, stopped, SANITIZED ? "shrink_timeout=3s" : "shrink_timeout=600ms");
    move_to(me, duplicate(me, NULL));
    mark(DONE);
    if (me->index == other)
        resume_rank(me->variant);
}

static void half_is_no_majority(rank *me)
{
    rdl_comm *rest = NULL;
    meet(me);
    if (me->index == 0) {
        CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &rest), RDL_PEER_LOST);
        CHECK_ERROR_SAYS("cannot go on without rank 1: 1 of 2 ranks are no majority");
        CHECK_CONTAINS(logged(), "the shrink is still waiting for rank 1");
    }
    meet(me);
    /* The first has given up for good, so the second may go on. */
    if (me->index == 1)
        shrink_without(me, "0", "shrink_timeout=1min");
}

static void *abort_soon(void *comm)
{
    (void)await_error(comm);
    CHECK_OK(rdl_comm_abort(comm));
    return NULL;
}

static void an_abort_ends_a_shrink(rank *me)
{
    rdl_comm *rest = NULL;
    meet(me);
    if (me->index == 0) {
        pthread_t helper = start_helper(abort_soon, me->comm);
        CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &rest), RDL_ABORTED);
        join_helper(helper);
    }
    meet(me);
    if (me->index != 0)
        shrink_without(me, "0", NULL);
}

static void differing_settings_fail_every_rank(rank *me)
{
    rdl_comm *rest = NULL;
    rdl_config *config = config_from(me->index == 1 ? "algorithm=tree" : "");
    meet(me);
    CHECK_STATUS(rdl_comm_shrink(me->comm, config, &rest), RDL_MISMATCH);
    CHECK_ERROR_SAYS("the setting algorithm differs");
    rdl_config_destroy(config);
}

static void a_subset_needs_only_its_ranks(rank *me)
{
    static const int listed[] = {3, 0, 2};
    rank part = *me;
    for (int turn = 0; turn < 2 && me->index != 1; turn++) {
        CHECK_OK(rdl_comm_subset(me->comm, listed, 3, NULL, &part.comm));
        check_members(&part, "302");
        CHECK_OK(rdl_comm_destroy(part.comm));
    }
    me->allocations = part.allocations;
    CHECK_WORKS(me, me->comm);
}

static void a_subset_of_a_failed_communicator(rank *me)
{
    rdl_comm *part = NULL;
    meet(me);
    if (me->index == 0)
        kill_rank(0);
    (void)await_error(me->comm);
    CHECK_STATUS(rdl_comm_subset(me->comm, (const int[]){0, 1, 2}, 3, NULL, &part), RDL_PEER_LOST);
    CHECK_OK(rdl_comm_subset(me->comm, (const int[]){1, 2}, 2, NULL, &part));
    move_to(me, part);
    check_members(me, "12");
}

static void a_listed_rank_that_has_left_is_named(rank *me)
{
    rdl_comm *part = NULL;
    meet(me);
    if (me->index == 3) {
        CHECK_OK(rdl_comm_destroy(me->comm));
        me->comm = NULL;
    } else if (me->index > 0) {
        CHECK_STATUS(rdl_comm_subset(me->comm, (const int[]){2, 1, 3}, 3, NULL, &part),
                     RDL_PEER_LOST);
        CHECK_ERROR_SAYS("rank 3 of the old communicator has left");
    }
}

static void a_part_shrinks_with_a_request_in_flight(rank *me)
{
    rdl_comm *whole = me->comm;
    rdl_request *request = NULL;
    float *values = own_floats(me, COUNT);
    me->comm = duplicate(me, NULL);
    meet(me);
    if (me->index == 1)
        kill_rank(1);
    CHECK_OK(rdl_group_start());
    (void)sum_floats(me, values, COUNT);
    rdl_status submitted = rdl_group_submit(&request);
    shrink_without(me, "1", NULL);
    CHECK(submitted != RDL_OK || rdl_request_wait(request) != RDL_OK);
    CHECK_STATUS(await_error(whole), RDL_PEER_LOST);
    CHECK_OK(rdl_comm_destroy(whole));
}

static void a_majority_can_be_demanded(rank *me)
{
    rdl_comm *rest = NULL;
    meet(me);
    if (me->index == 0)
        kill_rank(0);
    CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &rest), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("no majority");
}

static void bad_arguments_change_nothing(rank *me)
{
    rdl_comm *made = NULL;
    int count = 0;
    const int own = me->index;
    CHECK_REFUSED(rdl_comm_revoke(NULL));
    CHECK_REFUSED(rdl_comm_shrink(me->comm, NULL, NULL));
    CHECK_REFUSED(rdl_comm_failed_ranks(me->comm, NULL, 1, &count));
    CHECK_OK(rdl_comm_failed_ranks(me->comm, NULL, 0, &count));
    CHECK_STATUS(rdl_comm_excluded_ranks(me->comm, NULL, 0, &count), RDL_INVALID_USAGE);
    CHECK_REFUSED(rdl_comm_subset(me->comm, NULL, 1, NULL, &made));
    CHECK_REFUSED(rdl_comm_subset(me->comm, (const int[]){own, own}, 2, NULL, &made));
    CHECK_ERROR_SAYS("listed twice");
    CHECK_REFUSED(rdl_comm_subset(me->comm, (const int[]){own, 2}, 2, NULL, &made));
    CHECK_ERROR_SAYS("no rank 2 among 2");
    CHECK_REFUSED(rdl_comm_subset(me->comm, (const int[]){!own}, 1, NULL, &made));
    CHECK_ERROR_SAYS("not in the list");
    CHECK_OK(rdl_group_start());
    CHECK_STATUS(rdl_comm_shrink(me->comm, NULL, &made), RDL_INVALID_USAGE);
    (void)rdl_group_end();
    CHECK_WORKS(me, me->comm);
}

#define VICTIM(victim, function, where, ...)                                                       \
    VARIANT(#function "/rank" #victim, function, where, PROCESSES, __VA_ARGS__),                   \
        .variant = (victim), .fails = true

static const scenario scenarios[] = {
    {VICTIM(0, a_killed_rank_is_left_out, EVERYWHERE, 2, 8)},
    {VICTIM(2, a_killed_rank_is_left_out, EVERYWHERE, 3)},
    {SCENARIO(confirmed_deaths_need_no_majority, HOST | CPU | CUDA, PROCESSES, 4)},
    {VICTIM(0, another_dies_during_the_shrink, HOST | CPU | CUDA, 5), .repeats = 2},
    {VICTIM(4, another_dies_during_the_shrink, HOST, 5), .repeats = 2},
    {SCENARIO(one_aborts_and_the_rest_go_on, HOST | CPU | CUDA, CONCURRENT, 4), .fails = true},
    {SCENARIO(a_rank_that_revokes_stays, HOST | CPU | CUDA, PROCESSES | THREADS, 3)},
    {VICTIM(0, a_majority_leaves_a_stopped_rank_behind, HOST | CUDA, 3)},
    {SCENARIO(half_is_no_majority, HOST, PROCESSES, 2), .fails = true, .logs = true,
     .settings = "shrink_timeout=200ms warn_after=50ms"},
    {SCENARIO(an_abort_ends_a_shrink, HOST, PROCESSES, 3), .fails = true},
    {SCENARIO(differing_settings_fail_every_rank, HOST, PROCESSES, 3), .fails = true},
    {SCENARIO(a_subset_needs_only_its_ranks, HOST | CPU | CUDA, PROCESSES | THREADS, 4)},
    {SCENARIO(a_subset_of_a_failed_communicator, HOST | CUDA, PROCESSES, 3)},
    {SCENARIO(a_listed_rank_that_has_left_is_named, HOST, PROCESSES, 4), .fails = true},
    {SCENARIO(a_part_shrinks_with_a_request_in_flight, HOST, PROCESSES, 3)},
    {SCENARIO(a_majority_can_be_demanded, HOST, PROCESSES, 2), .fails = true,
     .settings = "shrink_majority=on"},
    {SCENARIO(bad_arguments_change_nothing, HOST, PROCESSES, 2)},
};

SUITE(shrinks, scenarios);
