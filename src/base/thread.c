#include "base/thread.h"

#include <errno.h>
#include <signal.h>

#include "base/error.h"

rdl_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        errno = failure;
        return error_from_errno("cannot start the %s thread", name);
    }
    (void)pthread_setname_np(*thread, name);
    return RDL_OK;
}
