/* Ranks that share a GPU: streams, kinds of memory, and graphs. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver.h"
#include "suite.h"

enum {
    SMALL = 5,
    LARGE = 300007,
    BEYOND_STAGING = 13 << 20 /* elements: more than the default staging slot holds */
};

/* A trial with GPU buffers, and pinned copies that reach them in stream order. */
typedef struct task {
    trial trial;
    memory_kind kind;
    size_t bytes;
    uint32_t *given;
    uint32_t *got;
} task;

static void enter(member *me)
{
    CHECK(gpu_enter());
    me->stream = gpu_stream();
    join(me);
}

static task task_make(const member *me, operation what, size_t count, memory_kind kind)
{
    task k = {{what, .count = count}, .kind = kind};
    k.bytes = trial_bytes(me, &k.trial);
    k.trial.send = gpu_alloc(kind, k.bytes, me->stream);
    k.trial.recv = gpu_alloc(kind, k.bytes, me->stream);
    k.given = gpu_alloc(MEMORY_PINNED, 2 * k.bytes, NULL);
    k.got = k.given + k.bytes / sizeof *k.given;
    return k;
}

static void task_free(const member *me, const task *k)
{
    gpu_free(k->kind, k->trial.send, k->bytes, me->stream);
    gpu_free(k->kind, k->trial.recv, k->bytes, me->stream);
    gpu_free(MEMORY_PINNED, k->given, 2 * k->bytes, NULL);
}

static void task_renew(const member *me, task *k)
{
    k->trial.salt++;
    trial_fill(me, &k->trial, k->given, k->got);
}

static void task_copy_in(const member *me, const task *k)
{
    gpu_copy(k->trial.send, k->given, k->bytes, me->stream);
    gpu_copy(k->trial.recv, k->got, k->bytes, me->stream);
}

/* Nothing waits between the copies and the call, so a call out of stream order gives wrong data. */
static void task_enqueue(const member *me, const task *k)
{
    task_copy_in(me, k);
    trial_issue(me, &k->trial);
    gpu_copy(k->got, k->trial.recv, k->bytes, me->stream);
}

static void task_check(const member *me, const task *k)
{
    gpu_wait(me->stream);
    OK(await_state(me->comm, false));
    trial_check(me, &k->trial, k->got);
}

static void task_run(const member *me, task *k)
{
    task_renew(me, k);
    task_enqueue(me, k);
    task_check(me, k);
}

static void *task_capture(const member *me, const task *k)
{
    graph_begin(me->stream);
    task_enqueue(me, k);
    return graph_end(me->stream);
}

static void task_replay(const member *me, task *k, void *graph)
{
    task_renew(me, k);
    graph_launch(graph, me->stream);
    task_check(me, k);
}

static void run_every_operation(const member *me, task *k)
{
    for (k->trial.operation = 0; k->trial.operation < OPERATION_COUNT; k->trial.operation++)
        task_run(me, k);
}

static void replay_every_operation(const member *me, task *k)
{
    for (k->trial.operation = 0; k->trial.operation < OPERATION_COUNT; k->trial.operation++) {
        void *graph = task_capture(me, k);
        for (int replay = 0; replay < 3; replay++)
            task_replay(me, k, graph);
        graph_destroy(graph);
    }
}

/* First all ranks have the same kind, and then each its own. Memory is freed between the turns. */
static void on_every_memory(member *me, void (*use)(const member *, task *))
{
    enter(me);
    for (int turn = 0; turn < 2 * MEMORY_KINDS; turn++) {
        bool mixed = turn >= MEMORY_KINDS;
        task k = task_make(me, ALL_REDUCE, turn % 2 ? LARGE : SMALL,
                           (memory_kind)((turn + mixed * me->rank) % MEMORY_KINDS));
        use(me, &k);
        task_free(me, &k);
    }
}

static void eager_every_operation(member *me)
{
    on_every_memory(me, run_every_operation);
    try_everything(me, LARGE); /* pageable, and so complete on return */
}

static void graph_every_operation(member *me)
{
    on_every_memory(me, replay_every_operation);
}

static void graph_beyond_the_staging_slot(member *me)
{
    enter(me);
    task k = task_make(me, ALL_REDUCE, BEYOND_STAGING, MEMORY_POOL);
    task_replay(me, &k, task_capture(me, &k));
    k.trial.operation = RING;
    task_replay(me, &k, task_capture(me, &k));
}

/* Everything of a round is enqueued before anything is waited for. */
static void graph_mixed_with_eager_calls(member *me)
{
    enter(me);
    task tasks[OPERATION_COUNT];
    void *graphs[OPERATION_COUNT];
    for (operation o = 0; o < OPERATION_COUNT; o++) {
        tasks[o] = task_make(me, o, o % 2 ? LARGE : SMALL, o % 3 ? MEMORY_PLAIN : MEMORY_POOL);
        graphs[o] = task_capture(me, &tasks[o]);
    }
    for (unsigned round = 0; round < 6; round++) {
        for (operation o = 0; o < OPERATION_COUNT; o++)
            task_renew(me, &tasks[o]);
        for (unsigned i = 0; i < OPERATION_COUNT; i++) {
            unsigned o = (i * (round + 1)) % OPERATION_COUNT; /* the count is prime */
            if ((i + round) % 3)
                graph_launch(graphs[o], me->stream);
            else
                task_enqueue(me, &tasks[o]);
        }
        for (operation o = 0; o < OPERATION_COUNT; o++)
            task_check(me, &tasks[o]);
    }
}

enum {
    LANES = 4
};

/* Two communicators with two streams each: eagerly, and then as the branches of one graph. */
static void graph_of_streams_and_communicators(member *me)
{
    static const operation work[LANES] = {ALL_REDUCE, ALL_GATHER, RING, REDUCE_SCATTER};
    enter(me);
    member lanes[LANES] = {*me, *me, *me, *me};
    task tasks[LANES];
    OK(ncclCommSplit(me->comm, 0, -me->rank, &lanes[1].comm, NULL));
    lanes[1].rank = me->size - 1 - me->rank;
    lanes[3] = lanes[1];
    for (int i = 0; i < LANES; i++) {
        lanes[i].stream = gpu_stream();
        tasks[i] = task_make(&lanes[i], work[i], LARGE, MEMORY_PLAIN);
    }
    void *graph = NULL;
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < LANES; i++)
            task_renew(&lanes[i], &tasks[i]);
        if (round == 3)
            graph_begin(me->stream);
        for (int i = 0; i < LANES && round <= 3; i++) {
            gpu_follow(me->stream, lanes[i].stream);
            task_enqueue(&lanes[i], &tasks[i]);
        }
        for (int i = 0; i < LANES && round <= 3; i++)
            gpu_follow(lanes[i].stream, me->stream);
        if (round == 3)
            graph = graph_end(me->stream);
        if (graph)
            graph_launch(graph, me->stream);
        gpu_wait(me->stream);
        for (int i = 0; i < LANES; i++)
            task_check(&lanes[i], &tasks[i]);
    }
    graph_destroy(graph);
    OK(ncclCommDestroy(lanes[1].comm));
}

static void graph_reads_a_device_scalar(member *me)
{
    enter(me);
    ncclRedOp_t op = ncclSum;
    int *host = gpu_alloc(MEMORY_PINNED, 2 * sizeof(int), NULL);
    int *device = gpu_alloc(MEMORY_PLAIN, 2 * sizeof(int), NULL);
    OK(ncclRedOpCreatePreMulSum(&op, &device[0], ncclInt32, ncclScalarDevice, me->comm));
    graph_begin(me->stream);
    gpu_copy(device, host, 2 * sizeof(int), me->stream);
    OK(ncclAllReduce(&device[1], &device[1], 1, ncclInt32, op, me->comm, me->stream));
    gpu_copy(host, device, 2 * sizeof(int), me->stream);
    void *graph = graph_end(me->stream);
    OK(ncclRedOpDestroy(op, me->comm));
    for (int scalar = 2; scalar < 5; scalar++) {
        host[0] = scalar;
        host[1] = 10;
        graph_launch(graph, me->stream);
        gpu_wait(me->stream);
        CHECK(host[1] == scalar * 10 * me->size);
    }
}

static void *capture_call_and_message(member *me, task *k)
{
    enter(me);
    *k = task_make(me, RING, LARGE, MEMORY_PLAIN);
    graph_begin(me->stream);
    trial_issue(me, &k->trial);
    k->trial.operation = ALL_REDUCE;
    task_enqueue(me, k);
    void *graph = graph_end(me->stream);
    task_replay(me, k, graph);
    meet(me);
    return graph;
}

/* Its results mean nothing, but it must neither hang nor harm the context. */
static void graph_after_destroy(member *me)
{
    task k;
    void *graph = capture_call_and_message(me, &k);
    OK(ncclCommDestroy(me->comm));
    me->comm = NULL;
    meet(me);
    pause_ms(100);
    graph_launch(graph, me->stream);
    gpu_wait(me->stream);
    graph_destroy(graph);
    meet(me);
}

/* One rank does not replay, and each of the others aborts for itself. */
static void abort_without(member *me, int absent)
{
    task k;
    void *graph = capture_call_and_message(me, &k);
    if (me->rank != absent) {
        graph_launch(graph, me->stream);
        graph_launch(graph, me->stream);
        pause_ms(50);
        CHECK(!gpu_is_idle(me->stream));
    }
    meet(me);
    if (me->rank != absent) {
        OK(ncclCommAbort(me->comm));
        me->comm = NULL;
        gpu_wait(me->stream);
    } else {
        FAILS(ncclRemoteError, "abort", await_state(me->comm, true));
    }
    meet(me);
}

static void graph_aborted_without_the_first(member *me)
{
    abort_without(me, 0);
}

static void graph_aborted_without_the_last(member *me)
{
    abort_without(me, me->size - 1);
}

static void graph_outlives_a_killed_rank(member *me)
{
    task k;
    void *graph = capture_call_and_message(me, &k);
    if (me->rank == 1)
        (void)raise(SIGKILL);
    double start = seconds();
    graph_launch(graph, me->stream);
    gpu_wait(me->stream);
    FAILS(ncclRemoteError, "rank 1", await_state(me->comm, true));
    CHECK(seconds() - start < 2);
}

/* Ranks that share a process are captured into one graph. No device is made current first. */
static void graph_of_one_thread(member *me)
{
    enum {
        RANKS = 3
    };
    ncclComm_t comms[RANKS];
    member ranks[RANKS];
    task tasks[RANKS];
    CHECK(unsetenv("ROUNDEL_PRETEND_GPUS") == 0); /* those could not share the stream */
    OK(ncclCommInitAll(comms, RANKS, (int[RANKS]){0}));
    CHECK(gpu_enter());
    me->stream = gpu_stream();
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (member){i, RANKS, .comm = comms[i], .stream = me->stream};
        tasks[i] = task_make(&ranks[i], ALL_REDUCE, LARGE, MEMORY_PINNED);
    }
    for (operation o = 0; o < OPERATION_COUNT; o++) {
        graph_begin(me->stream);
        OK(ncclGroupStart());
        for (int i = 0; i < RANKS; i++) {
            tasks[i].trial.operation = o;
            trial_fill(&ranks[i], &tasks[i].trial, tasks[i].trial.send, tasks[i].trial.recv);
            trial_issue(&ranks[i], &tasks[i].trial);
        }
        OK(ncclGroupEnd());
        graph_launch(graph_end(me->stream), me->stream);
        gpu_wait(me->stream);
        for (int i = 0; i < RANKS; i++)
            trial_check(&ranks[i], &tasks[i].trial, tasks[i].trial.recv);
    }
    for (int i = 0; i < RANKS; i++)
        OK(ncclCommDestroy(comms[i]));
}

/* Pretended GPUs share copy engines, where a copy may wait for another thread's kernel. */
static void replay_in_step(member *me, task *k, void *graph)
{
    task_renew(me, k);
    task_copy_in(me, k);
    gpu_wait(me->stream);
    meet(me);
    graph_launch(graph, me->stream);
    meet(me);
    gpu_copy(k->got, k->trial.recv, k->bytes, me->stream);
    task_check(me, k);
}

/* Threads on different GPUs capture a graph each. A thread's other calls to the driver may wait
 * for a kernel that spins, so they keep in step. */
static void graph_of_each_thread(member *me)
{
    if (me->rank == 0) {
        CHECK(setenv("ROUNDEL_PRETEND_GPUS", "2", 1) == 0);
        CHECK(setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1) == 0);
    }
    meet(me);
    enter(me);
    for (size_t count = SMALL; count <= LARGE; count += LARGE - SMALL) {
        task k = task_make(me, ALL_REDUCE, count, MEMORY_PLAIN);
        for (; k.trial.operation < RING; k.trial.operation++) {
            meet(me);
            graph_begin_in_thread(me->stream);
            trial_issue(me, &k.trial);
            void *graph = graph_end(me->stream);
            graph_upload(graph, me->stream);
            for (int replay = 0; replay < 3; replay++)
                replay_in_step(me, &k, graph);
            meet(me);
            graph_destroy(graph);
        }
        task_free(me, &k);
    }
}

static const test_case cases[] = {
    PROCESSES(3, eager_every_operation),
    PROCESSES(2, graph_every_operation),
    PROCESSES(3, graph_every_operation),
    PROCESSES(2, graph_beyond_the_staging_slot),
    PROCESSES(3, graph_mixed_with_eager_calls),
    PROCESSES(3, graph_of_streams_and_communicators),
    PROCESSES(2, graph_reads_a_device_scalar),
    PROCESSES(2, graph_after_destroy),
    PROCESSES(3, graph_aborted_without_the_first),
    PROCESSES(3, graph_aborted_without_the_last),
    PROCESSES(3, graph_outlives_a_killed_rank),
    PROCESSES(1, graph_of_one_thread),
    THREADS(2, graph_of_each_thread),
};

static void find_a_gpu(member *me)
{
    (void)me;
    _exit(gpu_enter() ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!in_processes(1, find_a_gpu)) {
        puts("skipped: there is no GPU");
        return 77;
    }
    crew_patience = 12;
    return RUN_SUITE(cases, argv);
}
