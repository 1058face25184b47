#include "supervisor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_SECONDS 500e-6
#define EXIT_LIMIT_SECONDS (30.0 * SLOWDOWN)

shared_board *board;

/* cmocka catches these, and would carry on with its tests inside a crashed worker. */
static const int crash_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction crash_actions[LENGTH(crash_signals)];

/* The socket stays bound and never listens, so no other job on this machine gets the number. */
static int reserve_loopback_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int reuse = 1;
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    if (holder < 0 || bind(holder, (struct sockaddr *)&address, length) != 0 ||
        setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) != 0 ||
        getsockname(holder, (struct sockaddr *)&address, &length) != 0)
        return -1;
    return ntohs(address.sin_port);
}

bool supervisor_start(void)
{
    for (size_t i = 0; i < LENGTH(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &crash_actions[i]);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return false;
    board->port = reserve_loopback_port();
    board->log = memfd_create("log", 0);
    return board->port > 0 && board->log >= 0 && fcntl(board->log, F_SETFL, O_APPEND) == 0;
}

bool machine_has_gpu(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(rdl_device_count(gpu_kind) == 0);
    /* A probe that crashes is not a reason to skip. */
    return waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) == 0;
}

static bool start_worker(int worker)
{
    sem_init(&board->orders[worker], 1, 0);
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* Some tests stop a rank. In a group shared with other tests, the end of one of their
         * processes could then make the kernel hang up on the whole group, as an orphaned one. */
        setpgid(0, 0);
        for (size_t i = 0; i < LENGTH(crash_signals); i++)
            sigaction(crash_signals[i], &crash_actions[i], NULL);
        worker_main(worker);
    }
    board->workers[worker] = child > 0 ? child : 0;
    return child > 0;
}

static void kill_workers(void)
{
    for (int w = 0; w < MOST_RANKS; w++)
        if (board->workers[w])
            kill(board->workers[w], SIGKILL);
    for (int w = 0; w < MOST_RANKS; w++) {
        if (board->workers[w])
            waitpid(board->workers[w], NULL, 0);
        board->workers[w] = 0;
    }
}

static bool has_ended(int worker, int *status)
{
    if (board->workers[worker] && waitpid(board->workers[worker], status, WNOHANG) > 0)
        board->workers[worker] = 0;
    return !board->workers[worker];
}

static void report_end(int worker, int status)
{
    if (WIFSIGNALED(status))
        printf("process %d was ended by a signal: %s\n", worker, strsignal(WTERMSIG(status)));
    else
        printf("process %d exited with status %d\n", worker, WEXITSTATUS(status));
}

bool supervisor_retire_workers(void)
{
    double deadline = seconds_now() + EXIT_LIMIT_SECONDS;
    bool clean = true;
    board->run.job.scenario = NULL;
    for (int w = 0; w < MOST_RANKS; w++)
        if (board->workers[w])
            sem_post(&board->orders[w]);
    for (int w = 0; w < MOST_RANKS; w++) {
        int status = 0;
        while (!has_ended(w, &status) && seconds_now() < deadline)
            sleep_seconds(POLL_SECONDS);
        if (board->workers[w])
            printf("process %d does not exit\n", w);
        else if (status != 0)
            report_end(w, status);
        clean = clean && !board->workers[w] && status == 0;
    }
    kill_workers();
    return clean;
}

static void report_progress(const job *j)
{
    for (int r = 0; r < j->size; r++)
        if (!board->run.finished[r / ranks_per_worker(j)] && !board->run.doomed[r])
            printf("rank %d is unfinished after %d meetings. %s\n", r, board->run.meetings[r],
                   board->run.contexts[r]);
}

static outcome watch(int workers, double limit_seconds)
{
    for (double deadline = seconds_now() + limit_seconds; seconds_now() < deadline;) {
        int working = 0;
        verdict given = board->run.verdict;
        if (given == VERDICT_FAILED || given == VERDICT_SKIPPED) {
            printf("%s\n", board->run.message);
            return given == VERDICT_FAILED ? OUTCOME_FAILED : OUTCOME_SKIPPED;
        }
        for (int w = 0; w < workers; w++) {
            int status = 0;
            bool ended = has_ended(w, &status);
            if (ended && !board->run.doomed[w]) {
                report_end(w, status);
                report_progress(&board->run.job);
                return OUTCOME_FAILED;
            }
            working += !ended && (!board->run.finished[w] || board->run.doomed[w]);
        }
        if (working == 0 && board->run.verdict == VERDICT_NONE)
            return OUTCOME_PASSED;
        sleep_seconds(POLL_SECONDS);
    }
    printf("no end after %g s\n", limit_seconds);
    report_progress(&board->run.job);
    return OUTCOME_HUNG;
}

static bool hand_out(const job *j, int workers)
{
    memset(&board->run, 0, sizeof board->run);
    board->run.job = *j;
    if (ftruncate(board->log, 0) != 0) {
        perror("cannot clear the log");
        return false;
    }
    if (rdl_unique_id_create(NULL, &board->run.id) != RDL_OK) {
        printf("no unique id: %s\n", rdl_last_error());
        return false;
    }
    for (int w = 0; w < workers; w++) {
        if (!board->workers[w] && !start_worker(w)) {
            perror("fork");
            return false;
        }
    }
    for (int w = 0; w < workers; w++)
        sem_post(&board->orders[w]);
    return true;
}

outcome supervisor_run(const job *j, double limit_seconds)
{
    int workers = (j->size + ranks_per_worker(j) - 1) / ranks_per_worker(j);
    outcome result = hand_out(j, workers) ? watch(workers, limit_seconds) : OUTCOME_FAILED;
    if (result != OUTCOME_PASSED) {
        kill_workers();
        printf("%s", logged());
        return result;
    }
    if (board->run.longest_delay > 0)
        printf("the last rank knew after %.1f ms\n", board->run.longest_delay * 1e3);
    return j->place == CUDA || supervisor_retire_workers() ? OUTCOME_PASSED : OUTCOME_FAILED;
}
