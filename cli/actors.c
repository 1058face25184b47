#include "actors.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <roundel/actor.h>

#include "common/clock.h"
#include "common/fail.h"
#include "common/library.h"
#include "measure/cuda_driver.h"
#include "measure/samples.h"

#define PATIENCE (20 * SECOND)
#define HANDLER(b, name) load_handler(b, #name, name)

extern const char actor_handlers_source[];
rdl_handler_function bench_echo, bench_add, bench_add_run, bench_all_reduce, bench_work;

enum {
    WORDS = 8, /* of a message */
    BATCH = 256,
    TEAM = 8,
    BUSY_ACTORS = 32,
    RUN = 1024 * BATCH,
    MOST_SENDERS = 32
};

static const char *const help[] = {
    "usage: roundel bench actors [--device auto|cpu|cuda|hip] [--time TIME] [--json]\n"
    "\n"
    "Times actors, each row for TIME (200ms), beside what they replace: on cuda a launch and its\n"
    "synchronize, and on cpu one cache line that two threads pass back and forth.\n",
    NULL};

typedef struct bench {
    rdl_runtime *runtime;
    rdl_device *device;
    rdl_device_kind kind;
    cuda_gpu gpu;
    rdl_stream stream;
    samples row;
} bench;

/* ---- Actors --------------------------------------------------------------------------------- */

static rdl_handler *load_handler(const bench *b, const char *name, rdl_handler_function *function)
{
    char only[64];
    (void)snprintf(only, sizeof only, "-DONLY_%s", name);
    rdl_handler_code code = {sizeof code, name, function, .source = actor_handlers_source,
                             .compile_options = (const char *[]){"-DONLY_ONE", only, NULL}};
    rdl_handler *handler = NULL;
    must(rdl_handler_create(b->runtime, &code, &handler));
    return handler;
}

static rdl_actor *start(const bench *b, const char *name, rdl_handler *handler,
                        rdl_actor_options options)
{
    rdl_actor *actor = NULL;
    options.struct_size = sizeof options;
    must(rdl_actor_launch(b->runtime, name, handler, &options, &actor));
    must(rdl_actor_activate(actor));
    return actor;
}

static void echo_once(rdl_actor *actor, uint64_t value)
{
    uint64_t out[WORDS] = {value, [WORDS - 1] = ~value};
    uint64_t back[WORDS];
    must(rdl_actor_call(actor, &(rdl_message){.data = out, .bytes = sizeof out},
                        &(rdl_message){.data = back, .capacity = sizeof back}, PATIENCE));
    if (memcmp(out, back, sizeof out) != 0)
        fail("a reply differs from its request");
}

static void time_round_trips(bench *b, rdl_handler *echo, rdl_actor_mode mode, const char *row)
{
    rdl_actor *actor = start(b, row, echo, (rdl_actor_options){.mode = mode});
    echo_once(actor, 0);
    while (wants_more(&b->row)) {
        int64_t begun = now();
        echo_once(actor, (uint64_t)begun);
        sample(&b->row, begun, 1);
    }
    finish_row(&b->row, row);
    must(rdl_actor_destroy(actor, PATIENCE));
}

typedef struct sender {
    pthread_t thread;
    rdl_actor *actor;
    uint64_t sum; /* of the last words of all that it has sent */
} sender;

/* Returns when the last message has been handled. */
static void *send_a_run(void *argument)
{
    sender *self = argument;
    uint64_t words[BATCH][WORDS] = {{0}};
    rdl_message messages[BATCH];
    uint64_t first = (uint64_t)now();
    uint64_t sum = 0;
    rdl_control *control = NULL;
    must(rdl_actor_control(self->actor, &control));
    for (int i = 0; i < RUN; i++) {
        sum += words[i % BATCH][WORDS - 1] = first + i;
        messages[i % BATCH] = (rdl_message){.data = words[i % BATCH], .bytes = sizeof *words};
        if (i % BATCH == BATCH - 1)
            must(rdl_actor_send_batch(self->actor, messages, BATCH, PATIENCE, NULL));
    }
    for (uint64_t waiting = 1; waiting > 0; must(rdl_actor_error(self->actor)))
        must(rdl_control_get(control, RDL_CONTROL_INPUT_SIZE, &waiting));
    self->sum += sum;
    return NULL;
}

static pthread_t start_thread(void *(*entry)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, entry, argument) != 0)
        fail("cannot start a thread");
    return thread;
}

/* In a sample, each of `count` threads sends a long run of messages to an actor of its own. */
static void time_throughput(bench *b, rdl_handler *adder, int count, const char *row)
{
    sender senders[MOST_SENDERS] = {{0}};
    for (int i = 0; i < count; i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "adder%d", i);
        senders[i].actor =
            start(b, name, adder, (rdl_actor_options){.queue_capacity = 4096, .state_bytes = 64});
    }
    while (wants_more(&b->row)) {
        int64_t begun = now();
        for (int i = 1; i < count; i++)
            senders[i].thread = start_thread(send_a_run, &senders[i]);
        send_a_run(senders);
        for (int i = 1; i < count; i++)
            pthread_join(senders[i].thread, NULL);
        sample(&b->row, begun, count * RUN);
    }
    for (int i = 0; i < count; i++) {
        uint64_t sums[WORDS];
        must(rdl_actor_read_state(senders[i].actor, 0, sums, sizeof sums, PATIENCE));
        if (sums[WORDS - 1] != senders[i].sum)
            fail("an actor's sum of its messages is wrong");
        must(rdl_actor_destroy(senders[i].actor, PATIENCE));
    }
    finish_row(&b->row, row);
}

/* A sender needs a CPU. So does an actor on cpu, and on a GPU the runtime's own thread. */
static int senders_that_fit(const bench *b)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    int count = b->kind != RDL_DEVICE_CPU ? CPU_COUNT(&cpus) - 1 : CPU_COUNT(&cpus) / 2;
    return count < 1 ? 1 : count > MOST_SENDERS ? MOST_SENDERS : count;
}

static void time_lifecycle(bench *b, rdl_handler *echo)
{
    rdl_actor *actor = NULL;
    rdl_actor_options options = {sizeof options, .state_bytes = 4096};
    while (wants_more(&b->row)) {
        int64_t begun = now();
        must(rdl_actor_launch(b->runtime, "passing", echo, &options, &actor));
        sample(&b->row, begun, 1);
        must(rdl_actor_destroy(actor, PATIENCE));
    }
    finish_row(&b->row, "launch");
    static const char *const rows[] = {"deactivate", "activate", "activate_and_reply"};
    actor = start(b, "blinking", echo, options);
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        while (wants_more(&b->row)) {
            echo_once(actor, row);
            int64_t begun = now();
            must(rdl_actor_deactivate(actor, PATIENCE));
            if (row > 0)
                begun = now();
            else
                sample(&b->row, begun, 1);
            must(rdl_actor_activate(actor));
            if (row == 2)
                echo_once(actor, row);
            if (row > 0)
                sample(&b->row, begun, 1);
        }
        finish_row(&b->row, rows[row]);
    }
    must(rdl_actor_destroy(actor, PATIENCE));
}

/* With one round, a sample is from the host to the host. With many, that trip is spread thin. */
static void time_team(bench *b, rdl_handler *handler, uint32_t rounds, const char *row)
{
    rdl_actor *team[TEAM];
    rdl_actor_options options = {sizeof options, .shared_bytes = 1024, .state_bytes = 4};
    must(rdl_actor_launch_team(b->runtime, "team", handler, &options, TEAM, team));
    must(rdl_actor_activate(team[0]));
    while (wants_more(&b->row)) {
        int64_t begun = now();
        for (int i = 0; i < TEAM; i++)
            must(rdl_actor_send(team[i], &(rdl_message){.data = &rounds, .bytes = 4}, PATIENCE));
        for (int i = 0; i < TEAM; i++) {
            uint32_t wrong = 0;
            must(rdl_actor_receive(team[i], &(rdl_message){&wrong, .capacity = 4}, PATIENCE));
            if (wrong)
                fail("an all-reduce was wrong on actor %d", i);
        }
        sample(&b->row, begun, (int)rounds);
    }
    finish_row(&b->row, row);
    must(rdl_actor_destroy(team[0], PATIENCE));
}

/* ---- What actors replace -------------------------------------------------------------------- */

static struct {
    alignas(128) _Atomic int64_t ball; /* odd after a serve, and negative at the end */
} court;

static void *return_serves(void *unused)
{
    for (int64_t ball; (ball = atomic_load_explicit(&court.ball, memory_order_acquire)) >= 0;)
        if (ball % 2)
            atomic_store_explicit(&court.ball, ball + 1, memory_order_release);
    return unused;
}

static void time_ping_pong(bench *b)
{
    pthread_t partner = start_thread(return_serves, NULL);
    for (int64_t ball = 1; wants_more(&b->row); ball += 2) {
        int64_t begun = now();
        atomic_store_explicit(&court.ball, ball, memory_order_release);
        while (atomic_load_explicit(&court.ball, memory_order_acquire) == ball)
            continue;
        sample(&b->row, begun, 1);
    }
    atomic_store(&court.ball, -1);
    pthread_join(partner, NULL);
    finish_row(&b->row, "cache_line_ping_pong");
}

static void launch_and_synchronize(bench *b)
{
    cuda_launch_small_kernel(&b->gpu, b->stream);
    must(rdl_stream_synchronize(b->device, b->stream));
}

static void time_call(bench *b, void (*call)(bench *), const char *row)
{
    while (wants_more(&b->row)) {
        int64_t begun = now();
        call(b);
        sample(&b->row, begun, 1);
    }
    finish_row(&b->row, row);
}

/* ---- The application's own calls, beside busy actors ---------------------------------------- */

static void allocate_and_free(bench *b)
{
    rdl_buffer *buffer = NULL;
    must(rdl_buffer_create(b->device, 64 << 20, &buffer));
    must(rdl_buffer_destroy(buffer));
}

static void synchronize_device(bench *b)
{
    (void)b;
    library driver = library_open("the NVIDIA driver", "libcuda.so.1", RTLD_LOCAL);
    int (*synchronize)(void) = (int (*)(void))library_require(driver, "cuCtxSynchronize");
    if (synchronize() != 0)
        fail("cannot synchronize the GPU");
}

static void launch_a_new_kernel(bench *b)
{
    cuda_load_small_kernel(&b->gpu);
    launch_and_synchronize(b);
}

static void time_collective(bench *b)
{
    rdl_comm *comms[2];
    rdl_buffer *buffers[2];
    must(rdl_comm_create_all(2, (rdl_device *[]){b->device, b->device}, NULL, comms));
    for (int i = 0; i < 2; i++)
        must(rdl_buffer_create(b->device, 16 << 20, &buffers[i]));
    while (wants_more(&b->row)) {
        int64_t begun = now();
        must(rdl_group_start());
        for (int i = 0; i < 2; i++)
            must(rdl_all_reduce(comms[i], rdl_buffer_address(buffers[i]),
                                rdl_buffer_address(buffers[i]), 4 << 20, RDL_INT32, RDL_SUM,
                                b->stream));
        must(rdl_group_end());
        must(rdl_stream_synchronize(b->device, b->stream));
        sample(&b->row, begun, 1);
    }
    finish_row(&b->row, "busy_all_reduce_16M");
    for (int i = 0; i < 2; i++) {
        must(rdl_comm_destroy(comms[i]));
        must(rdl_buffer_destroy(buffers[i]));
    }
}

static void time_neighbours(bench *b)
{
    rdl_handler *work = HANDLER(b, bench_work);
    uint32_t steps = 100000;
    rdl_message message = {.data = &steps, .bytes = sizeof steps};
    for (int i = 0; i < BUSY_ACTORS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "busy%d", i);
        rdl_actor *actor = start(b, name, work, (rdl_actor_options){.state_bytes = 4});
        /* Two trials bring a message to 0.9 ms. */
        for (int trial = 0; trial < 2 && i == 0; trial++) {
            int64_t begun = now();
            must(rdl_actor_call(actor, &message, &(rdl_message){name, .capacity = 4}, PATIENCE));
            steps = (uint32_t)(900 * MICROSECOND * steps / (now() - begun));
        }
        message.tag = 1;
        must(rdl_actor_connect(actor, 0, actor));
        must(rdl_actor_send(actor, &message, PATIENCE));
    }
    rdl_runtime_metrics before = {.struct_size = sizeof before};
    rdl_runtime_metrics after = before;
    must(rdl_runtime_get_metrics(b->runtime, &before));
    int64_t begun = now();
    time_call(b, allocate_and_free, "busy_alloc_and_free");
    time_call(b, synchronize_device, "busy_device_synchronize");
    time_call(b, launch_a_new_kernel, "busy_first_launch");
    time_collective(b);
    must(rdl_runtime_get_metrics(b->runtime, &after));
    sample(&b->row, begun, (int)((after.processed - before.processed) / BUSY_ACTORS) + 1);
    finish_row(&b->row, "busy_actor_message");
}

static void run(bench *b)
{
    rdl_handler *echo = HANDLER(b, bench_echo);
    rdl_handler *adder = HANDLER(b, bench_add);
    rdl_handler *run_adder = HANDLER(b, bench_add_run);
    rdl_handler *reducer = HANDLER(b, bench_all_reduce);
    if (b->kind == RDL_DEVICE_CUDA) {
        b->gpu = cuda_open(0);
        must(rdl_stream_create(b->device, &b->stream));
        launch_a_new_kernel(b);
        time_call(b, launch_and_synchronize, "launch_and_synchronize");
    } else if (b->kind == RDL_DEVICE_CPU) {
        time_ping_pong(b);
    }
    time_round_trips(b, echo, RDL_ACTOR_PERSISTENT, "round_trip");
    time_round_trips(b, echo, RDL_ACTOR_ON_DEMAND, "round_trip_on_demand");
    time_throughput(b, adder, 1, "stream_one_by_one");
    time_throughput(b, run_adder, 1, "stream_in_runs");
    time_throughput(b, adder, senders_that_fit(b), "runtime_one_by_one");
    time_throughput(b, run_adder, senders_that_fit(b), "runtime_in_runs");
    time_lifecycle(b, echo);
    time_team(b, reducer, 200, "team_all_reduce");
    time_team(b, reducer, 1, "team_round_trip");
    if (b->kind == RDL_DEVICE_CUDA)
        time_neighbours(b);
}

int bench_actors(args *line)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", "hip", NULL};
    bench b = {0};
    int64_t time = 200 * MILLISECOND;
    int backend = RDL_BACKEND_AUTO;
    bool json = false;
    while (*line->next) {
        args_answer_help(line, help);
        if (args_flag(line, "json"))
            json = true;
        else if (!args_choice(line, "device", backends, &backend) &&
                 !args_duration(line, "time", &time))
            args_refuse_next(line);
    }
    if (json && !json_is_built_in)
        refuse("--json needs a build with jansson");
    if (time > 3600 * SECOND)
        refuse("--time is at most an hour");
    rdl_runtime_options options = {.struct_size = sizeof options, .backend = (rdl_backend)backend};
    rdl_device_info info = {.struct_size = sizeof info};
    must(rdl_runtime_create(&options, &b.runtime));
    must(rdl_runtime_device(b.runtime, &b.device));
    must(rdl_device_get_info(b.device, &info));
    b.kind = info.kind;
    b.row = samples_open(time, json ? "roundel-actors" : NULL, info.name);
    run(&b);
    must(rdl_runtime_shutdown(b.runtime, PATIENCE));
    samples_close(&b.row);
    return 0;
}
