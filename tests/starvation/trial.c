#include "trial.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "holdings.h"

enum {
    SIZE = 3,
    COUNT = 16,
    /* The timeout is never waited for: see faults_hurry(). */
    PATIENCE_S = 100
};

#define TIMEOUT "60s"

typedef struct member {
    int rank;
    bool suffers;
    rdl_device *device;
    rdl_stream stream;
    rdl_comm *comms[2];
    int32_t values[COUNT];
} member;

static trial *current;
static rdl_unique_id id;
static member members[SIZE];

static void require(bool condition, const char *otherwise)
{
    if (condition)
        return;
    dprintf(STDERR_FILENO, "%s (last error: %s)\n", otherwise, rdl_last_error());
    _exit(EXIT_FAILURE);
}

/* A victim that times out has lost its own error, and would have waited for half an hour. */
static bool goes_well(const member *m, rdl_status status)
{
    if (status == RDL_OK)
        return true;
    require(plan->exhausted, "an error without a fault");
    require(*rdl_last_error() && status != RDL_INTERNAL_ERROR, "an error that explains nothing");
    require(status != RDL_TIMEOUT || (!m->suffers && plan->hurried_since), "a timeout");
    current->ended_in_error = true;
    return false;
}

static rdl_status prepare_device(member *m)
{
    if (!current->setup.on_device)
        return RDL_OK;
    rdl_status status = rdl_device_get(RDL_DEVICE_CPU, 0, &m->device);
    return status == RDL_OK ? rdl_stream_create(m->device, &m->stream) : status;
}

/* The first call makes what start-up has put off, such as connections. */
static bool add_up(member *m, rdl_comm *comm)
{
    for (int i = 0; i < COUNT; i++)
        m->values[i] = i + m->rank;
    if (!goes_well(
            m, rdl_all_reduce(comm, m->values, m->values, COUNT, RDL_INT32, RDL_SUM, m->stream)) ||
        !goes_well(m, rdl_comm_synchronize(comm)))
        return false;
    for (int i = 0; i < COUNT; i++)
        require(m->values[i] == SIZE * i + SIZE * (SIZE - 1) / 2, "a wrong sum");
    return true;
}

/* As a program would: after an error it aborts, so that no peer waits for its next call. */
static void leave(member *m, bool well)
{
    if (m->suffers)
        plan->is_open = false;
    for (int i = 1; i >= 0; i--) {
        if (m->comms[i] && !well)
            require(rdl_comm_abort(m->comms[i]) == RDL_OK, "abort fails");
        if (m->comms[i])
            (void)goes_well(m, rdl_comm_destroy(m->comms[i]));
    }
    if (m->stream)
        require(rdl_stream_destroy(m->device, m->stream) == RDL_OK, "the stream stays");
}

static void *play(void *argument)
{
    member *m = argument;
    is_victim = m->suffers;
    if (m->suffers)
        plan->is_open = !current->setup.splits;
    bool well = goes_well(m, prepare_device(m)) &&
                goes_well(m, rdl_comm_create(&id, SIZE, m->rank, m->device, NULL, &m->comms[0]));
    if (!well && m->suffers)
        faults_hurry();
    if (well && current->setup.splits) {
        if (m->suffers)
            plan->is_open = true;
        well = goes_well(m, rdl_comm_split(m->comms[0], 0, 0, NULL, &m->comms[1]));
    }
    leave(m, well && add_up(m, m->comms[current->setup.splits]));
    return NULL;
}

static void play_all_at_once(void)
{
    rdl_device *devices[SIZE] = {NULL};
    rdl_comm *comms[SIZE];
    is_victim = members[0].suffers = true;
    plan->is_open = true;
    for (int rank = 0; rank < SIZE && current->setup.on_device; rank++)
        require(rdl_device_get(RDL_DEVICE_CPU, rank % 2, &devices[rank]) == RDL_OK, "no device");
    bool well =
        goes_well(members, rdl_comm_create_all(SIZE, *devices ? devices : NULL, NULL, comms));
    plan->is_open = false;
    for (int rank = 0; rank < SIZE && well; rank++)
        (void)goes_well(members, rdl_comm_destroy(comms[rank]));
}

static void play_as_threads(void)
{
    pthread_t threads[SIZE];
    for (int rank = 0; rank < SIZE; rank++)
        require(pthread_create(&threads[rank], NULL, play, &members[rank]) == 0, "no thread");
    for (int rank = 0; rank < SIZE; rank++)
        (void)pthread_join(threads[rank], NULL);
}

static bool is_kept(uintptr_t address)
{
    for (int i = 0; i < MOST_KEPT; i++) {
        uintptr_t held = 0;
        if (!plan->address && atomic_compare_exchange_strong(&current->kept[i], &held, address))
            return true;
        if (current->kept[i] == address)
            return true;
    }
    return false;
}

static _Noreturn void be_process(int rank)
{
    (void)alarm(PATIENCE_S);
    holdings_begin();
    if (current->setup.layout == PROCESSES)
        (void)play(&members[rank]);
    else
        (current->setup.layout == THREADS ? play_as_threads : play_all_at_once)();
    const char *left = holdings_left();
    require(!left, left);
    for (size_t i = 0; i < MOST_BLOCKS; i++)
        require(!holdings_block(i) || is_kept(holdings_block(i)), "a block of memory is left");
    _exit(EXIT_SUCCESS);
}

static void prepare(const setup *s)
{
    const char *const settings[][2] = {
        {"ROUNDEL_TRANSPORT", s->transport}, {"ROUNDEL_TLS", s->tls ? "on" : "off"},
        {"ROUNDEL_INTERFACE", "lo"},         {"ROUNDEL_TIMEOUT", TIMEOUT},
        {"ROUNDEL_STAGING", "64KiB"},        {"ROUNDEL_LOG", "off"},
        {"ROUNDEL_TRACE_DIR", "off"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        require(setenv(settings[i][0], settings[i][1], 1) == 0, "no environment");
    require(rdl_unique_id_create(NULL, &id) == RDL_OK, "no id");
    for (int rank = 0; rank < SIZE; rank++)
        members[rank] = (member){.rank = rank, .suffers = rank == s->victim};
}

bool trial_run(trial *t)
{
    pid_t children[SIZE] = {0};
    int count = t->setup.layout == PROCESSES ? SIZE : 1;
    bool passed = true;
    current = t;
    plan = &t->plan;
    prepare(&t->setup);
    for (int rank = 0; rank < count; rank++) {
        require((children[rank] = fork()) >= 0, "cannot fork");
        if (children[rank] == 0)
            be_process(rank);
    }
    for (int rank = 0; rank < count; rank++) {
        int status = 0;
        require(waitpid(children[rank], &status, 0) > 0, "a process is lost");
        if (WIFSIGNALED(status))
            dprintf(STDERR_FILENO, "process %d %s\n", rank,
                    WTERMSIG(status) == SIGALRM ? "hangs" : strsignal(WTERMSIG(status)));
        passed &= status == 0;
    }
    return passed;
}
