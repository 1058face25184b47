/* What can go wrong before there is a communicator. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/failure.h"
#include "harness/proc.h"

enum {
    DONE = 0 /* a mark */
};

#define SHORT_TIMEOUT (SANITIZED ? "timeout=2s" : "timeout=400ms")

/* A failed start-up leaves no communicator, and no more than the process's shared memory open. */
static void check_join_fails(rank *me, int size, int index, const char *settings, rdl_status status,
                             const char *text)
{
    int descriptors = open_descriptors();
    CHECK_STATUS(join_as(me, size, index, settings), status);
    CHECK_ERROR_SAYS(text);
    CHECK(me->comm == NULL);
    if (me->layout == PROCESSES && me->place != CUDA)
        CHECK_AT_MOST(open_descriptors(), descriptors + 1);
}

static void ranks_are_missing(rank *me)
{
    meet(me);
    if (me->index == 0 || me->index == 2)
        check_join_fails(me, me->size, me->index, SHORT_TIMEOUT, RDL_TIMEOUT, "ranks 1, 3-5");
}

static void the_first_rank_is_missing(rank *me)
{
    if (me->index != 0)
        check_join_fails(me, me->size, me->index, SHORT_TIMEOUT, RDL_TIMEOUT, "rank 0");
}

static void a_rank_exits_instead_of_splitting(rank *me)
{
    rdl_comm *part = NULL;
    meet(me);
    if (me->index == 2)
        exit_rank(me);
    CHECK_STATUS(rdl_comm_split(me->comm, 0, 0, NULL, &part), RDL_PEER_LOST);
    CHECK_ERROR_SAYS("rank 2");
    CHECK_PROMPT();
}

/* Rank 0's warning shows that rank 1 has called in, and that only rank 2 is still to come. */
static void a_rank_is_killed_while_it_waits(rank *me)
{
    const char *settings = SANITIZED ? "warn_after=2s" : "warn_after=400ms";
    meet(me);
    if (me->index == 2) {
        await_logged("waiting for rank 2");
        kill_rank(me->variant);
        if (me->variant == 0)
            return;
    }
    check_join_fails(me, me->size, me->index, settings, RDL_PEER_LOST, rank_name(me->variant));
}

static void the_first_rank_comes_last(rank *me)
{
    if (me->index == 0)
        await_logged("waiting for rank 0");
    CHECK_OK(join_as(me, me->size, me->index, "warn_after=50ms"));
    CHECK_WORKS(me, me->comm);
}

static int connect_to(const listener *target)
{
    int fd = socket(AF_UNIX, target->type, 0);
    CHECK(fd >= 0);
    CHECK_EQUAL(connect(fd, (const struct sockaddr *)&target->address, target->length), 0);
    return fd;
}

/* The clients that stay connected are more than rank 0 has places for. */
static void *be_stray_clients(void *argument)
{
    static const size_t junk_sizes[] = {1, 18, 300, 5000};
    int *clients = argument;
    listener own;
    char junk[5000];
    memset(junk, 'x', sizeof junk);
    CHECK_SOON(find_own_listener("roundel-", &own));
    close(connect_to(&own));
    for (size_t i = 0; clients[i] >= 0; i++) {
        clients[i] = connect_to(&own);
        if (i < LENGTH(junk_sizes))
            CHECK(send(clients[i], junk, junk_sizes[i], MSG_NOSIGNAL) > 0);
    }
    mark(DONE);
    return NULL;
}

static void stray_clients_are_ignored(rank *me)
{
    int clients[101] = {[100] = -1};
    pthread_t helper = me->index == 0 ? start_helper(be_stray_clients, clients) : 0;
    if (me->index != 0)
        await_marks(DONE, 1);
    CHECK_OK(join_as(me, me->size, me->index, "transport=shm"));
    CHECK_WORKS(me, me->comm);
    if (me->index != 0)
        return;
    join_helper(helper);
    for (size_t i = 0; clients[i] >= 0; i++)
        close(clients[i]);
}

/* The third process first tries to be rank 1 of two. */
static void a_wrong_token_is_turned_away(rank *me)
{
    set_launcher_variables(&(rank){.index = me->index != 0, .size = 2});
    CHECK_EQUAL(setenv("ROUNDEL_TOKEN", me->index == 2 ? "another" : "ours", 1), 0);
    if (me->index == 2) {
        CHECK_STATUS(rdl_comm_create_from_env(NULL, NULL, &me->comm), RDL_INVALID_USAGE);
        CHECK_ERROR_SAYS("ROUNDEL_TOKEN");
        mark(DONE);
        return;
    }
    if (me->index == 1)
        await_marks(DONE, 1);
    CHECK_OK(rdl_comm_create_from_env(NULL, NULL, &me->comm));
    CHECK_WORKS(me, me->comm);
}

static void a_rank_joins_twice(rank *me)
{
    int index = me->index == 2 ? me->variant : me->index;
    meet(me);
    check_join_fails(me, me->size, index, NULL, RDL_MISMATCH, rank_name(me->variant));
    CHECK_ERROR_SAYS("twice");
}

static void check_last_rank_differs(rank *me, int size, const char *settings, const char *field)
{
    bool last = me->index == me->size - 1;
    meet(me);
    check_join_fails(me, last ? size : me->size, me->index, last ? settings : NULL, RDL_MISMATCH,
                     field);
    CHECK_ERROR_SAYS(rank_name(me->size - 1));
}

/* After these failures, the same id still serves. */
static void ranks_disagree(rank *me)
{
    check_last_rank_differs(me, me->size + 1, NULL, "size");
    check_last_rank_differs(me, me->size, "algorithm=tree", "algorithm");
    check_last_rank_differs(me, me->size, "slot=2KiB", "slot");
    check_last_rank_differs(me, me->size, "staging=1MiB", "staging");
    meet(me);
    CHECK_OK(join_as(me, me->size, me->index, me->index ? "timeout=1h" : "vector=scalar"));
    CHECK_WORKS(me, me->comm);
}

static void one_rank_has_no_device(rank *me)
{
    rank joining = *me;
    if (me->index == me->size - 1)
        joining.device = NULL;
    check_last_rank_differs(&joining, me->size, NULL, "device");
}

static void check_bad_variable(const char *name, const char *value)
{
    rdl_comm *comm = NULL;
    set_launcher_variables(&(rank){.index = 1, .size = 2});
    set_context("%s=%s", name, value ? value : "(unset)");
    CHECK_EQUAL(value ? setenv(name, value, 1) : unsetenv(name), 0);
    CHECK_REFUSED(rdl_comm_create_from_env(NULL, NULL, &comm));
    CHECK_ERROR_SAYS(name);
}

static void bad_launcher_variables(rank *me)
{
    (void)me;
    check_bad_variable("RANK", "2");
    check_bad_variable("RANK", "one");
    check_bad_variable("RANK", NULL);
    check_bad_variable("WORLD_SIZE", "0");
    check_bad_variable("WORLD_SIZE", NULL);
    check_bad_variable("MASTER_PORT", "70000");
    check_bad_variable("MASTER_PORT", NULL);
    check_bad_variable("ROUNDEL_TIMEOUT", "soon");
}

static void a_misspelt_variable_gets_a_warning(rank *me)
{
    CHECK_EQUAL(setenv("ROUNDEL_TIMOUT", "5s", 1), 0);
    CHECK_OK(join_as(me, me->size, me->index, NULL));
    CHECK_CONTAINS(logged(), "ROUNDEL_TIMOUT");
}

#define UNJOINED .unjoined = true

static const scenario scenarios[] = {
    {SCENARIO(ranks_are_missing, HOST | CPU, PROCESSES | THREADS, 6), UNJOINED},
    {SCENARIO(the_first_rank_is_missing, HOST, PROCESSES, 3), UNJOINED},
    {SCENARIO(a_rank_exits_instead_of_splitting, HOST | CPU, PROCESSES, 3), .fails = true},
    {VARIANT("a_rank_is_killed_while_it_waits/rank0", a_rank_is_killed_while_it_waits, HOST,
             PROCESSES, 3),
     UNJOINED, .logs = true},
    {VARIANT("a_rank_is_killed_while_it_waits/rank1", a_rank_is_killed_while_it_waits, HOST | CPU,
             PROCESSES, 3),
     UNJOINED, .logs = true, .variant = 1},
    {SCENARIO(the_first_rank_comes_last, HOST, PROCESSES, 3), UNJOINED, .logs = true},
    {SCENARIO(stray_clients_are_ignored, HOST, PROCESSES, 3), UNJOINED, .one_host = true},
    {SCENARIO(a_wrong_token_is_turned_away, HOST, PROCESSES, 3), UNJOINED},
    {VARIANT("a_rank_joins_twice/rank0", a_rank_joins_twice, HOST, PROCESSES, 3), UNJOINED},
    {VARIANT("a_rank_joins_twice/rank1", a_rank_joins_twice, HOST | CPU, PROCESSES | THREADS, 3),
     UNJOINED, .variant = 1},
    {SCENARIO(ranks_disagree, HOST | CPU | CUDA, PROCESSES, 3), UNJOINED},
    {SCENARIO(one_rank_has_no_device, CPU | CUDA, PROCESSES, 3), UNJOINED},
    {SCENARIO(bad_launcher_variables, HOST, PROCESSES, 1), UNJOINED},
    {SCENARIO(a_misspelt_variable_gets_a_warning, HOST, PROCESSES, 1), UNJOINED, .logs = true},
};

SUITE(startup, scenarios);
