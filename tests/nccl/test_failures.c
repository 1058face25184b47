/* Aborts, deaths, mismatches and timeouts. */
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"

static ncclResult_t sum(ncclComm_t comm, size_t count)
{
    int values[2] = {0};
    return ncclAllReduce(values, values, count, ncclInt32, ncclSum, comm, NULL);
}

static bool has_job_thread(void)
{
    glob_t threads;
    bool found = false;
    CHECK(glob("/proc/self/task/*/comm", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[16] = "";
        FILE *file = fopen(threads.gl_pathv[i], "re");
        found |= file && fgets(name, sizeof name, file) && strcmp(name, "roundel-nccl\n") == 0;
        if (file)
            (void)fclose(file);
    }
    globfree(&threads);
    return found;
}

static void *abort_soon(void *comm)
{
    pause_ms(100);
    OK(ncclCommAbort(comm));
    return NULL;
}

static pthread_t start_aborter(member *me)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, abort_soon, me->comm) == 0);
    return thread;
}

/* Clients poll a handle that they have aborted, until it is no longer in progress. */
static void see_abort_through(member *me, pthread_t aborter)
{
    ncclResult_t state = ncclInProgress;
    CHECK(pthread_join(aborter, NULL) == 0);
    FAILS(ncclInvalidArgument, "aborted", ncclCommGetAsyncError(me->comm, &state));
    CHECK(state != ncclInProgress && state != ncclSuccess);
    me->comm = NULL;
}

typedef ncclResult_t step(ncclComm_t comm);

/*
 * Rank 0 waits in vain in `wait`. On a busy machine the abort may come before it gets there.
 *
 * The others then call `follow`. On a network, rank 0's part of a collective can outrun the news of
 * its abort. So `follow` must not be a different collective, and may succeed once.
 */
static void abort_during(member *me, step *wait, step *follow)
{
    join(me);
    if (me->rank == 0) {
        pthread_t aborter = start_aborter(me);
        ncclResult_t result = wait(me->comm);
        CHECK(result != ncclSuccess && result != ncclInProgress);
        see_abort_through(me, aborter);
    }
    meet(me);
    if (me->rank == 0)
        return;
    ncclResult_t result = follow(me->comm);
    FAILS(ncclRemoteError, "rank 0", result == ncclSuccess ? follow(me->comm) : result);
}

static ncclResult_t wait_in_a_call(ncclComm_t comm)
{
    return sum(comm, 1);
}

static ncclResult_t wait_in_a_group(ncclComm_t comm)
{
    int value = 0;
    OK(ncclGroupStart());
    (void)ncclRecv(&value, 1, ncclInt32, 1, comm, NULL);
    return ncclGroupEnd();
}

static ncclResult_t dawdle_in_a_group(ncclComm_t comm)
{
    int value = 0;
    OK(ncclGroupStart());
    (void)ncclRecv(&value, 1, ncclInt32, 1, comm, NULL);
    pause_ms(200);
    return ncclGroupEnd();
}

static ncclResult_t wait_in_a_split(ncclComm_t comm)
{
    ncclComm_t part = NULL;
    ncclResult_t result = ncclCommSplit(comm, 0, 0, &part, NULL);
    CHECK(!part);
    return result;
}

static void abort_ends_a_call(member *me)
{
    abort_during(me, wait_in_a_call, wait_in_a_call);
}

static void abort_ends_a_group(member *me)
{
    abort_during(me, wait_in_a_group, wait_in_a_call);
}

static void abort_in_an_open_group(member *me)
{
    abort_during(me, dawdle_in_a_group, wait_in_a_call);
}

static void abort_ends_a_split(member *me)
{
    abort_during(me, wait_in_a_split, wait_in_a_split);
}

/* The rank that comes late must not be left waiting for the one that gave up. */
static void abort_in_a_non_blocking_start(member *me)
{
    if (me->rank == 0) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        GIVES(ncclInProgress, ncclCommInitRankConfig(&me->comm, 2, me->id, 0, &config));
        pthread_t aborter = start_aborter(me);
        for (ncclResult_t state = ncclInProgress; state == ncclInProgress; pause_ms(1))
            (void)ncclCommGetAsyncError(me->comm, &state);
        see_abort_through(me, aborter);
    }
    meet(me);
    if (me->rank == 1) {
        ncclResult_t result = ncclCommInitRank(&me->comm, 2, me->id, 1);
        FAILS(ncclRemoteError, "rank 0", result == ncclSuccess ? sum(me->comm, 1) : result);
    }
    meet(me);
    /* The start-up that was given up ends by itself, and leaves no thread. */
    while (me->rank == 0 && has_job_thread())
        pause_ms(1);
}

static void abort_in_a_grouped_start(member *me)
{
    OK(ncclGroupStart());
    OK(ncclCommInitRank(&me->comm, 2, me->id, 0));
    pthread_t aborter = start_aborter(me);
    FAILS(ncclRemoteError, "aborted", ncclGroupEnd());
    see_abort_through(me, aborter);
}

static void an_idle_abort_only_leaves(member *me)
{
    join(me);
    int value = 7 * me->rank;
    if (me->rank == 0) {
        OK(ncclCommAbort(me->comm));
        me->comm = NULL;
    }
    meet(me);
    if (me->rank == 1)
        OK(ncclSend(&value, 1, ncclInt32, 2, me->comm, NULL));
    if (me->rank == 2)
        OK(ncclRecv(&value, 1, ncclInt32, 1, me->comm, NULL));
    CHECK(me->rank == 0 || (value == 7 && await_state(me->comm, false) == ncclSuccess));
}

static void *read_last_error(void *unused)
{
    CHECK(strstr(ncclGetLastError(NULL), "rank 2"));
    return unused;
}

/* Rank 0 is in a call, and rank 1 only polls. */
static void a_killed_rank_is_named(member *me)
{
    join(me);
    meet(me);
    if (me->rank == 2)
        (void)raise(SIGKILL);
    double start = seconds();
    FAILS(ncclRemoteError, "rank 2", me->rank ? await_state(me->comm, true) : sum(me->comm, 1));
    CHECK(seconds() - start < 2);
    pthread_t reader;
    CHECK(pthread_create(&reader, NULL, read_last_error, NULL) == 0);
    CHECK(pthread_join(reader, NULL) == 0);
    FAILS(ncclRemoteError, "rank 2", ncclCommFinalize(me->comm));
}

static void a_mismatch_is_an_error(member *me)
{
    join(me);
    FAILS(ncclInvalidUsage, "count", sum(me->comm, 1 + (size_t)me->rank));
    FAILS(ncclInvalidUsage, "count", await_state(me->comm, true));
}

static void a_timeout_when_asked_for(member *me)
{
    CHECK(setenv("ROUNDEL_TIMEOUT", "50ms", 1) == 0);
    FAILS(ncclRemoteError, "timed out", ncclCommInitRank(&me->comm, 2, me->id, 0));
}

static const test_case cases[] = {
    PROCESSES(2, abort_ends_a_call),        THREADS(3, abort_ends_a_call),
    PROCESSES(2, abort_ends_a_group),       PROCESSES(2, abort_in_an_open_group),
    PROCESSES(2, abort_ends_a_split),       PROCESSES(2, abort_in_a_non_blocking_start),
    PROCESSES(1, abort_in_a_grouped_start), PROCESSES(3, an_idle_abort_only_leaves),
    PROCESSES(3, a_killed_rank_is_named),   PROCESSES(2, a_mismatch_is_an_error),
    PROCESSES(1, a_timeout_when_asked_for),
};

int main(int argc, char **argv)
{
    (void)argc;
    hide_gpus();
    return RUN_SUITE(cases, argv);
}
