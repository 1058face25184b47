#include "crew.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct board {
    atomic_int arrivals;
    body *run;
};

unsigned crew_patience = 60;

void hide_gpus(void)
{
    CHECK(setenv("CUDA_VISIBLE_DEVICES", "", 1) == 0);
}

double seconds(void)
{
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void pause_ms(int milliseconds)
{
    (void)usleep((useconds_t)milliseconds * 1000);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, text);
    _exit(EXIT_FAILURE);
}

void expect_at(const char *file, int line, ncclResult_t got, ncclResult_t wanted, const char *words)
{
    if (got == wanted && !*words)
        return;
    const char *said = ncclGetLastError(NULL);
    if (got != wanted || !strstr(said, words))
        fail_at(file, line, "wanted %d \"%s\", got %d \"%s\"", wanted, words, got, said);
}

void join(member *me)
{
    OK(ncclCommInitRank(&me->comm, me->size, me->id, me->rank));
}

void meet(member *me)
{
    int all = (atomic_fetch_add(&me->board->arrivals, 1) / me->size + 1) * me->size;
    while (atomic_load(&me->board->arrivals) < all)
        pause_ms(1);
}

ncclResult_t await_state(ncclComm_t comm, bool failure)
{
    for (ncclResult_t state = ncclSuccess;; pause_ms(1)) {
        OK(ncclCommGetAsyncError(comm, &state));
        if (state != ncclInProgress && !(failure && state == ncclSuccess))
            return state;
    }
}

static void *play(void *argument)
{
    member *me = argument;
    me->board->run(me);
    OK(ncclCommDestroy(me->comm));
    return NULL;
}

static _Noreturn void be_process(member first, int ranks)
{
    static const int caught_by_cmocka[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < sizeof caught_by_cmocka / sizeof(int); i++)
        (void)signal(caught_by_cmocka[i], SIG_DFL);
    (void)alarm(crew_patience);
    member members[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    for (int i = 1; i < ranks; i++) {
        members[i] = first;
        members[i].rank += i;
        CHECK(pthread_create(&threads[i], NULL, play, &members[i]) == 0);
    }
    (void)play(&first);
    for (int i = 1; i < ranks; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    exit(EXIT_SUCCESS);
}

/* After one failure the other ranks might wait for ever, so they are ended. */
static bool reap(pid_t *children, int count)
{
    bool good = true;
    for (int left = count; left > 0; left--) {
        int status = 0;
        pid_t ended = wait(&status);
        bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        if (WIFSIGNALED(status) && !killed)
            (void)fprintf(stderr, "a rank ended: %s\n", strsignal(WTERMSIG(status)));
        good &= status == 0 || killed;
        for (int i = 0; i < count; i++) {
            children[i] = children[i] == ended ? 0 : children[i];
            if (!good && children[i] > 0)
                (void)kill(children[i], SIGKILL);
        }
    }
    return good;
}

/* Under bench/hosts.sh, PLACEMENT has a digit for the host of each process. */
static void enter_host(int process)
{
    const char *placement = getenv("PLACEMENT");
    char path[32];
    if (!placement)
        return;
    (void)snprintf(path, sizeof path, "/run/netns/host%c",
                   placement[(size_t)process % strlen(placement)]);
    int host = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(host >= 0 && setns(host, CLONE_NEWNET) == 0 && close(host) == 0);
}

static bool run_crew(int size, int ranks_a_process, body *run)
{
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    board->run = run;
    member me = {.size = size, .board = board};
    OK(ncclGetUniqueId(&me.id));
    pid_t children[MOST_RANKS];
    int count = 0;
    (void)fflush(NULL);
    for (; me.rank < size; me.rank += ranks_a_process, count++) {
        children[count] = fork();
        CHECK(children[count] >= 0);
        if (children[count] == 0) {
            enter_host(count);
            be_process(me, ranks_a_process);
        }
    }
    bool good = reap(children, count);
    (void)munmap(board, sizeof *board);
    return good;
}

bool in_processes(int size, body *run)
{
    return run_crew(size, 1, run);
}

bool in_threads(int size, body *run)
{
    return run_crew(size, size, run);
}
