/* Newcomers join a running job. The test's first two ranks found it, unless a scenario says so. */
#include <stdlib.h>

#include "harness/failure.h"

enum {
    FOUNDERS = 2
};

enum mark {
    READY
};

static rdl_status grow(rank *me, const rdl_unique_id *id, int least, int most)
{
    rdl_comm *grown = NULL;
    rdl_status status = rdl_comm_grow(me->comm, id, least, most, NULL, &grown);
    if (grown)
        move_to(me, grown);
    return status;
}

static int size_of(const rank *me)
{
    int size = 0;
    CHECK_OK(rdl_comm_size(me->comm, &size));
    return size;
}

static void join(rank *me, int key)
{
    CHECK_OK(rdl_comm_join(test_id(), key, me->device, NULL, &me->comm));
}

static void newcomers_follow_in_the_order_of_their_keys(rank *me)
{
    if (me->index < FOUNDERS) {
        CHECK_OK(join_as(me, FOUNDERS, me->index, NULL));
        CHECK_OK(grow(me, NULL, 3, 3));
    } else {
        join(me, -me->index);
    }
    check_members(me, "01432");
}

/* Newcomers that have been admitted admit the next, and a job of one rank can grow too. */
static void a_poll_admits_those_that_have_come(rank *me)
{
    if (me->index == 0) {
        CHECK_OK(join_as(me, 1, 0, NULL));
        CHECK_OK(grow(me, NULL, 0, 1));
        CHECK_EQUAL(size_of(me), 1);
        mark(READY);
    } else {
        await_marks(READY, 1);
        join(me, 0);
    }
    for (int size = size_of(me); size < me->size; size = size_of(me)) {
        CHECK_OK(grow(me, NULL, 0, 1));
        CHECK_AT_MOST(size_of(me), size + 1);
        sleep_seconds(0.001);
    }
    CHECK_WORKS(me, me->comm);
}

/* With hosts, the newcomer must be on the first, or on one that still has a rank. */
static void the_address_outlives_rank_0(rank *me)
{
    const bool by_launcher = me->variant;
    rank founder = *me;
    founder.size = me->size - 1;
    if (by_launcher)
        set_launcher_variables(me->index < founder.size ? &founder : &(rank){.size = founder.size});
    if (me->index == founder.size) {
        rdl_config *config = config_from("join=on");
        await_marks(READY, 1);
        CHECK_OK(by_launcher ? rdl_comm_create_from_env(me->device, config, &me->comm)
                             : rdl_comm_join(test_id(), 0, me->device, NULL, &me->comm));
        rdl_config_destroy(config);
    } else {
        CHECK_OK(by_launcher ? rdl_comm_create_from_env(me->device, NULL, &me->comm)
                             : join_as(me, founder.size, me->index, NULL));
        CHECK_OK(grow(me, NULL, 0, 1));
        if (me->index == 0)
            kill_rank(0);
        (void)await_error(me->comm);
        recover(me);
        mark(READY);
        CHECK_OK(grow(me, NULL, 1, 1));
    }
    check_members(me, "123");
}

static void any_rank_may_give_the_id(rank *me)
{
    rdl_comm *part = NULL;
    CHECK_OK(rdl_comm_split(me->comm, me->index < FOUNDERS ? 0 : RDL_NO_COLOR, 0, NULL, &part));
    rank founder = {.comm = part};
    if (part) {
        CHECK_REFUSED(grow(&founder, NULL, 1, 1));
        CHECK_ERROR_SAYS("must give a unique id");
    }
    rdl_unique_id id = agree_on_id(me);
    if (part)
        CHECK_OK(grow(&founder, me->index == 1 ? &id : NULL, 1, 1));
    else
        CHECK_OK(rdl_comm_join(&id, 0, me->device, NULL, &founder.comm));
    move_to(me, founder.comm);
    check_members(me, "012");
}

static void *kill_in_a_moment(void *argument)
{
    const rank *me = argument;
    sleep_seconds((double)((uint64_t)(seconds_now() * 1e9) % 97) * 1e-4);
    kill_rank(me->index);
    return NULL;
}

/* Whenever the victim dies, the rest end up in one communicator. A sum says who is in it. */
static void a_rank_dies_during_growth(rank *me)
{
    const float everyone_else = triangle(me->size) - (float)me->variant - 1;
    float *send = own_floats(me, 1);
    float *recv = allocate_floats(me, 1, 0);
    if (me->index < FOUNDERS)
        CHECK_OK(join_as(me, FOUNDERS, me->index, NULL));
    meet(me);
    if (me->index == me->variant)
        start_helper(kill_in_a_moment, me);
    if (me->index >= FOUNDERS)
        join(me, 0);
    for (float sum = 0; sum != everyone_else || me->index == me->variant;) {
        rdl_status status = settle(
            me, make_call(me, (call){RDL_ALL_REDUCE, 1, RDL_FLOAT32, .op = RDL_SUM}, send, recv));
        if (status == RDL_OK)
            transfer(me, &sum, recv, sizeof sum);
        if (status == RDL_OK && sum != everyone_else)
            status = grow(me, NULL, 0, MOST_RANKS);
        if (status != RDL_OK) {
            rdl_comm *rest = NULL;
            CHECK_OK(rdl_comm_shrink(me->comm, NULL, &rest));
            move_to(me, rest);
        }
    }
    CHECK_WORKS(me, me->comm);
}

static void nobody_comes(rank *me)
{
    rdl_comm *made = NULL;
    rdl_config *config = config_from("timeout=50ms");
    CHECK_REFUSED(rdl_comm_grow(me->comm, NULL, 2, 1, NULL, &made));
    CHECK_REFUSED(rdl_comm_grow(me->comm, NULL, 4095, 4095, NULL, &made));
    CHECK_REFUSED(rdl_comm_grow(me->comm, &(rdl_unique_id){{1}}, 1, 1, NULL, &made));
    CHECK_STATUS(rdl_comm_grow(me->comm, NULL, 1, 1, config, &made), RDL_TIMEOUT);
    CHECK_ERROR_SAYS("0 of 1 newcomers");
    CHECK_WORKS(me, me->comm);
    rdl_unique_id unused = agree_on_id(me);
    CHECK_STATUS(rdl_comm_join(&unused, 0, NULL, config, &made), RDL_TIMEOUT);
    CHECK_ERROR_SAYS("no job has admitted this rank within 50 ms");
    rdl_config_destroy(config);
    meet(me);
    CHECK_STATUS(rdl_comm_grow(me->comm, NULL, me->index, 1, NULL, &made), RDL_MISMATCH);
    CHECK_ERROR_SAYS("rank 0 takes 0 to 1, but rank 1 takes 1 to 1");
}

static void a_newcomer_with_other_settings_is_told(rank *me)
{
    if (me->index < FOUNDERS) {
        CHECK_OK(join_as(me, FOUNDERS, me->index, NULL));
        CHECK_OK(grow(me, NULL, 1, 1));
        check_members(me, "012");
        CHECK_CONTAINS(logged(), "newcomers could not join: the setting algorithm differs");
        return;
    }
    rdl_config *config = config_from("algorithm=tree");
    CHECK_STATUS(rdl_comm_join(test_id(), 0, NULL, config, &me->comm), RDL_MISMATCH);
    CHECK_ERROR_SAYS("the setting algorithm differs");
    rdl_config_destroy(config);
    join(me, 0);
    check_members(me, "012");
}

/* A configuration for one call must not undo the rest of the job's, least of all its secret. */
static void the_token_holds_for_newcomers(rank *me)
{
    rdl_config *config = config_from("token=ours");
    set_launcher_variables(&(rank){.size = 1});
    if (me->index == 0) {
        rdl_comm *grown = NULL;
        rdl_config *patient = config_from("timeout=1min");
        CHECK_OK(rdl_comm_create_from_env(NULL, config, &me->comm));
        CHECK_OK(rdl_comm_grow(me->comm, NULL, 1, 1, patient, &grown));
        move_to(me, grown);
        rdl_config_destroy(patient);
    } else {
        CHECK_OK(rdl_config_set(config, "token", NULL));
        CHECK_STATUS(rdl_comm_join(NULL, 0, NULL, config, &me->comm), RDL_INVALID_USAGE);
        CHECK_ERROR_SAYS("another secret");
        CHECK_OK(rdl_config_set(config, "token", "ours"));
        CHECK_OK(rdl_comm_join(NULL, 0, NULL, config, &me->comm));
    }
    rdl_config_destroy(config);
    check_members(me, "01");
}

#define ORDINARY (HOST | CPU | CUDA)
#define VICTIM(victim)                                                                             \
    VARIANT("a_rank_dies_during_growth/rank" #victim, a_rank_dies_during_growth, HOST, PROCESSES,  \
            4),                                                                                    \
        .variant = (victim), .unjoined = true, .repeats = 2

static const scenario scenarios[] = {
    {SCENARIO(newcomers_follow_in_the_order_of_their_keys, ORDINARY, PROCESSES | THREADS, 5),
     .unjoined = true},
    {SCENARIO(a_poll_admits_those_that_have_come, HOST, PROCESSES, 4), .unjoined = true},
    {VARIANT("the_address_outlives_rank_0/id", the_address_outlives_rank_0, ORDINARY, PROCESSES, 4),
     .unjoined = true},
    {VARIANT("the_address_outlives_rank_0/launcher", the_address_outlives_rank_0, HOST, PROCESSES,
             4),
     .unjoined = true, .variant = 1},
    {SCENARIO(any_rank_may_give_the_id, HOST, PROCESSES, 3)},
    {VICTIM(0)},
    {VICTIM(1)},
    {VICTIM(3)},
    {SCENARIO(nobody_comes, HOST, PROCESSES, 2), .fails = true},
    {SCENARIO(a_newcomer_with_other_settings_is_told, HOST, PROCESSES, 3), .unjoined = true,
     .logs = true},
    {SCENARIO(the_token_holds_for_newcomers, HOST, PROCESSES, 2), .unjoined = true,
     .one_host = true},
};

SUITE(growth, scenarios);
