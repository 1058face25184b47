/* What a communicator costs while it works, while it waits, and after it is gone. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "harness/cuda_driver.h"
#include "harness/failure.h"
#include "harness/proc.h"
#include "property/random.h"

enum {
    COUNT = 50000
};

static void use_and_destroy(rank *me, float *values, bool abort_it)
{
    rank view = on_comm(me, duplicate(me, NULL));
    rdl_request *request = NULL;
    CHECK_OK(shift_floats(&view, values, values + COUNT, COUNT));
    CHECK_OK(rdl_group_start());
    CHECK_OK(sum_floats(&view, values, COUNT));
    CHECK_OK(me->device ? rdl_group_end() : rdl_group_submit(&request));
    CHECK_OK(request ? rdl_request_wait(request) : rdl_comm_synchronize(view.comm));
    meet(me);
    if (abort_it)
        CHECK_OK(rdl_comm_abort(view.comm));
    CHECK_OK(rdl_comm_destroy(view.comm));
    meet(me);
}

/* The first use may set up what the process keeps for good. */
static void nothing_leaks(rank *me)
{
    float *values = allocate_floats(me, 2 * (size_t)COUNT, 0);
    use_and_destroy(me, values, false);
    int descriptors = open_descriptors();
    int threads = running_threads();
    size_t mapped = shared_mapping_bytes();
    size_t on_gpu = me->place == CUDA ? cuda_used_bytes() : 0;
    meet(me);
    for (int i = 0; i < 6; i++)
        use_and_destroy(me, values, i % 2);
    CHECK_SOON(open_descriptors() <= descriptors);
    CHECK_SOON(running_threads() <= threads);
    CHECK_SOON(shared_mapping_bytes() <= mapped);
    CHECK_SOON(me->place != CUDA || cuda_used_bytes() <= on_gpu + 8 * MIB);
}

static bool sleeps_through(double seconds)
{
    long before = other_threads_switches();
    for (double end = seconds_now() + seconds; seconds_now() < end; sleep_seconds(0.05))
        if (other_threads_switches() != before)
            return false;
    return true;
}

static void an_idle_communicator_never_wakes(rank *me)
{
    CHECK_WORKS(me, me->comm);
    meet(me);
    if (other_threads_switches() < 0)
        skip_test("this kernel does not count context switches");
    CHECK_SOON(sleeps_through(1.2));
    CHECK_WORKS(me, me->comm);
}

static void a_waiting_rank_sleeps(rank *me)
{
    const double delay = 0.5;
    float *values = own_floats(me, COUNT);
    meet(me);
    if (me->index == 1)
        sleep_seconds(delay);
    double before = processor_seconds();
    CHECK_OK(settle(me, sum_floats(me, values, COUNT)));
    CHECK_AT_MOST((processor_seconds() - before) / delay * 100, 25);
}

static void call_everything(rank *me, void *send, void *recv, size_t bytes)
{
    CHECK_OK(join_as(me, me->size, me->index, NULL));
    for (rdl_collective kind = RDL_ALL_REDUCE; kind <= RDL_BARRIER; kind++)
        CHECK_OK(make_call(me, (call){kind, bytes / me->size / 4, .type = RDL_INT32}, send, recv));
    CHECK_OK(settle(me, shift_floats(me, send, recv, bytes / 4)));
}

static void host_memory_is_bounded(rank *me)
{
    const size_t bytes = 48 * MIB;
    void *send = memset(allocate(me, bytes), 1, bytes);
    void *recv = memset(allocate(me, bytes), 1, bytes);
    size_t before = peak_resident_bytes();
    call_everything(me, send, recv, bytes);
    CHECK_AT_MOST(peak_resident_bytes() - before, 32 * MIB);
}

static void gpu_memory_is_bounded(rank *me)
{
    const size_t bytes = 512 * MIB;
    void *send = allocate_as(me, MEMORY_POOL, bytes);
    void *recv = allocate_as(me, MEMORY_POOL, bytes);
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    meet(me);
    size_t before = cuda_used_bytes();
    meet(me);
    call_everything(me, send, recv, bytes);
    meet(me);
    CHECK_AT_MOST(cuda_used_bytes(), before + 64 * MIB * me->size);
}

static void keep_to_two_cores(void)
{
    cpu_set_t cores;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; core--)
        CPU_CLR(core, &cores);
    CHECK_EQUAL(sched_setaffinity(0, sizeof cores, &cores), 0);
}

static void more_ranks_than_cores(rank *me)
{
    const int calls = me->variant ? 100000 : SANITIZED ? 3000 : 10000;
    float *values = allocate(me, COUNT * sizeof *values);
    uint64_t state = 1;
    keep_to_two_cores();
    CHECK_OK(join_as(me, me->size, me->index, NULL));
    for (int i = 0; i < calls; i++) {
        size_t count = 1 + random_below(&state, i % 200 ? 64 : COUNT);
        for (size_t k = 0; k < count; k++)
            values[k] = (float)(i + me->index + 1);
        if (i % 1000 == 0 && me->index == i / 1000 % me->size)
            sleep_seconds(0.003);
        CHECK_OK(sum_floats(me, values, count));
        CHECK_FLOATS(me, values, count, (float)(i * me->size) + triangle(me->size));
    }
}

static void ignore_signal(int number)
{
    (void)number;
}

/* As a sampling profiler does, without SA_RESTART. */
static void signals_interrupt_nothing(rank *me)
{
    const struct timeval often = {.tv_usec = 1000};
    CHECK_EQUAL(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL), 0);
    for (int late = 0; late < me->size; late++) {
        if (me->index == late)
            sleep_seconds(0.03);
        if (!me->comm)
            CHECK_OK(join_as(me, me->size, me->index, NULL));
        CHECK_WORKS(me, me->comm);
    }
    CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
}

static const scenario scenarios[] = {
    {SCENARIO(nothing_leaks, EVERYWHERE, PROCESSES | THREADS, 3)},
    {SCENARIO(an_idle_communicator_never_wakes, HOST | CPU, PROCESSES, 3), .unsanitized = true},
    {SCENARIO(a_waiting_rank_sleeps, HOST | CPU, PROCESSES, 2), .unsanitized = true},
    {SCENARIO(host_memory_is_bounded, HOST, PROCESSES, 2, 8), .unjoined = true,
     .unsanitized = true},
    {SCENARIO(gpu_memory_is_bounded, CUDA, PROCESSES, 2, 4), .unjoined = true},
    {SCENARIO(more_ranks_than_cores, HOST, PROCESSES, 8), .unjoined = true},
    {VARIANT("more_ranks_than_cores/long", more_ranks_than_cores, HOST, PROCESSES, 8), .variant = 1,
     .unjoined = true, .unsanitized = true},
    {SCENARIO(signals_interrupt_nothing, HOST | CPU, PROCESSES, 3), .unjoined = true},
};

SUITE(resources, scenarios);
