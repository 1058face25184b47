/* Revoking, shrinking and growing. */
#include <pthread.h>
#include <signal.h>

#include "suite.h"

/* `total` is the sum of the test's own numbers for the ranks, each plus 1. */
static void check_member(const member *me, ncclComm_t comm, int rank, int size, int total)
{
    int facts[] = {-1, -1, me->rank + 1};
    OK(ncclCommUserRank(comm, &facts[0]));
    OK(ncclCommCount(comm, &facts[1]));
    OK(ncclAllReduce(&facts[2], &facts[2], 1, ncclInt32, ncclSum, comm, NULL));
    CHECK(facts[0] == rank && facts[1] == size && facts[2] == total);
}

static void move_to(member *me, ncclComm_t next)
{
    OK(ncclCommDestroy(me->comm));
    me->comm = next;
}

static ncclResult_t wait_in_vain(ncclComm_t comm)
{
    int value = 0;
    return ncclAllReduce(&value, &value, 1, ncclInt32, ncclSum, comm, NULL);
}

static void the_parent_of_a_shrink_lives_on(member *me)
{
    ncclComm_t rest = NULL;
    join(me);
    if (me->rank != 1) {
        OK(ncclCommShrink(me->comm, (int[]){1, 1}, 2, &rest, NULL, NCCL_SHRINK_DEFAULT));
        check_member(me, rest, me->rank - (me->rank > 1), 3, 1 + 3 + 4);
        OK(ncclCommDestroy(rest));
    }
    check_member(me, me->comm, me->rank, 4, 10);
}

static void survivors_shrink(member *me)
{
    ncclComm_t rest = NULL;
    join(me);
    meet(me);
    if (me->rank == 0 || me->rank == 2)
        (void)raise(SIGKILL);
    GIVES(ncclRemoteError, wait_in_vain(me->comm));
    FAILS(ncclRemoteError, "died",
          ncclCommShrink(me->comm, (int[]){0}, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    OK(ncclCommShrink(me->comm, (int[]){2, 0}, 2, &rest, NULL, NCCL_SHRINK_ABORT));
    move_to(me, rest);
    check_member(me, rest, me->rank / 2, 2, 2 + 4);
}

static void *call_and_fail(void *comm)
{
    CHECK(wait_in_vain(comm) != ncclSuccess);
    return NULL;
}

/* Rank 2 is alive, and never calls. */
static void a_revoke_ends_the_calls(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t rest = NULL;
    pthread_t caller;
    join(me);
    meet(me);
    if (me->rank != 2) {
        CHECK(pthread_create(&caller, NULL, call_and_fail, me->comm) == 0);
        pause_ms(20);
        OK(ncclCommRevoke(me->comm, NCCL_REVOKE_DEFAULT));
        CHECK(pthread_join(caller, NULL) == 0);
        OK(await_state(me->comm, false));
        FAILS(ncclInvalidArgument, "already", ncclCommRevoke(me->comm, NCCL_REVOKE_DEFAULT));
        FAILS(ncclInvalidArgument, "revoked", ncclCommFinalize(me->comm));
        config.blocking = 0;
        OK(ncclCommShrink(me->comm, (int[]){2}, 1, &rest, &config, NCCL_SHRINK_DEFAULT));
        OK(await_state(rest, false));
        move_to(me, rest);
        check_member(me, rest, me->rank, 2, 1 + 2);
    } else {
        FAILS(ncclRemoteError, "revoked", await_state(me->comm, true));
    }
    meet(me);
}

/* The id travels over the test's first communicator. Its last two ranks are the newcomers. */
static ncclComm_t found_and_share_id(member *me, ncclUniqueId *id)
{
    ncclComm_t part = NULL;
    join(me);
    OK(ncclCommSplit(me->comm, me->rank < 2 ? 0 : NCCL_SPLIT_NOCOLOR, 0, &part, NULL));
    if (me->rank == 1)
        OK(ncclCommGetUniqueId(part, id));
    OK(ncclBcast(id, sizeof *id, ncclUint8, 1, me->comm, NULL));
    return part;
}

static void new_ranks_get_the_numbers_that_they_ask_for(member *me)
{
    ncclUniqueId id;
    ncclComm_t grown = NULL;
    ncclComm_t part = found_and_share_id(me, &id);
    int rank = part ? me->rank : 5 - me->rank;
    OK(ncclCommGrow(part, 4, me->rank == 0 ? NULL : &id, part ? -1 : rank, &grown, NULL));
    if (part)
        check_member(me, part, rank, 2, 1 + 2);
    OK(ncclCommDestroy(part));
    move_to(me, grown);
    check_member(me, grown, rank, 4, 10);
}

static void a_new_rank_with_a_wrong_number_is_told(member *me)
{
    ncclUniqueId id;
    ncclComm_t grown = NULL;
    ncclComm_t part = found_and_share_id(me, &id);
    if (!part) {
        FAILS(ncclInvalidUsage, "asked to be 3 of 4, but would be 2 of 3",
              ncclCommGrow(NULL, 4, &id, 3, &grown, NULL));
        return;
    }
    OK(ncclCommGrow(part, 3, &id, -1, &grown, NULL));
    FAILS(ncclRemoteError, "rank 2", wait_in_vain(grown));
    OK(ncclCommAbort(grown));
    OK(ncclCommDestroy(part));
}

static void bad_arguments(member *me)
{
    ncclComm_t made = NULL;
    join(me);
    FAILS(ncclInvalidArgument, "flags", ncclCommRevoke(me->comm, 1));
    FAILS(ncclInvalidArgument, "flags", ncclCommShrink(me->comm, NULL, 0, &made, NULL, 2));
    FAILS(ncclInvalidArgument, "NULL", ncclCommShrink(me->comm, NULL, 1, &made, NULL, 0));
    FAILS(ncclInvalidArgument, "no rank 2",
          ncclCommShrink(me->comm, (int[]){2}, 1, &made, NULL, 0));
    FAILS(ncclInvalidArgument, "is excluded",
          ncclCommShrink(me->comm, &me->rank, 1, &made, NULL, NCCL_SHRINK_ABORT));
    FAILS(ncclInvalidArgument, "NULL", ncclCommGetUniqueId(NULL, &me->id));
    FAILS(ncclInvalidArgument, "cannot grow to 2",
          ncclCommGrow(me->comm, 2, NULL, -1, &made, NULL));
    FAILS(ncclInvalidArgument, "-1", ncclCommGrow(me->comm, 3, NULL, 0, &made, NULL));
    FAILS(ncclInvalidArgument, "unique id", ncclCommGrow(NULL, 3, NULL, 2, &made, NULL));
    FAILS(ncclInvalidArgument, "3 of 3", ncclCommGrow(NULL, 3, &me->id, 3, &made, NULL));
    check_member(me, me->comm, me->rank, 2, 1 + 2);
}

static const test_case cases[] = {
    PROCESSES(4, the_parent_of_a_shrink_lives_on),
    THREADS(4, the_parent_of_a_shrink_lives_on),
    PROCESSES(4, survivors_shrink),
    PROCESSES(3, a_revoke_ends_the_calls),
    PROCESSES(4, new_ranks_get_the_numbers_that_they_ask_for),
    PROCESSES(3, a_new_rank_with_a_wrong_number_is_told),
    PROCESSES(2, bad_arguments),
};

int main(int argc, char **argv)
{
    (void)argc;
    hide_gpus();
    return RUN_SUITE(cases, argv);
}
