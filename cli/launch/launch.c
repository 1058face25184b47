#include "launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fail.h"
#include "launch/children.h"
#include "launch/environment.h"
#include "launch/supervisor.h"

/* A signal that we were started to ignore, as under nohup, stays ignored. */
static sigset_t signals_to_watch(void)
{
    static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(relayed); i++) {
        struct sigaction action;
        if (sigaction(relayed[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, relayed[i]);
    }
    return watched;
}

/* Returns the supervisor's wait status. */
static int relay_signals(pid_t supervisor, int to_supervisor, const sigset_t *watched,
                         bool *interrupted)
{
    int status = 0;
    while (waitpid(supervisor, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(watched, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        relayed_signal relayed;
        memset(&relayed, 0, sizeof relayed);
        relayed.number = number;
        relayed.reached_ranks = info.si_code == SI_KERNEL && number != SIGHUP;
        *interrupted |= number == SIGINT;
        if (write(to_supervisor, &relayed, sizeof relayed) < 0)
            complain("cannot pass on signal %d: %s", number, strerror(errno));
    }
    return status;
}

static int await_supervisor(pid_t supervisor, int to_supervisor, const sigset_t *watched,
                            children inherited)
{
    bool interrupted = false;
    int status = relay_signals(supervisor, to_supervisor, watched, &interrupted);
    children_end_all(inherited);
    if (WIFSIGNALED(status)) {
        complain("the ranks' supervisor was killed by signal %d", WTERMSIG(status));
        return 128 + WTERMSIG(status);
    }
    /* A shell leaves its loop or script only if the command died of the interrupt itself. */
    if (interrupted && WEXITSTATUS(status) == 128 + SIGINT) {
        sigprocmask(SIG_UNBLOCK, watched, NULL);
        (void)raise(SIGINT);
    }
    return WEXITSTATUS(status);
}

int launch_explain_failure(const char *program, int error)
{
    complain("cannot start %s: %s", program, strerror(error));
    return error == ENOENT ? 127 : 126;
}

int launch(const job *work)
{
    int port_claim = environment_set_job(work);
    sigset_t watched = signals_to_watch();
    sigset_t original;
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, &original);

    /* A shell that execs us leaves us its children, such as the reader in `> >(tee log)`. */
    children inherited = children_list();
    children_adopt_orphans();
    (void)fflush(NULL);
    int relay[2];
    pid_t supervisor = pipe2(relay, O_CLOEXEC) == 0 ? fork() : -1;
    if (supervisor < 0)
        fail("cannot start the job: %s", strerror(errno));
    if (supervisor == 0) {
        close(relay[1]);
        _exit(supervise(work, relay[0], &original));
    }
    /* The reading end stays open here too, so that a late relay cannot raise SIGPIPE. */
    int status = await_supervisor(supervisor, relay[1], &watched, inherited);
    close(relay[0]);
    close(relay[1]);
    if (port_claim >= 0)
        close(port_claim);
    free(inherited.ids);
    return status;
}
