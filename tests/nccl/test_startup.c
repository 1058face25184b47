/* The ways to start, split and end a communicator. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

enum {
    SPAWNED = 3
};

/* The id travels as text, to programs that share nothing else with their parent. */
static void spawned_by_a_parent(member *me)
{
    char hex[2 * NCCL_UNIQUE_ID_BYTES + 1];
    for (size_t i = 0; i < NCCL_UNIQUE_ID_BYTES; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", (unsigned char)me->id.internal[i]);
    pid_t child = 0;
    for (int rank = 0; rank < SPAWNED; rank++) {
        char *command[] = {"/proc/self/exe", (char[]){(char)('0' + rank), 0}, hex, NULL};
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    }
    for (int status = 0, left = SPAWNED; left > 0; left--)
        CHECK(wait(&status) > 0 && status == 0);
}

static int be_spawned(int rank, const char *hex)
{
    member me = {.rank = rank, .size = SPAWNED};
    (void)alarm(crew_patience);
    for (size_t i = 0; i < NCCL_UNIQUE_ID_BYTES; i++)
        me.id.internal[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    join(&me);
    try_communicator(me.comm, rank, SPAWNED);
    return ncclCommDestroy(me.comm) != ncclSuccess;
}

static void sum_from_one_thread(ncclComm_t *comms, int count, int size)
{
    int values[MOST_RANKS];
    OK(ncclGroupStart());
    for (int i = 0; i < count; i++) {
        values[i] = 1;
        OK(ncclAllReduce(&values[i], &values[i], 1, ncclInt32, ncclSum, comms[i], NULL));
    }
    OK(ncclGroupEnd());
    for (int i = 0; i < count; i++)
        CHECK(values[i] == size);
}

static void end_from_one_thread(ncclComm_t *comms, int count)
{
    OK(ncclGroupStart());
    for (int i = 0; i < count; i++)
        OK(ncclCommFinalize(comms[i]));
    OK(ncclGroupEnd());
    for (int i = 0; i < count; i++)
        OK(ncclCommDestroy(comms[i]));
}

static void all_at_once_and_split(member *me)
{
    (void)me;
    ncclComm_t comms[MOST_RANKS];
    ncclComm_t parts[2][MOST_RANKS];
    OK(ncclCommInitAll(comms, MOST_RANKS, NULL));
    sum_from_one_thread(comms, MOST_RANKS, MOST_RANKS);
    OK(ncclGroupStart());
    for (int i = 0; i < MOST_RANKS; i++) {
        OK(ncclCommSplit(comms[i], i % 2, 0, &parts[0][i], NULL));
        OK(ncclCommSplit(comms[i], i / 2, 0, &parts[1][i], NULL));
    }
    OK(ncclGroupEnd());
    sum_from_one_thread(parts[0], MOST_RANKS, MOST_RANKS / 2);
    sum_from_one_thread(parts[1], MOST_RANKS, 2);
    end_from_one_thread(comms, MOST_RANKS);
    end_from_one_thread(parts[0], MOST_RANKS);
    end_from_one_thread(parts[1], MOST_RANKS);
}

static void three_ranks_a_thread(member *me)
{
    ncclComm_t comms[3];
    OK(ncclGroupStart());
    for (int i = 0; i < 3; i++)
        OK(ncclCommInitRank(&comms[i], 3 * me->size, me->id, 3 * me->rank + i));
    OK(ncclGroupEnd());
    sum_from_one_thread(comms, 3, 3 * me->size);
    OK(ncclGroupStart());
    for (int i = 0; i < 3; i++) {
        OK(ncclCommFinalize(comms[i]));
        OK(ncclCommDestroy(comms[i]));
    }
    OK(ncclGroupEnd());
}

static void scalable(member *me)
{
    ncclUniqueId ids[2] = {me->id, me->id};
    ids[1].internal[20] ^= 1;
    OK(ncclCommInitRankScalable(&me->comm, me->size, me->rank, 2, ids, NULL));
    try_communicator(me->comm, me->rank, me->size);
}

static void split(member *me)
{
    join(me);
    ncclComm_t part = me->comm;
    OK(ncclCommSplit(me->comm, me->rank == 4 ? NCCL_SPLIT_NOCOLOR : me->rank % 2, -me->rank, &part,
                     NULL));
    CHECK((part == NULL) == (me->rank == 4));
    if (part)
        try_communicator(part, 1 - me->rank / 2, 2);
    try_communicator(me->comm, me->rank, me->size);
    OK(ncclCommDestroy(part));
}

static void non_blocking(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclResult_t state = ncclSuccess;
    ncclComm_t part = NULL;
    config.blocking = 0;
    if (me->rank > 0)
        meet(me);
    GIVES(ncclInProgress, ncclCommInitRankConfig(&me->comm, me->size, me->id, me->rank, &config));
    if (me->rank == 0) {
        OK(ncclCommGetAsyncError(me->comm, &state));
        CHECK(state == ncclInProgress);
        meet(me);
    }
    OK(await_state(me->comm, false));
    GIVES(ncclInProgress, ncclCommSplit(me->comm, 0, -me->rank, &part, NULL));
    try_communicator(me->comm, me->rank, me->size); /* waits for the split */
    OK(await_state(part, false));
    try_communicator(part, me->size - 1 - me->rank, me->size);
    GIVES(ncclInProgress, ncclCommFinalize(part));
    OK(await_state(part, false));
    OK(ncclCommDestroy(part));
}

static void non_blocking_in_a_group(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t comms[2];
    config.blocking = 0;
    OK(ncclGroupStart());
    for (int i = 0; i < 2; i++)
        OK(ncclCommInitRankConfig(&comms[i], 2, me->id, i, &config));
    GIVES(ncclInProgress, ncclGroupEnd());
    sum_from_one_thread(comms, 2, 2);
    for (int i = 0; i < 2; i++)
        OK(ncclCommDestroy(comms[i]));
}

static void configurations_of_other_versions(member *me)
{
    struct {
        ncclConfig_t known;
        int later[10];
    } longer = {NCCL_CONFIG_INITIALIZER, {7}};
    ncclConfig_t *config = &longer.known;
    config->size = me->rank ? sizeof longer : offsetof(ncclConfig_t, cgaClusterSize);
    config->maxCTAs = me->rank ? 1 << 20 : -1; /* beyond the short one's end */
    OK(ncclCommInitRankConfig(&me->comm, me->size, me->id, me->rank, config));
    try_communicator(me->comm, me->rank, me->size);
}

static void refuse_configuration(member *me, const char *words, ncclConfig_t config)
{
    FAILS(ncclInvalidArgument, words, ncclCommInitRankConfig(&me->comm, 1, me->id, 0, &config));
}

static void bad_starts(member *me)
{
    const ncclConfig_t good = NCCL_CONFIG_INITIALIZER;
    ncclConfig_t config = good;
    ncclComm_t comms[2];
    refuse_configuration(me, "initializer", (ncclConfig_t){0});
    config.blocking = 2;
    refuse_configuration(me, "blocking", config);
    config = good;
    config.minCTAs = 4;
    config.maxCTAs = 2;
    refuse_configuration(me, "maxCTAs", config);
    FAILS(ncclInvalidArgument, "NULL", ncclCommInitRank(NULL, 1, me->id, 0));
    FAILS(ncclInvalidArgument, "no rank 2", ncclCommInitRank(comms, 2, me->id, 2));
    FAILS(ncclInvalidArgument, "no rank 0", ncclCommInitRank(comms, 0, me->id, 0));
    FAILS(ncclInvalidArgument, "unique ids", ncclCommInitRankScalable(comms, 1, 0, 0, NULL, NULL));
    FAILS(ncclInvalidArgument, "device -1", ncclCommInitAll(comms, 2, (int[]){0, -1}));
    CHECK(!comms[0]);
    FAILS(ncclInvalidArgument, "unique id", ncclCommInitRank(comms, 1, (ncclUniqueId){{0}}, 0));
    CHECK(!comms[0]);

    config = good;
    config.blocking = 0;
    GIVES(ncclInProgress, ncclCommInitRankConfig(comms, 1, (ncclUniqueId){{0}}, 0, &config));
    FAILS(ncclInvalidArgument, "unique id", await_state(comms[0], false));
    FAILS(ncclInvalidArgument, "unique id", ncclBcast(comms, 1, ncclInt8, 0, comms[0], NULL));
    OK(ncclCommDestroy(comms[0]));
}

static void use_inside_the_starting_group(member *me)
{
    OK(ncclGroupStart());
    OK(ncclCommInitRank(&me->comm, 2, me->id, 0));
    FAILS(ncclInvalidUsage, "must end", ncclBcast(me, 1, ncclInt8, 0, me->comm, NULL));
    FAILS(ncclInvalidUsage, "must end", ncclGroupEnd());
    CHECK(!me->comm);
}

static void ranks_disagree_on_the_size(member *me)
{
    FAILS(ncclInvalidUsage, "world size",
          ncclCommInitRank(&me->comm, 2 + me->rank, me->id, me->rank));
}

static void after_the_end(member *me)
{
    ncclComm_t other = NULL;
    int value = 0;
    join(me);
    ncclComm_t old = me->comm;
    FAILS(ncclInvalidArgument, "color", ncclCommSplit(old, -2, 0, &other, NULL));
    OK(ncclCommFinalize(old));
    FAILS(ncclInvalidArgument, "already", ncclCommFinalize(old));
    FAILS(ncclInvalidUsage, "finalized", ncclBcast(&value, 1, ncclInt32, 0, old, NULL));
    FAILS(ncclInvalidUsage, "finalized", ncclCommSplit(old, 0, 0, &other, NULL));
    OK(ncclCommCuDevice(old, &value));
    OK(ncclCommDestroy(old));
    OK(ncclCommInitAll(&me->comm, 1, NULL));
    FAILS(ncclInvalidArgument, "destroyed", ncclBcast(&value, 1, ncclInt32, 0, old, NULL));
    FAILS(ncclInvalidArgument, "destroyed", ncclCommDestroy(old));
    OK(ncclCommAbort(NULL));
    OK(ncclCommFinalize(NULL));
}

static const test_case cases[] = {
    PROCESSES(1, spawned_by_a_parent),
    PROCESSES(1, all_at_once_and_split),
    PROCESSES(2, three_ranks_a_thread),
    PROCESSES(3, scalable),
    PROCESSES(5, split),
    THREADS(5, split),
    PROCESSES(3, non_blocking),
    THREADS(3, non_blocking),
    PROCESSES(1, non_blocking_in_a_group),
    PROCESSES(2, configurations_of_other_versions),
    PROCESSES(1, bad_starts),
    PROCESSES(1, use_inside_the_starting_group),
    PROCESSES(2, ranks_disagree_on_the_size),
    PROCESSES(1, after_the_end),
};

int main(int argc, char **argv)
{
    hide_gpus();
    return argc == 3 ? be_spawned(argv[1][0] - '0', argv[2]) : RUN_SUITE(cases, argv);
}
