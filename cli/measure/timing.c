#include "measure/timing.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/fail.h"

enum {
    WARM_UP_CALLS = 3,
    MOST_CALLS_A_BATCH = 4000
};

/* The first calls on a device buffer are staged, while it is being mapped in the background. */
#define DEVICE_WARM_UP (50 * MILLISECOND)
/* A call that takes longer than this hardly cares what the caches held before it. */
#define OUTLASTS_CACHES (10 * MILLISECOND)
/* The same by size. One such call is warm-up enough. */
#define EXCEEDS_CACHES ((size_t)32 << 20)

typedef struct trial {
    bench *part;
    buffers *spaces; /* one a player */
    workload *works;
    int lane_count;
} trial;

/* One contender's record. */
typedef struct lane {
    const contender *runner;
    int64_t calls_a_batch;
    int64_t round_ns; /* a single call with its preparation and check */
    double call_ns[MOST_BATCHES];
    double renewal_ns[MOST_BATCHES];
} lane;

static void prepare(const trial *t)
{
    for (int i = 0; i < t->part->player_count; i++)
        workload_prepare(&t->works[i]);
}

static void check(const trial *t, const contender *runner)
{
    for (int i = 0; !runner->is_bound && i < t->part->player_count; i++)
        workload_check(&t->works[i], runner);
}

static void synchronize(const bench *part)
{
    for (int i = 0; i < part->player_count; i++)
        if (!part->players[i].borrows_stream)
            player_synchronize(&part->players[i]);
}

static void issue(const trial *t, const contender *runner)
{
    const bench *part = t->part;
    bool grouped = part->wanted->ranks_as == AS_GROUP;
    if (grouped)
        runner->group_start();
    for (int i = 0; i < part->player_count; i++)
        runner->call(&t->works[i], runner->state);
    if (grouped)
        runner->group_end();
    if (runner->is_bound)
        return;
    for (int i = 0; part->wanted->between == BETWEEN_KERNEL && i < part->player_count; i++)
        cuda_launch_small_kernel(&part->players[i].gpu, part->players[i].stream);
}

/* Meeting at the end also keeps a fast rank's checking from taking a slow rank's CPU. */
static int64_t time_span(const trial *t, const contender *runner, int64_t calls)
{
    team *members = &t->part->members;
    members->on_stall = runner->progress;
    int64_t start = team_start_together(members);
    for (int64_t done = 1; done <= calls; done++) {
        issue(t, runner);
        if (done == calls || t->part->wanted->between == BETWEEN_SYNC)
            synchronize(t->part);
    }
    return team_max(members, now()) - start;
}

static int64_t time_checked_call(const trial *t, const contender *runner)
{
    prepare(t);
    int64_t span = time_span(t, runner, 1);
    check(t, runner);
    return span;
}

static int64_t time_renewal(const trial *t)
{
    if (t->part->wanted->memory != MEMORY_FRESH)
        return 0;
    int64_t start = team_start_together(&t->part->members);
    for (int i = 0; i < t->part->player_count; i++)
        buffers_renew(&t->spaces[i]);
    return team_max(&t->part->members, now()) - start;
}

static void run_single_calls(const trial *t, lane *l, int batch)
{
    int64_t calling = 0;
    int64_t renewing = 0;
    /* Takes the caches back from the other contender. */
    if (l->round_ns < OUTLASTS_CACHES)
        time_checked_call(t, l->runner);
    for (int64_t i = 0; i < l->calls_a_batch; i++) {
        renewing += time_renewal(t);
        calling += time_checked_call(t, l->runner);
    }
    l->call_ns[batch] = (double)calling / (double)l->calls_a_batch;
    l->renewal_ns[batch] = (double)renewing / (double)l->calls_a_batch;
}

static void run_queued_calls(const trial *t, lane *l, int batch)
{
    prepare(t);
    int64_t span = time_span(t, l->runner, l->calls_a_batch);
    l->call_ns[batch] = (double)span / (double)l->calls_a_batch;
    /* In place, each call fed on the one before, so only a call of its own can be checked. */
    if (t->works[0].call.in_place)
        time_checked_call(t, l->runner);
    else
        check(t, l->runner);
}

static int64_t calls_that_fill(int64_t duration, double call_ns)
{
    double calls = (double)duration / call_ns;
    return calls < 1 ? 1 : calls > MOST_CALLS_A_BATCH ? MOST_CALLS_A_BATCH : (int64_t)calls;
}

static int64_t elapsed_for_all(const trial *t, int64_t since)
{
    return team_max(&t->part->members, now() - since);
}

/* Batches are as short as there is room for, so that an interruption spoils few of them. */
static void warm_up_single_calls(const trial *t, lane *l)
{
    l->round_ns = INT64_MAX;
    int calls = shape_bytes(&t->works[0].call) < EXCEEDS_CACHES ? WARM_UP_CALLS : 1;
    for (int i = 0; i < calls; i++) {
        int64_t start = now();
        time_renewal(t);
        time_checked_call(t, l->runner);
        int64_t round = elapsed_for_all(t, start);
        l->round_ns = round < l->round_ns ? round : l->round_ns;
    }
    int64_t batch = t->part->wanted->time_per_size / MOST_BATCHES;
    l->calls_a_batch = calls_that_fill(batch, (double)l->round_ns);
}

/* Queued calls are faster than synchronized ones, so the length of a batch is found in two steps.
 * It is long, to make light of the one synchronize at its end. */
static void warm_up_queued_calls(const trial *t, lane *l)
{
    const plan *wanted = t->part->wanted;
    int64_t budget = wanted->time_per_size;
    int64_t batch = budget / wanted->least_batches / t->lane_count;
    int64_t warm_up = budget < DEVICE_WARM_UP ? budget : DEVICE_WARM_UP;
    time_checked_call(t, l->runner);
    int64_t span = 0;
    int64_t spent = 0;
    do {
        span = time_span(t, l->runner, 1);
        spent += span;
    } while (spent < (l->runner->is_bound ? batch : warm_up));
    l->calls_a_batch = calls_that_fill(batch, (double)span);
    if (span > budget)
        return;
    run_queued_calls(t, l, 0);
    l->calls_a_batch = calls_that_fill(batch, l->call_ns[0]);
}

/* Returns the number of batches in each lane. */
static int race(const trial *t, lane *lanes, int count)
{
    const plan *wanted = t->part->wanted;
    bool queued = wanted->device != ON_HOST && wanted->memory != MEMORY_FRESH;
    for (lane *l = lanes; l < lanes + count; l++) {
        for (int i = 0; l->runner->adapt && i < t->part->player_count; i++)
            l->runner->adapt(&t->works[i], l->runner->state);
        (queued ? warm_up_queued_calls : warm_up_single_calls)(t, l);
    }
    int64_t start = now();
    int batch = 0;
    while (batch < wanted->least_batches ||
           (batch < MOST_BATCHES && elapsed_for_all(t, start) < wanted->time_per_size)) {
        for (int turn = 0; turn < count; turn++)
            (queued ? run_queued_calls : run_single_calls)(t, &lanes[turn], batch);
        batch++;
    }
    return batch;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void timing_measure(bench *part, const shape *call, const contender *contenders, int count,
                    timing *results)
{
    size_t players = (size_t)part->player_count;
    trial t = {part, allocate(players, sizeof(buffers)), allocate(players, sizeof(workload)),
               count};
    lane *lanes = allocate((size_t)count, sizeof *lanes);
    for (size_t i = 0; i < players; i++) {
        t.spaces[i] = buffers_create(&part->players[i], part->wanted, shape_bytes(call));
        t.works[i] = workload_create(call, &t.spaces[i]);
    }
    for (int i = 0; i < count; i++)
        lanes[i].runner = &contenders[i];
    int batches = race(&t, lanes, count);
    for (int i = 0; i < count; i++)
        results[i] =
            (timing){median(lanes[i].call_ns, batches), median(lanes[i].renewal_ns, batches),
                     batches * lanes[i].calls_a_batch};
    for (size_t i = 0; i < players; i++) {
        workload_destroy(&t.works[i]);
        buffers_destroy(&t.spaces[i]);
    }
    free(lanes);
    free(t.works);
    free(t.spaces);
}

double timing_empty_span_ns(bench *part)
{
    double spans[31];
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        spans[i] = (double)time_span(&(trial){.part = part}, &roundel_contender, 0);
    return median(spans, COUNT_OF(spans));
}
