#include "launch/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fail.h"
#include "launch/children.h"
#include "launch/environment.h"
#include "launch/placement.h"
#include "launch/replacement.h"

#define NEVER INT64_MAX
#define TERM_TO_KILL SECOND

typedef struct supervisor {
    const job *work;
    const sigset_t *rank_mask;
    cpu_set_t *shares;
    pid_t *ranks; /* 0 once reaped */
    int running;
    replacements replacements;
    pid_t group; /* the ranks' process group, once the supervisor has left it */
    bool one_succeeded;
    int first_failed; /* a rank, or -1 */
    int first_failure;
    int stop_signal; /* the first that the user sent, or 0 */
    int64_t deadline;
    int deadline_signal;
} supervisor;

static void set_up_rank(const supervisor *s, int rank, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    environment_set_rank(s->work, rank);
    replacements_set_environment(&s->replacements, rank);
    if (s->group) {
        setpgid(0, s->group);
        (void)signal(SIGTTOU, SIG_DFL);
        (void)signal(SIGPIPE, SIG_DFL);
    }
    placement_bind(s->shares, rank);
    /* Several readers would each get a random part of the input. */
    int nothing = job_rank(s->work, rank) > 0 || s->group ? open("/dev/null", O_RDONLY) : -1;
    if (nothing > STDIN_FILENO) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
    sigprocmask(SIG_SETMASK, s->rank_mask, NULL);
}

static _Noreturn void become_rank(const job *work, int rank, int error_pipe)
{
    if (!work->command) {
        close(error_pipe);
        work->entry(rank, work->context);
        exit(0);
    }
    execvp(work->command[0], work->command);
    int error = errno;
    _exit(write(error_pipe, &error, sizeof error) < 0 ? 1 : 127);
}

/* Returns 0, or why the rank could not start. A successful exec closes the pipe unwritten. */
static int start_rank(supervisor *s, int rank)
{
    int errors[2];
    if (pipe2(errors, O_CLOEXEC) != 0)
        return errno;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        close(errors[0]);
        set_up_rank(s, rank, parent);
        become_rank(s->work, rank, errors[1]);
    }
    int error = child < 0 ? errno : 0;
    close(errors[1]);
    if (child > 0 && read(errors[0], &error, sizeof error) <= 0) {
        s->ranks[rank] = child;
        s->running++;
    }
    close(errors[0]);
    return error;
}

/* Returns 0, or the status that a shell gives to a command that it cannot run. */
static int start_ranks(supervisor *s)
{
    for (int rank = 0; rank < s->work->ranks; rank++) {
        int error = start_rank(s, rank);
        if (error)
            return launch_explain_failure(s->work->command ? s->work->command[0] : "a rank", error);
    }
    return 0;
}

static void signal_ranks(const supervisor *s, int number)
{
    for (int rank = 0; rank < s->work->ranks; rank++)
        if (s->ranks[rank])
            kill(s->ranks[rank], number);
}

static void start_grace(supervisor *s)
{
    if (s->deadline_signal)
        return;
    s->deadline_signal = SIGTERM;
    if (__builtin_add_overflow(now(), s->work->grace, &s->deadline))
        s->deadline = NEVER;
}

static void pass_deadline(supervisor *s)
{
    if (s->deadline_signal == SIGTERM && s->work->command)
        complain("ending the %d of %d ranks that still run", s->running, s->work->ranks);
    signal_ranks(s, s->deadline_signal);
    s->deadline = s->deadline_signal == SIGTERM ? now() + TERM_TO_KILL : NEVER;
    s->deadline_signal = SIGKILL;
}

static void describe_failure(int status, char *text, size_t capacity)
{
    if (WIFEXITED(status))
        (void)snprintf(text, capacity, "it exited with status %d", WEXITSTATUS(status));
    else
        (void)snprintf(text, capacity, "it was killed by signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
}

/* Whether the job has a rank, here or perhaps on another host, that could admit a newcomer. */
static bool job_is_alive(supervisor *s)
{
    bool alive = s->work->hosts.others > 0 && !s->one_succeeded;
    for (int rank = 0; rank < s->work->ranks && !alive; rank++)
        alive = s->ranks[rank] && !replacements_is_outside(&s->replacements, rank);
    return alive;
}

static int64_t next_replacement(const supervisor *s)
{
    return s->stop_signal || s->one_succeeded ? NEVER : replacements_next(&s->replacements);
}

static void start_replacements(supervisor *s)
{
    while (next_replacement(s) <= now()) {
        int rank = replacements_take_due(&s->replacements);
        complain("starting a replacement for rank %d", job_rank(s->work, rank));
        int error = start_rank(s, rank);
        if (error)
            (void)launch_explain_failure(s->work->command[0], error);
    }
}

/* The terminal's signals reach the ranks before the supervisor hears of them. */
static void report_failure(supervisor *s, int rank, int status)
{
    char cause[96];
    describe_failure(status, cause, sizeof cause);
    if (job_is_alive(s) && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT))
        complain("rank %d failed: %s; the others go on", job_rank(s->work, rank), cause);
}

/* With `keep_going`, the first success shows that the job has got over the failures before it. */
static void note_end(supervisor *s, int rank, int status)
{
    s->ranks[rank] = 0;
    s->running--;
    replacements_order(&s->replacements, rank, status != 0);
    if (status == 0 && s->work->keep_going && !s->one_succeeded && !s->stop_signal)
        s->first_failed = -1;
    s->one_succeeded |= status == 0;
    if (status != 0 && s->first_failed < 0) {
        s->first_failed = job_rank(s->work, rank);
        s->first_failure = status;
    }
    if (status != 0 && s->work->keep_going && !s->stop_signal)
        report_failure(s, rank, status);
    else if (status != 0)
        start_grace(s);
}

static bool reap(supervisor *s, pid_t which)
{
    int status = 0;
    pid_t ended = waitpid(which, &status, WNOHANG);
    for (int rank = 0; ended > 0 && rank < s->work->ranks; rank++)
        if (s->ranks[rank] == ended)
            note_end(s, rank, status);
    return ended > 0;
}

/* waitpid() yields children by age, but a pending SIGCHLD remembers which one ended first. */
static void reap_in_order(supervisor *s, int child_signals)
{
    struct signalfd_siginfo first;
    if (read(child_signals, &first, sizeof first) == sizeof first && first.ssi_pid > 0)
        reap(s, (pid_t)first.ssi_pid);
    while (reap(s, -1))
        continue;
}

/* Returns false if the launcher is dead. */
static bool hear_launcher(supervisor *s, int launcher_pipe)
{
    relayed_signal relayed;
    if (read(launcher_pipe, &relayed, sizeof relayed) != sizeof relayed)
        return false;
    if (!relayed.reached_ranks)
        signal_ranks(s, relayed.number);
    if (signal_asks_to_stop(relayed.number) && !s->stop_signal) {
        s->stop_signal = relayed.number;
        start_grace(s);
    }
    return true;
}

static int milliseconds_until(int64_t deadline)
{
    int64_t left = (deadline - now()) / MILLISECOND + 1;
    return left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
}

static void watch_ranks(supervisor *s, int launcher_pipe)
{
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    int child_signals = signalfd(-1, &ended, SFD_CLOEXEC);
    if (child_signals < 0)
        fail("cannot watch the ranks: %s", strerror(errno));
    struct pollfd events[] = {{launcher_pipe, POLLIN, 0}, {child_signals, POLLIN, 0}};
    while (job_is_alive(s) && (s->running > 0 || next_replacement(s) < NEVER)) {
        int64_t next = next_replacement(s) < s->deadline ? next_replacement(s) : s->deadline;
        if (poll(events, COUNT_OF(events), milliseconds_until(next)) < 0)
            continue;
        if (events[0].revents && !hear_launcher(s, launcher_pipe))
            break;
        if (events[1].revents)
            reap_in_order(s, child_signals);
        if (s->running > 0 && now() >= s->deadline)
            pass_deadline(s);
        if (job_is_alive(s))
            start_replacements(s);
    }
    close(child_signals);
}

static int report_outcome(const supervisor *s)
{
    if (s->first_failed < 0)
        return 0;
    char cause[96];
    bool exited = WIFEXITED(s->first_failure);
    int number = exited ? 0 : WTERMSIG(s->first_failure);
    describe_failure(s->first_failure, cause, sizeof cause);
    if (!exited && s->stop_signal)
        complain("stopped by signal %d (%s)", s->stop_signal, strsignal(s->stop_signal));
    else if (number != SIGPIPE || s->work->command)
        complain("rank %d failed first: %s", s->first_failed, cause);
    if (exited)
        return WEXITSTATUS(s->first_failure);
    return 128 + (s->stop_signal ? s->stop_signal : number);
}

/* Out of the job's process group, the supervisor outlives a SIGKILL sent to all of it. Neither
 * writing from the background nor writing to a closed pipe may then stop it. */
static void step_aside(void)
{
    (void)signal(SIGTTOU, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    setpgid(0, 0);
}

int supervise(const job *work, int launcher_pipe, const sigset_t *rank_mask)
{
    supervisor s = {.work = work, .rank_mask = rank_mask, .first_failed = -1, .deadline = NEVER};
    s.ranks = allocate((size_t)work->ranks, sizeof *s.ranks);
    s.replacements = replacements_open(work);
    s.shares = work->bind ? placement_plan(work->ranks) : NULL;
    children_adopt_orphans();
    int start_status = start_ranks(&s);
    s.group = getpgrp();
    step_aside();
    if (start_status == 0)
        watch_ranks(&s, launcher_pipe);
    children_end_all((children){0});
    free(s.shares);
    replacements_close(&s.replacements);
    free(s.ranks);
    return start_status ? start_status : report_outcome(&s);
}
