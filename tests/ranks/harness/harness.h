/* Runs a function on real ranks, and reports it as a cmocka test.
 *
 * A scenario names that function, and the places, layouts and sizes to run it in. Each combination
 * is one test, such as "spec.broadcast/cpu/threads/4". The ranks live in child processes: the
 * parent only watches them, and never touches a device. */
#ifndef ROUNDEL_TESTS_HARNESS_H
#define ROUNDEL_TESTS_HARNESS_H

#include <pthread.h>
#include <roundel/roundel.h>
#include <sys/types.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

enum {
    MOST_RANKS = 16,
    SLOWDOWN = SANITIZED ? 5 : 1 /* scales every time limit */
};

typedef enum place {
    HOST = 1,
    CPU = 2,  /* all ranks on one cpu device */
    CPUS = 4, /* pairs of ranks on three cpu devices in turn: 0, 1, 1, 2, 2, 0, ... */
    CUDA = 8,
    DEVICES = CPU | CPUS | CUDA,
    EVERYWHERE = HOST | DEVICES
} place;

typedef enum layout {
    PROCESSES = 1,
    THREADS = 2,
    MIXED = 4,      /* processes of two threads */
    ONE_THREAD = 8, /* the body runs once, gets the array of all ranks, and uses groups */
    CONCURRENT = PROCESSES | THREADS | MIXED
} layout;

typedef struct rank {
    int index;
    int size;
    int driven; /* how many ranks this thread drives: this one and those after it */
    place place;
    layout layout;
    int variant;
    rdl_comm *comm; /* destroyed when the body returns, unless it is NULL */
    rdl_device *device;
    rdl_stream stream;
    struct allocation *allocations;
    int meetings;
} rank;

typedef struct scenario {
    const char *name;
    void (*body)(rank *me);
    unsigned places;
    unsigned layouts;
    int sizes[12];        /* ends at the first 0 */
    const char *settings; /* "key=value key=value", or NULL */
    int variant;          /* for the body to interpret */
    int repeats;          /* further runs, each on new ranks */
    bool unjoined;        /* the body makes the communicator */
    bool fails;           /* the communicator ends with an error */
    bool logs;            /* standard error goes to logged() */
    bool one_host;        /* left out over a network */
    bool in_tiers;        /* only on several hosts, each with the same consecutive ranks */
    bool unsanitized;     /* skipped under sanitizers, which distort or slow what it looks at */
} scenario;

/* A scenario's leading fields. Designated ones may follow. */
#define SCENARIO(function, where, how, ...) VARIANT(#function, function, where, how, __VA_ARGS__)
#define VARIANT(title, function, where, how, ...)                                                  \
    .name = (title), .body = (function), .places = (where), .layouts = (how), .sizes = {__VA_ARGS__}

typedef struct suite {
    const char *name;
    const scenario *scenarios;
    size_t count;
} suite;

#define SUITE(title, table) const suite title##_suite = {#title, table, LENGTH(table)}

int run_suites(const suite *const *suites, size_t count, int argc, char **argv);

/* ---- Checks: a failure ends the test, with the rank and the line ---------------------------- */

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQUAL(actual, expected)                                                              \
    check_equal(__FILE__, __LINE__, #actual, (intmax_t)(actual), (intmax_t)(expected))
#define CHECK_AT_MOST(actual, most)                                                                \
    check_at_most(__FILE__, __LINE__, #actual, (intmax_t)(actual), (intmax_t)(most))
#define CHECK_STATUS(call, status) check_status(__FILE__, __LINE__, #call, call, status)
#define CHECK_OK(call) CHECK_STATUS(call, RDL_OK)
#define CHECK_REFUSED(call) CHECK_STATUS(call, RDL_INVALID_ARGUMENT)
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)
#define CHECK_ERROR_SAYS(part) CHECK_CONTAINS(rdl_last_error(), part)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, intmax_t actual, intmax_t expected);
void check_at_most(const char *file, int line, const char *what, intmax_t actual, intmax_t most);
void check_status(const char *file, int line, const char *call, rdl_status actual,
                  rdl_status expected);
void check_contains(const char *file, int line, const char *text, const char *part);

/* Says what this thread is doing, for the report of a later failure. */
void set_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void skip_test(const char *reason);

/* ---- Communicators -------------------------------------------------------------------------- */

/* The caller destroys the result. */
rdl_config *config_from(const char *settings);

/* This test's id, which the parent made, and `me->comm` from it. */
const rdl_unique_id *test_id(void);
rdl_status join_as(rank *me, int size, int index, const char *settings);

/* Sets the variables that a launcher would, with a loopback port that this run has reserved. */
void set_launcher_variables(const rank *me);

/* Another communicator of the same ranks. NULL settings inherit. */
rdl_comm *duplicate(const rank *me, const char *settings);

/* Replaces the communicators of the ranks that this thread drives. */
void reconfigure(rank *me, const char *settings);

/* With a scenario's `logs`, what all ranks have written to standard error so far. The text lasts
 * until this thread's next call. */
const char *logged(void);
void await_logged(const char *part);

/* ---- Ordering and harming ranks, without the library ---------------------------------------- */

double seconds_now(void);
void sleep_seconds(double seconds);

/* Waits until the condition holds, for what the library does in the background. */
#define CHECK_SOON(condition)                                                                      \
    for (double limit = seconds_now() + 20.0 * SLOWDOWN; !(condition); sleep_seconds(0.002))       \
    (seconds_now() < limit ? (void)0 : FAIL("%s stays false", #condition))

/* A barrier of all ranks that have not been killed. */
void meet(rank *me);

/* Runs a function beside the rank's own thread. */
pthread_t start_helper(void *(*run)(void *), void *argument);
void join_helper(pthread_t helper);

/* Counters that all ranks share, and that start each test at 0. */
enum {
    MARK_COUNT = 8
};
void mark(int which);
int marks(int which);
void await_marks(int which, int count);

/* These need ranks that are processes. A kill or an exit() also notes the time of the fault. */
void kill_rank(int index);
_Noreturn void exit_rank(const rank *me);
void stop_rank(int index);
void resume_rank(int index);

/* The latest call of note_fault() by any rank starts the clock for seconds_since_fault(). The
 * test prints the longest delay that a rank has asked for. */
void note_fault(void);
double seconds_since_fault(void);

/* The place CUDA is the GPU, which --hip makes AMD's. */
extern rdl_device_kind gpu_kind;

#endif
