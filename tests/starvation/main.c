/* Fails the allocations and system calls of start-up, one in each trial, in one rank while its
 * peers watch. All must end in success or an error: no crash, no hang, and nothing left over.
 *
 *   starvation each-place   the first call from each place in the library, as rank 0 and as another
 *   starvation each-call    every call in every setup; and for memory and descriptors again, with
 *                           none to be had from then on
 *   starvation repeat TEXT  those of each-call whose description starts with TEXT, many times */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HAVE_OPENSSL
#include "join/net/greeting.h"
#endif
#include "trial.h"

enum {
    MOST_SETUPS = 64,
    MOST_CASES = 1 << 15,
    MOST_OCCURRENCES = 12, /* more come only from waiting */
    REPEATS = 2000,
    DESCRIPTION_BYTES = 160,
    WORKERS = 6 /* trials mostly sleep */
};

typedef struct fault_case {
    const trial *survey; /* the same setup without a fault */
    const place *at;
    int occurrence;
    bool lasts;
} fault_case;

typedef struct board {
    trial surveys[MOST_SETUPS];
    trial trials[WORKERS];
    _Atomic int next_case;
    _Atomic int reached;
    _Atomic int errors;
    _Atomic int failures;
} board;

static board *shared;
static fault_case cases[MOST_CASES];
static int case_count;

static bool has_case(const trial *survey, const place *at)
{
    for (const fault_case *c = cases; c < cases + case_count; c++)
        if (c->at->address == at->address && c->survey->setup.victim == survey->setup.victim &&
            (c->survey->setup.layout == ALL_AT_ONCE) == (survey->setup.layout == ALL_AT_ONCE))
            return true;
    return false;
}

static void add_cases(const trial *survey, bool each_call)
{
    for (const place *at = survey->plan.places; at->address; at++) {
        int most = each_call && at->need != REPEATS_WHILE_WAITING ? MOST_OCCURRENCES : 1;
        if (!each_call && has_case(survey, at))
            continue;
        for (int occurrence = 1; occurrence <= at->calls && occurrence <= most; occurrence++)
            cases[case_count++] = (fault_case){survey, at, occurrence, false};
        if (each_call && at->need <= NEEDS_A_DESCRIPTOR && survey->setup.layout == PROCESSES)
            cases[case_count++] = (fault_case){survey, at, 1, true};
    }
}

static void describe(const setup *s, const fault_case *c, char text[DESCRIPTION_BYTES])
{
    static const char *const layouts[] = {"processes", "threads", "all at once"};
    Dl_info program = {.dli_fbase = NULL};
    (void)dladdr(cases, &program);
    (void)snprintf(text, DESCRIPTION_BYTES, "%s%s, %s, %s%s, rank %d: call %d%s of %s at 0x%jx",
                   s->transport, s->tls ? " with TLS" : "", layouts[s->layout],
                   s->on_device ? "cpu" : "host", s->splits ? ", split" : "", s->victim,
                   c ? c->occurrence : 0, c && c->lasts ? " and on" : "",
                   c ? c->at->function : "nothing",
                   c ? (uintmax_t)(c->at->address - 1 - (uintptr_t)program.dli_fbase) : 0);
}

static void report(const setup *s, const fault_case *c)
{
    char text[DESCRIPTION_BYTES];
    describe(s, c, text);
    dprintf(STDERR_FILENO, "FAILED: %s (for addr2line)\n", text);
    shared->failures++;
}

static void repeat_cases(const char *wanted)
{
    int kept = 0;
    for (const fault_case *c = cases; c < cases + case_count; c++) {
        char text[DESCRIPTION_BYTES];
        describe(&c->survey->setup, c, text);
        if (strncmp(text, wanted, strlen(wanted)) == 0)
            cases[kept++] = *c;
    }
    for (case_count = kept; kept > 0 && case_count < REPEATS; case_count++)
        cases[case_count] = cases[case_count - kept];
}

static void work(trial *t)
{
    for (int index = 0; (index = shared->next_case++) < case_count;) {
        const fault_case *c = &cases[index];
        *t = (trial){c->survey->setup, .plan = {c->at->address, c->occurrence, c->lasts}};
        memcpy((void *)t->kept, (const void *)c->survey->kept, sizeof t->kept);
        if (!trial_run(t))
            report(&t->setup, c);
        shared->reached += t->plan.exhausted != 0;
        shared->errors += t->ended_in_error;
    }
}

static void survey_setup(setup s, bool each_call)
{
    static int count;
    for (s.victim = 0; s.victim < (s.layout == ALL_AT_ONCE ? 1 : 2); s.victim++) {
        trial *survey = &shared->surveys[count++];
        survey->setup = s;
        if (trial_run(survey))
            add_cases(survey, each_call);
        else
            report(&s, NULL);
    }
}

static void survey_all(bool each_call)
{
    for (int on_device = 0; on_device < 2; on_device++) {
        setup s = {"shm", .on_device = on_device};
        for (s.layout = PROCESSES; s.layout <= ALL_AT_ONCE; s.layout++)
            survey_setup(s, each_call);
        survey_setup((setup){"shm", .on_device = on_device, .splits = true}, each_call);
    }
#ifdef HAVE_OPENSSL
    static const setup networked[] = {{"tcp", .layout = PROCESSES},
                                      {"tcp", THREADS, .on_device = true},
                                      {"tcp", .splits = true},
                                      {"tcp", .tls = true},
                                      {"auto", .layout = PROCESSES}};
    /* OpenSSL takes milliseconds to set itself up, which every process would repeat. */
    credentials warm;
    if (credentials_create(&(invitation){.port = 0}, &(settings){.tls = 0}, 0, &warm) == RDL_OK)
        credentials_destroy(&warm);
    for (size_t i = 0; i < sizeof networked / sizeof *networked; i++)
        survey_setup(networked[i], each_call);
#endif
}

int main(int argc, char **argv)
{
    bool repeats = argc == 3 && strcmp(argv[1], "repeat") == 0;
    bool each_call = repeats || (argc == 2 && strcmp(argv[1], "each-call") == 0);
    if (!each_call && (argc != 2 || strcmp(argv[1], "each-place") != 0)) {
        dprintf(STDERR_FILENO, "usage: starvation each-place|each-call|repeat TEXT\n");
        return 2;
    }
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return EXIT_FAILURE;
    survey_all(each_call);
    if (repeats)
        repeat_cases(argv[2]);
    for (int worker = 0; worker < WORKERS; worker++) {
        if (fork() == 0) {
            work(&shared->trials[worker]);
            _exit(EXIT_SUCCESS);
        }
    }
    for (int status = 0; wait(&status) > 0;)
        shared->failures += status != 0;
    printf("%d trials, %d of which reached their fault: %d ended in an error, and %d failed\n",
           case_count, shared->reached, shared->errors, shared->failures);
    /* Some calls are made only if a peer is slow, but most must be met, and many must matter. */
    bool telling = repeats
                       ? shared->reached > 0
                       : 4 * shared->reached > 3 * case_count && 4 * shared->errors > case_count;
    return shared->failures == 0 && telling ? EXIT_SUCCESS : EXIT_FAILURE;
}
