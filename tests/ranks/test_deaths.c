/* A rank dies or leaves. A scenario's variant is that rank; rank 0 leads a device. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/failure.h"
#include "harness/proc.h"

enum {
    COUNT = 200000
};

enum mark {
    READY,
    CHILD_MAY_EXIT,
    CHILD_EXITS
};

static bool is_victim(const rank *me)
{
    return me->index == me->variant;
}

static void check_names_victim(const rank *me, rdl_status status)
{
    CHECK_STATUS(status, RDL_PEER_LOST);
    CHECK_PROMPT();
    CHECK_ERROR_SAYS(rank_name(me->variant));
    check_stays_failed(me, RDL_PEER_LOST, rank_name(me->variant));
}

/* Gives the others time to fall asleep in their calls. */
static void await_the_others(const rank *me)
{
    await_marks(READY, me->size - 1);
    sleep_seconds(0.05);
}

static void *kill_soon(void *argument)
{
    const rank *me = argument;
    await_the_others(me);
    kill_rank(me->index);
    return NULL;
}

static void killed_while_calling(rank *me, bool messages)
{
    float *values = allocate_floats(me, 2 * (size_t)COUNT, 0);
    rdl_status status = RDL_OK;
    if (is_victim(me))
        start_helper(kill_soon, me);
    else
        mark(READY);
    while (status == RDL_OK)
        status = settle(me, messages ? shift_floats(me, values, values + COUNT, COUNT)
                                     : sum_floats(me, values, COUNT));
    check_names_victim(me, status);
}

static void killed_in_a_collective(rank *me)
{
    killed_while_calling(me, false);
}

static void killed_in_an_exchange(rank *me)
{
    killed_while_calling(me, true);
}

/* The others wait for their streams, as a program that never asks the communicator would. */
static void wait_for_victim(rank *me)
{
    float *values = own_floats(me, COUNT);
    mark(READY);
    rdl_status status = sum_floats(me, values, COUNT);
    if (me->device) {
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
        status = rdl_comm_error(me->comm);
    }
    check_names_victim(me, status);
}

static void killed_while_awaited(rank *me)
{
    if (is_victim(me))
        kill_soon(me);
    wait_for_victim(me);
}

static void killed_while_all_are_idle(rank *me)
{
    CHECK_WORKS(me, me->comm);
    if (is_victim(me))
        kill_soon(me);
    mark(READY);
    check_names_victim(me, await_error(me->comm));
}

static void exits_while_awaited(rank *me)
{
    if (is_victim(me)) {
        await_the_others(me);
        exit_rank(me);
    }
    wait_for_victim(me);
}

static void destroys_while_awaited(rank *me)
{
    if (!is_victim(me)) {
        wait_for_victim(me);
        return;
    }
    await_the_others(me);
    note_fault();
    CHECK_OK(rdl_comm_destroy(me->comm));
    me->comm = NULL;
}

/* A part fails with its own number for the victim. One without the victim goes on. */
static void killed_before_a_parts_first_call(rank *me)
{
    rdl_comm *half = NULL;
    CHECK_OK(rdl_comm_split(me->comm, me->index / 2, 0, NULL, &half));
    rank view = on_comm(me, half);
    float *values = own_floats(me, 10);
    meet(me);
    if (me->index == 3)
        kill_rank(3);
    CHECK_STATUS(await_error(me->comm), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 3");
    if (me->index == 2)
        check_names_victim(&view, settle(&view, sum_floats(&view, values, 10)));
    else
        CHECK_WORKS(me, half);
    CHECK_OK(rdl_comm_destroy(half));
}

static void a_rank_that_has_finished_may_leave(rank *me)
{
    float *values = own_floats(me, COUNT);
    call broadcast = {RDL_BROADCAST, COUNT, RDL_FLOAT32, .root = me->variant};
    CHECK_OK(settle(me, make_call(me, broadcast, values, values)));
    if (is_victim(me)) {
        CHECK_OK(rdl_comm_destroy(me->comm));
        exit_rank(me);
    }
    meet(me);
    sleep_seconds(0.3);
    CHECK_OK(rdl_comm_error(me->comm));
    CHECK_FLOATS(me, values, COUNT, (float)(me->variant + 1));
}

/* The child runs the exit handlers that it has inherited. */
static void a_forked_child_exits(rank *me)
{
    int status = -1;
    CHECK_WORKS(me, me->comm);
    pid_t child = fork();
    if (child == 0)
        exit(EXIT_SUCCESS);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    meet(me);
    for (int late = 0; late < me->size; late++) {
        if (me->index == late)
            sleep_seconds(0.1);
        CHECK_WORKS(me, me->comm);
    }
}

/* The limit ends the child of a test that has failed. */
static _Noreturn void outlive_parent(void)
{
    for (double limit = seconds_now() + 10; !marks(CHILD_MAY_EXIT) && seconds_now() < limit;)
        sleep_seconds(0.005);
    if (marks(CHILD_MAY_EXIT))
        mark(CHILD_EXITS);
    _exit(EXIT_SUCCESS);
}

static void killed_with_a_forked_child_alive(rank *me)
{
    if (is_victim(me)) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0)
            outlive_parent();
    }
    killed_while_awaited(me);
    meet(me);
    mark(CHILD_MAY_EXIT);
    await_marks(CHILD_EXITS, 1);
}

/* Every run starts at the same address, which anything left over from the last one would spoil.
 * Memory without a name needs no room in /dev/shm, and goes with its last user. */
static void all_killed_and_nothing_left(rank *me)
{
    set_launcher_variables(me);
    CHECK_OK(rdl_comm_create_from_env(me->device, NULL, &me->comm));
    allocate_as(me, MEMORY_SHARED, MIB);
    CHECK_WORKS(me, me->comm);
    CHECK(!maps_named_shared_memory());
    meet(me);
    kill_rank(me->index);
}

#define LOSING(victim, function, where, size)                                                      \
    VARIANT(#function "/rank" #victim, function, where, PROCESSES, size), .variant = (victim),     \
                                                                          .fails = true
#define NO_CUDA (HOST | CPU | CPUS)

/* Each death costs a new CUDA context, so CUDA gets a selection. */
static const scenario scenarios[] = {
    {LOSING(0, killed_in_a_collective, EVERYWHERE, 3)},
    {LOSING(2, killed_in_a_collective, EVERYWHERE, 3)},
    {LOSING(5, killed_in_a_collective, NO_CUDA, 8)},
    {LOSING(0, killed_in_an_exchange, NO_CUDA, 4)},
    {LOSING(2, killed_in_an_exchange, EVERYWHERE, 4)},
    {LOSING(0, killed_while_awaited, EVERYWHERE, 3)},
    {LOSING(2, killed_while_awaited, NO_CUDA, 3)},
    {LOSING(0, killed_while_all_are_idle, NO_CUDA, 3)},
    {LOSING(2, killed_while_all_are_idle, EVERYWHERE, 5)},
    {LOSING(0, killed_with_a_forked_child_alive, NO_CUDA, 3)},
    {LOSING(1, killed_with_a_forked_child_alive, EVERYWHERE, 3)},
    {LOSING(0, exits_while_awaited, NO_CUDA, 3)},
    {LOSING(1, exits_while_awaited, EVERYWHERE, 3)},
    {LOSING(0, destroys_while_awaited, EVERYWHERE, 3)},
    {LOSING(1, destroys_while_awaited, EVERYWHERE, 3)},
    {VARIANT("destroys_while_awaited/thread", destroys_while_awaited, EVERYWHERE, THREADS | MIXED,
             3),
     .variant = 1, .fails = true},
    {SCENARIO(killed_before_a_parts_first_call, NO_CUDA, PROCESSES, 4), .variant = 1,
     .fails = true},
    {LOSING(0, a_rank_that_has_finished_may_leave, HOST | CPU, 3)},
    {LOSING(2, a_rank_that_has_finished_may_leave, HOST | CPU, 3)},
    /* LeakSanitizer cannot see what the threads that the child lacks were holding. */
    {SCENARIO(a_forked_child_exits, HOST | CPU, PROCESSES, 2), .unsanitized = true},
    {SCENARIO(all_killed_and_nothing_left, HOST, PROCESSES, 3), .unjoined = true,
     .repeats = SANITIZED ? 4 : 99},
};

SUITE(deaths, scenarios);
