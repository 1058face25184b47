#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "memory.h"
#include "network.h"

rdl_config *config_from(const char *settings)
{
    rdl_config *config = NULL;
    char text[256];
    char *rest = NULL;
    CHECK_OK(rdl_config_create(&config));
    (void)snprintf(text, sizeof text, "%s", settings ? settings : "");
    for (char *key = strtok_r(text, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(key, '=');
        CHECK(equals);
        *equals = '\0';
        CHECK_OK(rdl_config_set(config, key, equals + 1));
    }
    return config;
}

const rdl_unique_id *test_id(void)
{
    return &board->run.id;
}

rdl_status join_as(rank *me, int size, int index, const char *settings)
{
    rdl_config *config = config_from(settings);
    rdl_status status = rdl_comm_create(test_id(), size, index, me->device, config, &me->comm);
    rdl_config_destroy(config);
    return status;
}

static void join_all(rank *ranks, const char *settings)
{
    rdl_device *devices[MOST_RANKS];
    rdl_comm *comms[MOST_RANKS];
    int size = ranks->size;
    rdl_config *config = config_from(settings);
    for (int r = 0; r < size; r++)
        devices[r] = ranks[r].device;
    CHECK_OK(rdl_comm_create_all(size, ranks->device ? devices : NULL, config, comms));
    for (int r = 0; r < size; r++)
        ranks[r].comm = comms[r];
    rdl_config_destroy(config);
}

static void set_number_variable(const char *name, int value)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", value);
    CHECK_EQUAL(setenv(name, text, 1), 0);
}

void set_launcher_variables(const rank *me)
{
    set_number_variable("RANK", me->index);
    set_number_variable("WORLD_SIZE", me->size);
    set_number_variable("MASTER_PORT", board->port);
    CHECK_EQUAL(setenv("MASTER_ADDR", network_first_host(), 1), 0);
}

rdl_comm *duplicate(const rank *me, const char *settings)
{
    rdl_comm *copy = NULL;
    rdl_config *config = settings ? config_from(settings) : NULL;
    CHECK_OK(rdl_comm_split(me->comm, 0, me->index, config, &copy));
    rdl_config_destroy(config);
    return copy;
}

void reconfigure(rank *me, const char *settings)
{
    rdl_comm *next = me->layout == ONE_THREAD ? NULL : duplicate(me, settings);
    for (int r = 0; r < me->driven; r++)
        CHECK_OK(rdl_comm_destroy(me[r].comm));
    me->comm = next;
    if (me->layout == ONE_THREAD)
        join_all(me, settings);
}

int ranks_per_worker(const job *j)
{
    if (j->layout == PROCESSES)
        return 1;
    return j->layout == MIXED ? 2 : j->size;
}

static rank new_rank(const job *j, int index)
{
    rank made = {.index = index, .size = j->size, .place = j->place, .layout = j->layout};
    made.driven = j->layout == ONE_THREAD ? j->size : 1;
    made.variant = j->scenario->variant;
    if (j->place != HOST) {
        rdl_device_kind kind = j->place == CUDA ? gpu_kind : RDL_DEVICE_CPU;
        CHECK_OK(rdl_device_get(kind, j->place == CPUS ? (index + 1) / 2 % 3 : 0, &made.device));
        CHECK_OK(rdl_stream_create(made.device, &made.stream));
    }
    return made;
}

static void *run_rank(void *argument)
{
    rank *me = argument;
    const scenario *s = board->run.job.scenario;
    become_rank(me->index);
    if (!me->comm && !s->unjoined)
        CHECK_OK(join_as(me, me->size, me->index, s->settings));
    s->body(me);
    for (int r = 0; r < me->driven; r++)
        if (me[r].comm && !s->fails)
            CHECK_OK(rdl_comm_synchronize(me[r].comm));
    meet(me);
    for (int r = 0; r < me->driven; r++)
        if (me[r].comm)
            CHECK_OK(rdl_comm_destroy(me[r].comm));
    return NULL;
}

static void dismiss_rank(rank *me)
{
    if (me->device)
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    release_all(me);
    if (me->device)
        CHECK_OK(rdl_stream_destroy(me->device, me->stream));
}

static void run_job(const job *j, int worker)
{
    rank ranks[MOST_RANKS] = {0};
    pthread_t threads[MOST_RANKS];
    int first = worker * ranks_per_worker(j);
    int count = first + ranks_per_worker(j) <= j->size ? ranks_per_worker(j) : j->size - first;
    int thread_count = j->layout == ONE_THREAD ? 1 : count;
    become_rank(first);
    network_enter_host(first);
    for (int r = 0; r < count; r++)
        ranks[r] = new_rank(j, first + r);
    if ((j->layout == THREADS || j->layout == ONE_THREAD) && !j->scenario->unjoined)
        join_all(ranks, j->scenario->settings);
    for (int t = 1; t < thread_count; t++)
        threads[t] = start_helper(run_rank, &ranks[t]);
    run_rank(ranks);
    for (int t = 1; t < thread_count; t++)
        join_helper(threads[t]);
    for (int r = 0; r < count; r++)
        dismiss_rank(&ranks[r]);
}

void worker_main(int worker)
{
    for (;;) {
        if (sem_wait(&board->orders[worker]) != 0)
            continue;
        if (!board->run.job.scenario)
            exit(EXIT_SUCCESS); /* not _exit(): the sanitizers report at exit */
        int usual_stderr = board->run.job.scenario->logs ? log_capture() : -1;
        run_job(&board->run.job, worker);
        if (usual_stderr >= 0)
            log_restore(usual_stderr);
        board->run.finished[worker] = true;
    }
}
