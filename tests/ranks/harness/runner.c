/* Turns scenarios into cmocka tests, and picks them by the command line. */
#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "network.h"
#include "supervisor.h"

enum {
    MOST_TESTS = 4096,
    MOST_PATTERNS = 256,
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

typedef struct test {
    job job;
    char name[128];
} test;

static struct {
    unsigned places;
    bool list;
    double limit_seconds;
    char **patterns;
    int pattern_count;
    bool matched[MOST_PATTERNS];
} options = {.places = HOST | CPU | CPUS, .limit_seconds = 120.0 * SLOWDOWN};

static test tests[MOST_TESTS];
static size_t test_count;
static size_t passes;

static const char *place_names[] = {
    [HOST] = "host", [CPU] = "cpu", [CPUS] = "cpus", [CUDA] = "cuda"};
static const char *const layout_names[] = {
    [PROCESSES] = "processes", [THREADS] = "threads", [MIXED] = "mixed", [ONE_THREAD] = "group"};

rdl_device_kind gpu_kind = RDL_DEVICE_CUDA;

static void choose_hip(void)
{
    options.places = CUDA;
    gpu_kind = RDL_DEVICE_HIP;
    place_names[CUDA] = "hip";
}

static bool parse_options(int argc, char **argv)
{
    const char *settings = NULL;
    const char *hosts = NULL;
    int i = 1;
    for (; i < argc && argv[i][0] == '-'; i++) {
        if (strcmp(argv[i], "--cuda") == 0)
            options.places = CUDA;
        else if (strcmp(argv[i], "--hip") == 0)
            choose_hip();
        else if (strcmp(argv[i], "--list") == 0)
            options.list = true;
        else if (strcmp(argv[i], "--limit") == 0 && i + 1 < argc)
            options.limit_seconds = strtod(argv[++i], NULL);
        else if (strcmp(argv[i], "--with") == 0 && i + 1 < argc)
            settings = argv[++i];
        else if (strcmp(argv[i], "--hosts") == 0 && i + 1 < argc)
            hosts = argv[++i];
        else
            return false;
    }
    options.patterns = argv + i;
    options.pattern_count = argc - i;
    return options.pattern_count <= MOST_PATTERNS && options.limit_seconds > 0 &&
           network_choose(settings, hosts);
}

static bool is_wanted(const char *name)
{
    bool wanted = options.pattern_count == 0;
    for (int i = 0; i < options.pattern_count; i++) {
        bool leaves_out = options.patterns[i][0] == '^';
        if (fnmatch(options.patterns[i] + leaves_out, name, 0) == 0) {
            wanted = !leaves_out;
            options.matched[i] = true;
        }
    }
    return wanted;
}

/* A misspelt pattern beside a good one would otherwise leave its tests out unseen. */
static const char *idle_pattern(void)
{
    for (int i = 0; i < options.pattern_count; i++)
        if (!options.matched[i] && options.patterns[i][0] != '^')
            return options.patterns[i];
    return NULL;
}

static void add_sizes(const char *suite_name, job j)
{
    bool runs_here = (j.place & options.places) && !(j.scenario->one_host && network_is_used());
    for (const int *size = j.scenario->sizes; *size; size++) {
        if (test_count == MOST_TESTS)
            abort();
        test *t = &tests[test_count];
        j.size = *size;
        t->job = j;
        (void)snprintf(t->name, sizeof t->name, "%s.%s/%s/%s/%d", suite_name, j.scenario->name,
                       place_names[j.place], layout_names[j.layout], j.size);
        test_count +=
            is_wanted(t->name) && runs_here && (!j.scenario->in_tiers || network_has_rows(j.size));
    }
}

static void add_suite(const suite *from)
{
    for (const scenario *s = from->scenarios; s < from->scenarios + from->count; s++)
        for (unsigned where = HOST; where <= CUDA; where *= 2)
            for (unsigned how = PROCESSES; how <= ONE_THREAD; how *= 2)
                if ((where & s->places) && (how & s->layouts))
                    add_sizes(from->name, (job){.scenario = s, .place = where, .layout = how});
}

/* A scenario that hangs once would most likely use up its limit in every other form too. */
static outcome run_unless_pointless(const job *j)
{
    static job hung;
    if (SANITIZED && j->scenario->unsanitized) {
        printf("not run under sanitizers\n");
        return OUTCOME_SKIPPED;
    }
#ifdef __SANITIZE_THREAD__
    if (j->layout == MIXED) {
        printf("not run: ThreadSanitizer cannot see threads being ordered by another process\n");
        return OUTCOME_SKIPPED;
    }
#endif
    if (j->scenario == hung.scenario && j->place == hung.place && j->layout == hung.layout) {
        printf("not run, since it hung at another size\n");
        return OUTCOME_SKIPPED;
    }
    outcome result = OUTCOME_PASSED;
    for (int i = 0; i <= j->scenario->repeats && result == OUTCOME_PASSED; i++)
        result = supervisor_run(j, options.limit_seconds);
    if (result == OUTCOME_HUNG)
        hung = *j;
    return result;
}

static void run_one(void **state)
{
    const test *t = *state;
    double start = seconds_now();
    outcome result = run_unless_pointless(&t->job);
    if (seconds_now() - start > 1)
        printf("took %.1f s\n", seconds_now() - start);
    if (result == OUTCOME_SKIPPED)
        skip();
    assert_int_equal(result, OUTCOME_PASSED);
    passes++;
}

static int run_selected(void)
{
    static struct CMUnitTest units[MOST_TESTS];
    for (size_t i = 0; i < test_count; i++)
        units[i] = (struct CMUnitTest){tests[i].name, run_one, .initial_state = &tests[i]};
    int failures = _cmocka_run_group_tests("ranks", units, test_count, NULL, NULL);
    if (!supervisor_retire_workers() || failures > 0)
        return EXIT_FAILURE;
    return passes > 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}

int run_suites(const suite *const *suites, size_t count, int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (!parse_options(argc, argv)) {
        printf(
            "usage: %s [--cuda|--hip] [--list] [--limit SECONDS] [--with SETTINGS]\n"
            "       [--hosts DIGITS] [PATTERN]...\n"
            "Runs the tests whose names match a shell pattern, such as 'spec.*/host/*', or all.\n"
            "A pattern that begins with ^ takes back what those before it chose.\n"
            "They run on the host and the cpu device, or with --cuda or --hip on the GPU.\n"
            "--with gives all of them settings, such as 'transport=tcp tls=on'. Under\n"
            "bench/hosts.sh, --hosts 001 puts ranks 0, 1, 3, 4, ... on one host and 2, 5, ... on\n"
            "another.\n",
            argv[0]);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < count; i++)
        add_suite(suites[i]);
    if (test_count == 0 || idle_pattern()) {
        printf("no test matches %s\n", idle_pattern() ? idle_pattern() : "here");
        return EXIT_USAGE;
    }
    if (options.list) {
        for (size_t i = 0; i < test_count; i++)
            printf("%s\n", tests[i].name);
        return EXIT_SUCCESS;
    }
    if (options.places == CUDA && !machine_has_gpu()) {
        printf("skipped: there is no %s device\n", place_names[CUDA]);
        return EXIT_SKIPPED;
    }
    if (network_is_used() && !network_is_supported())
        return EXIT_SKIPPED;
    if (!supervisor_start()) {
        perror("cannot set up the harness");
        return EXIT_FAILURE;
    }
    return run_selected();
}
