/* Runs the simulation for a range of seeds, and prints each seed that fails. */
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/args.h"
#include "common/fail.h"
#include "job/job.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

enum {
    MOST_PROCESSOR_SECONDS = 60, /* for one run, which may be in a loop that takes no step */
    HEAP_TO_KEEP = 32 << 20
};

static const char *const help[] = {"Usage: simulation [--seed FIRST] [--runs COUNT] [OPTION...]\n"
                                   "  --trace         print every event\n"
                                   "  --failures N    stop after so many failures (1)\n"
                                   "  --hashes        print each run's hash of its events\n"
                                   "  --image FILE    simulate another build of the library\n",
                                   NULL};

typedef struct options {
    int seed;
    int runs;
    int failures;
    bool tracing;
    bool hashes;
    const char *image;
} options;

typedef struct tally {
    int runs;
    int failures;
    int unharmed;
    int struck[FAULT_KINDS];
    uint64_t steps;
    int64_t duration;
} tally;

static char last_words[64];
static size_t last_words_length;

static void say_last_words(void)
{
    if (write(STDERR_FILENO, last_words, last_words_length) < 0)
        _exit(1);
}

static void on_signal(int number)
{
    say_last_words();
    (void)raise(number);
}

static void name_the_seed_of_a_crash(void)
{
    static char stack[64 * 1024];
    struct sigaction reaction = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_ONSTACK};
    (void)sigaction(SIGVTALRM, &reaction, NULL);
    (void)sigaction(SIGABRT, &reaction, NULL);
#ifdef __SANITIZE_ADDRESS__
    (void)stack;
    __sanitizer_set_death_callback(say_last_words);
#else
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    (void)sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        (void)sigaction(fatal[i], &reaction, NULL);
#endif
}

static options read_options(char **arguments)
{
    options o = {.seed = 1, .runs = 1, .failures = 1, .image = IMAGE_PATH};
    for (args line = {.next = arguments}; *line.next;) {
        args_answer_help(&line, help);
        if (args_flag(&line, "trace"))
            o.tracing = true;
        else if (args_flag(&line, "hashes"))
            o.hashes = true;
        else if (!args_integer(&line, "seed", 0, INT_MAX, &o.seed) &&
                 !args_integer(&line, "runs", 1, INT_MAX, &o.runs) &&
                 !args_integer(&line, "failures", 1, INT_MAX, &o.failures) &&
                 !args_text(&line, "image", &o.image))
            args_refuse_next(&line);
    }
    return o;
}

static void run_seed(const options *o, uintmax_t seed, tally *sum)
{
    last_words_length = (size_t)snprintf(last_words, sizeof last_words,
                                         "seed %ju: a crash or an endless loop\n", seed);
    (void)setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = MOST_PROCESSOR_SECONDS},
                    NULL);
    run_report report = job_run(seed, o->tracing);
    if (o->hashes)
        printf("seed %ju has the hash %016jx\n", seed, (uintmax_t)report.hash);
    if (report.failure)
        printf("seed %ju: %s\n", seed, report.failure);
    if (report.failure || o->tracing)
        plan_print(&job.plan);
    sum->runs++;
    sum->failures += report.failure != NULL;
    sum->steps += report.steps;
    sum->duration += report.duration;
    sum->unharmed += job.struck == 0;
    for (int kind = 0; kind < FAULT_KINDS; kind++)
        sum->struck[kind] += (int)(job.struck >> kind & 1);
}

static void print_tally(const tally *sum)
{
    printf("%d runs, %d failed: %ju steps in %jd simulated seconds\nruns with no fault: %d",
           sum->runs, sum->failures, (uintmax_t)sum->steps, (intmax_t)(sum->duration / SECOND),
           sum->unharmed);
    for (int kind = 0; kind < FAULT_KINDS; kind++)
        printf(", %s: %d", fault_names[kind], sum->struck[kind]);
    printf("\n");
}

int main(int count, char **arguments)
{
    (void)count;
    program_name = "simulation";
    options o = read_options(arguments + 1);
    const char *problem = kernel_load(o.image);
    if (problem)
        refuse("cannot load %s: %s", o.image, problem);
    /* Each run would otherwise fault its heap in again. */
    (void)mallopt(M_MMAP_THRESHOLD, HEAP_TO_KEEP);
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    name_the_seed_of_a_crash();
    tally sum = {.runs = 0};
    while (sum.runs < o.runs && sum.failures < o.failures)
        run_seed(&o, (uintmax_t)o.seed + (uintmax_t)sum.runs, &sum);
    print_tally(&sum);
    finish_output();
    return sum.failures > 0;
}
