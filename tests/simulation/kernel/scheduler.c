/* Who runs next: the thread or timer that is due first. The clock jumps to that moment. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "../../ranks/property/random.h"
#include "base/hash.h"
#include "state.h"

#define BOOT_TIME (1000 * SECOND) /* the library takes the time 0 for "never" */
#define LONGEST_RUN (300 * SECOND)
#define STEP_TIME INT64_C(10)
#define LONGEST_STICKY_STALL (16 * MILLISECOND)
#define MOST_STICKY_TIME (40 * MILLISECOND) /* from one renewal to the next */
#define LONGEST_PAUSE (20 * MICROSECOND)
#define LONGEST_WAKING (200 * MICROSECOND)
/* A thread that keeps sleeping in vain oversleeps more and more, which keeps long waits cheap. */
#define SLACK_A_SLEEP (500 * MICROSECOND)
#define MOST_SLACK (20 * MILLISECOND)

enum {
    MOST_STEPS = 200 * 1000 * 1000,
    MOST_TIMERS = 4096,
    STALLS_A_SITE = 2
};

typedef struct timer {
    int64_t at;
    action *act;
    void *argument;
} timer;

struct kernel_state kernel;

static thread threads[MOST_THREADS];
static thread *living[MOST_THREADS];
static timer timers[MOST_TIMERS]; /* the latest first */
static char failure[2048];
static jmp_buf failed;

static struct {
    uint64_t random;
    run_report report;
    int thread_count;
    int living_count;
    int timer_count;
    uint64_t salt; /* picks the sticky sites */
    uint8_t stalls[SITE_SLOTS];
    int64_t stalled;
    uint32_t turn; /* the steps left to the running thread */
} run;

int64_t kernel_now(void)
{
    return kernel.now;
}

uint64_t kernel_random(uint64_t limit)
{
    return random_below(&run.random, limit);
}

int64_t kernel_random_span(int64_t most)
{
    return (int64_t)kernel_random(((uint64_t)most >> kernel_random(12)) + 1);
}

void kernel_note(const char *format, ...)
{
    if (!kernel.tracing)
        return;
    const thread *t = kernel.running;
    va_list arguments;
    printf("%12.6f %4d %-14s ", (double)(kernel.now - BOOT_TIME) / SECOND, t ? t->process->id : 0,
           t ? t->name : "-");
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static void add_to_hash(int64_t subject, int64_t outcome)
{
    uint64_t hash = hash_add(run.report.hash, (uint64_t)kernel.now);
    run.report.hash = hash_add(hash_add(hash, (uint64_t)subject), (uint64_t)outcome);
}

void kernel_event(const char *what, int64_t subject, int64_t outcome)
{
    add_to_hash(subject, outcome);
    if (kernel.tracing)
        kernel_note("  %s %jd: %jd", what, (intmax_t)subject, (intmax_t)outcome);
}

void kernel_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    run.report.failure = failure;
    if (kernel.running)
        fiber_suspend(&kernel.running->fiber);
    longjmp(failed, 1);
}

void kernel_after(int64_t delay, action *act, void *argument)
{
    if (run.timer_count == MOST_TIMERS)
        kernel_fail("the simulation has run out of timers");
    int at = run.timer_count++;
    for (; at > 0 && timers[at - 1].at <= kernel.now + delay; at--)
        timers[at] = timers[at - 1];
    timers[at] = (timer){kernel.now + delay, act, argument};
}

void kernel_after_steps(process *p, uint64_t steps, bool new_sites, action *act, void *argument)
{
    memset(p->visited, 0, sizeof p->visited);
    p->counts_new_sites = new_sites;
    p->steps_to_trap = steps + 1;
    p->trap = act;
    p->trap_argument = argument;
}

bool kernel_wait(const void *channel, int64_t until, const char *waits_in)
{
    thread *t = kernel.running;
    t->channel = channel;
    t->wake_at = until;
    t->waits_in = waits_in;
    fiber_suspend(&t->fiber);
    bool woken = channel && !t->channel;
    t->channel = NULL;
    return woken;
}

void kernel_wake(const void *channel)
{
    int64_t stall = kernel.weather.longest_stall;
    for (int i = 0; i < run.living_count; i++) {
        thread *t = living[i];
        if (t->channel != channel)
            continue;
        int64_t soon =
            kernel.now + kernel_random_span(stall < LONGEST_WAKING ? stall : LONGEST_WAKING);
        t->channel = NULL;
        t->idle_sleeps = 0;
        t->wake_at = soon < t->wake_at ? soon : t->wake_at;
    }
}

int64_t kernel_timeout(const struct timespec *span)
{
    if (!span || span->tv_sec > LONGEST_RUN / SECOND)
        return FOREVER;
    int64_t duration = span->tv_sec * SECOND + span->tv_nsec;
    int64_t slack = duration > 0 ? kernel.running->idle_sleeps++ * SLACK_A_SLEEP : 0;
    return kernel.now + duration + (slack < MOST_SLACK ? slack : MOST_SLACK);
}

void kernel_sleep(int64_t duration)
{
    kernel.running->idle_sleeps = 0;
    (void)kernel_wait(NULL, kernel.now + duration, "a sleep");
}

static bool springs_trap(process *p, uint64_t site)
{
    bool *visited = &p->visited[site % SITE_SLOTS];
    if (p->steps_to_trap == 0 || (p->counts_new_sites && *visited))
        return false;
    *visited = true;
    return --p->steps_to_trap == 0;
}

/* A race needs one thread to stand still at one place while another does much. Preempting at random
 * rarely hits a place that a run passes only once. A site wears off, so that a hot one does not use
 * up the time for all. */
static int64_t stall_at(uint64_t site)
{
    uint8_t *stalls = &run.stalls[site % SITE_SLOTS];
    if ((site / SITE_SLOTS & (kernel.weather.sticky_sites - 1)) != 0 || *stalls == STALLS_A_SITE ||
        run.stalled > MOST_STICKY_TIME || kernel_random(2) != 0)
        return 0;
    int64_t stall = 1 + kernel_random_span(LONGEST_STICKY_STALL);
    ++*stalls;
    run.stalled += stall;
    return stall;
}

void kernel_renew_stalls(void)
{
    memset(run.stalls, 0, sizeof run.stalls);
    run.stalled = 0;
}

/* The site before this one counts too, which tells a shared function's callers apart. */
void kernel_step(unsigned site)
{
    if (!kernel.running)
        return;
    process *p = this_process();
    uint64_t mixed = hash_add(hash_add(run.salt, site), kernel.running->last_site) >> 16;
    kernel.running->last_site = site;
    int64_t stall = stall_at(mixed);
    kernel.now += STEP_TIME;
    run.report.steps++;
    if (springs_trap(p, mixed))
        kernel_after(0, p->trap, p->trap_argument);
    else if (stall == 0 && run.turn-- > 0)
        return;
    else if (stall == 0)
        stall = kernel_random_span(kernel.weather.longest_stall);
    (void)kernel_wait(NULL, kernel.now + stall, "a step");
}

void kernel_pause(void)
{
    (void)kernel_wait(NULL, kernel.now + (int64_t)kernel_random(LONGEST_PAUSE), "a spin");
}

thread *thread_create(process *p, void *argument)
{
    if (run.thread_count == MOST_THREADS)
        kernel_fail("the simulation has run out of threads");
    thread *t = living[run.living_count++] = &threads[run.thread_count++];
    char *stack = t->fiber.stack;
    memset(t, 0, offsetof(thread, locals));
    memcpy(t->locals, p->fresh_locals, (size_t)(p->entry->locals_end - p->entry->locals));
    t->fiber.stack = stack;
    t->process = p;
    t->id = run.thread_count;
    t->name = "main";
    t->waits_in = "its start";
    t->argument = argument;
    t->wake_at = kernel.now + kernel_random_span(kernel.weather.longest_stall);
    return t;
}

thread *thread_find(int id)
{
    if (id < 1 || id > run.thread_count)
        kernel_fail("there is no thread %d", id);
    return &threads[id - 1];
}

int thread_count(const process *p)
{
    int count = 0;
    for (int i = 0; i < run.living_count; i++)
        count += living[i]->process == p;
    return count;
}

/* Those who wait for a thread's end, or for a mutex that it holds, wait on the thread. */
static void end_thread(thread *t)
{
    int at = 0;
    while (living[at] != t)
        at++;
    living[at] = living[--run.living_count];
    t->ended = true;
    kernel_wake(t);
}

void threads_end(const process *p)
{
    for (int i = run.living_count - 1; i >= 0; i--)
        if (living[i]->process == p)
            end_thread(living[i]);
}

static void live(void)
{
    thread *t = kernel.running;
    if (t->act)
        t->act(t->argument);
    else
        (void)t->run(t->argument);
    end_thread(t);
    fiber_suspend(&t->fiber);
}

static void move_in(thread *t)
{
    process *p = t->process;
    size_t bytes = (size_t)(p->entry->locals_end - p->entry->locals);
    if (p->resident == t)
        return;
    if (p->resident)
        memcpy(p->resident->locals, p->entry->locals, bytes);
    memcpy(p->entry->locals, t->locals, bytes);
    p->resident = t;
}

static void give_turn(thread *t)
{
    move_in(t);
    add_to_hash(t->id, 0);
    run.turn = (uint32_t)kernel_random(kernel.weather.longest_turn);
    kernel.running = t;
    errno = t->saved_errno;
    fiber_resume(&t->fiber, live);
    t->saved_errno = errno;
    kernel.running = NULL;
}

static _Noreturn void report_hang(const char *how)
{
    char list[sizeof failure] = "";
    for (int i = 0; i < run.living_count; i++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), "; %s of process %d in %s",
                       living[i]->name, living[i]->process->id, living[i]->waits_in);
    kernel_fail("hang: %s%s", how, list);
}

static void advance(void)
{
    thread *next = NULL;
    int64_t due = run.timer_count > 0 ? timers[run.timer_count - 1].at : FOREVER;
    for (int i = 0; i < run.living_count; i++) {
        thread *t = living[i];
        if (t->wake_at >= due || t->process->stopped_until >= due)
            continue;
        due = t->wake_at > t->process->stopped_until ? t->wake_at : t->process->stopped_until;
        next = t;
    }
    if (due == FOREVER)
        report_hang("every thread sleeps for good");
    if (due > BOOT_TIME + LONGEST_RUN || run.report.steps > MOST_STEPS)
        report_hang("the run does not end");
    kernel.now = due > kernel.now ? due : kernel.now;
    if (next) {
        give_turn(next);
    } else {
        timer fired = timers[--run.timer_count];
        fired.act(fired.argument);
    }
}

run_report kernel_run(uint64_t seed, const weather *w, bool tracing, action *begin, action *end)
{
    memset(&run, 0, sizeof run);
    run.random = seed;
    run.salt = kernel_random(UINT64_MAX);
    kernel = (struct kernel_state){.weather = *w, .now = BOOT_TIME, .tracing = tracing};
    memory_reset();
    processes_reset();
    tcp_reset();
    unix_reset();
    if (!setjmp(failed)) {
        begin(NULL);
        while (run.living_count > 0 && !run.report.failure)
            advance();
        if (!run.report.failure)
            end(NULL);
    }
    run.report.duration = kernel.now - BOOT_TIME;
    return run.report;
}
