#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/wait.h"
#include "wrap.h"

enum {
    HURRY = 20000,
    LONGEST_POLL_MS = 3
};

fault_plan *plan;
_Thread_local bool is_victim;

static int count_call(uintptr_t address, const char *function, need what)
{
    for (place *p = plan->places; p < plan->places + MOST_PLACES; p++) {
        uintptr_t held = 0;
        if (atomic_compare_exchange_strong(&p->address, &held, address) || held == address) {
            p->function = function;
            p->need = what;
            return ++p->calls;
        }
    }
    abort();
}

bool fails(const void *address, const char *function, need what)
{
    if (!is_victim || !plan->is_open)
        return false;
    int occurrence = count_call((uintptr_t)address, function, what);
    if ((uintptr_t)address == plan->address && occurrence == plan->occurrence)
        plan->exhausted = 1 + (int)what;
    else if (!plan->lasts || plan->exhausted != 1 + (int)what)
        return false;
    errno = what == NEEDS_A_DESCRIPTOR ? EMFILE : ENOMEM;
    return true;
}

/* ---- Time ----------------------------------------------------------------------------------- */

STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    int64_t since = plan ? plan->hurried_since : 0;
    int result = REAL(clock_gettime)(clock, time);
    int64_t now = time->tv_sec * SECOND + time->tv_nsec;
    if (since && clock == CLOCK_MONOTONIC)
        *time = clock_timespec(now + (now - since) * HURRY);
    return result;
}

void faults_hurry(void)
{
    plan->hurried_since = clock_now();
}

/* A wait with a limit is cut short, so that it sees the clock race. */
STAND_IN(int, poll, struct pollfd *watched, nfds_t count, int milliseconds)
{
    if (FAILS(poll, REPEATS_WHILE_WAITING))
        return -1;
    return REAL(poll)(watched, count,
                      milliseconds < LONGEST_POLL_MS ? milliseconds : LONGEST_POLL_MS);
}

/* ---- The rest ------------------------------------------------------------------------------- */

/* Like close() and munmap(), a removal needs nothing, and cannot fail. */
STAND_IN(int, epoll_ctl, int set, int change, int fd, struct epoll_event *event)
{
    if (change != EPOLL_CTL_DEL && FAILS(epoll_ctl, NEEDS_NEITHER))
        return -1;
    return REAL(epoll_ctl)(set, change, fd, event);
}

#define LIST(...) __VA_ARGS__

#define MAY_FAIL(result, name, need, failure, parameters, arguments)                               \
    STAND_IN(result, name, LIST parameters)                                                        \
    {                                                                                              \
        return FAILS(name, need) ? failure : REAL(name) arguments;                                 \
    }

/* clang-format off */
MAY_FAIL(int, socket, NEEDS_A_DESCRIPTOR, -1, (int a, int b, int c), (a, b, c))
MAY_FAIL(int, accept4, NEEDS_A_DESCRIPTOR, -1, (int a, void *b, void *c, int d), (a, b, c, d))
MAY_FAIL(int, memfd_create, NEEDS_A_DESCRIPTOR, -1, (const char *a, unsigned b), (a, b))
MAY_FAIL(int, eventfd, NEEDS_A_DESCRIPTOR, -1, (unsigned a, int b), (a, b))
MAY_FAIL(int, epoll_create1, NEEDS_A_DESCRIPTOR, -1, (int a), (a))
MAY_FAIL(int, getifaddrs, NEEDS_A_DESCRIPTOR, -1, (struct ifaddrs **a), (a))
MAY_FAIL(FILE *, fopen, NEEDS_A_DESCRIPTOR, NULL, (const char *a, const char *b), (a, b))
/* The library creates no file with open(), and always gives fcntl() a number. */
MAY_FAIL(int, open, NEEDS_A_DESCRIPTOR, -1, (const char *a, int b), (a, b))
MAY_FAIL(int, fcntl, NEEDS_A_DESCRIPTOR, -1, (int a, int b, int c), (a, b, c))

MAY_FAIL(int, bind, NEEDS_NEITHER, -1, (int a, const void *b, socklen_t c), (a, b, c))
MAY_FAIL(int, listen, NEEDS_NEITHER, -1, (int a, int b), (a, b))
MAY_FAIL(int, connect, NEEDS_NEITHER, -1, (int a, const void *b, socklen_t c), (a, b, c))
MAY_FAIL(int, getsockname, NEEDS_NEITHER, -1, (int a, void *b, socklen_t *c), (a, b, c))
MAY_FAIL(int, getpeername, NEEDS_NEITHER, -1, (int a, void *b, socklen_t *c), (a, b, c))
MAY_FAIL(int, getsockopt, NEEDS_NEITHER, -1, (int a, int b, int c, void *d, socklen_t *e),
         (a, b, c, d, e))
MAY_FAIL(int, setsockopt, REPEATS_WHILE_WAITING, -1, (int a, int b, int c, void *d, socklen_t e),
         (a, b, c, d, e))
MAY_FAIL(ssize_t, send, NEEDS_NEITHER, -1, (int a, const void *b, size_t c, int d), (a, b, c, d))
MAY_FAIL(ssize_t, sendmsg, NEEDS_NEITHER, -1, (int a, const struct msghdr *b, int c), (a, b, c))
MAY_FAIL(ssize_t, recv, NEEDS_NEITHER, -1, (int a, void *b, size_t c, int d), (a, b, c, d))
MAY_FAIL(ssize_t, recvmsg, NEEDS_NEITHER, -1, (int a, struct msghdr *b, int c), (a, b, c))
MAY_FAIL(ssize_t, read, NEEDS_NEITHER, -1, (int a, void *b, size_t c), (a, b, c))
MAY_FAIL(int, epoll_wait, REPEATS_WHILE_WAITING, -1, (int a, struct epoll_event *b, int c, int d),
         (a, b, c, d))
MAY_FAIL(int, ppoll, REPEATS_WHILE_WAITING, -1, (void *a, nfds_t b, const void *c, const void *d),
         (a, b, c, d))
MAY_FAIL(int, ftruncate, NEEDS_NEITHER, -1, (int a, off_t b), (a, b))
MAY_FAIL(int, fallocate, NEEDS_NEITHER, -1, (int a, int b, off_t c, off_t d), (a, b, c, d))
MAY_FAIL(int, madvise, NEEDS_NEITHER, -1, (void *a, size_t b, int c), (a, b, c))
MAY_FAIL(int, fstat, NEEDS_NEITHER, -1, (int a, struct stat *b), (a, b))
MAY_FAIL(int, stat, NEEDS_NEITHER, -1, (const char *a, struct stat *b), (a, b))
MAY_FAIL(int, getentropy, NEEDS_NEITHER, -1, (void *a, size_t b), (a, b))
MAY_FAIL(int, gethostname, NEEDS_NEITHER, -1, (char *a, size_t b), (a, b))
MAY_FAIL(int, sched_getaffinity, NEEDS_NEITHER, -1, (pid_t a, size_t b, cpu_set_t *c), (a, b, c))
MAY_FAIL(int, sysinfo, NEEDS_NEITHER, -1, (struct sysinfo *a), (a))
MAY_FAIL(int, uname, NEEDS_NEITHER, -1, (struct utsname *a), (a))

#ifdef HAVE_OPENSSL
MAY_FAIL(void *, HMAC, NEEDS_MEMORY, NULL,
         (const void *a, const void *b, int c, const void *d, size_t e, void *f, void *g),
         (a, b, c, d, e, f, g))
MAY_FAIL(void *, SSL_CTX_new, NEEDS_MEMORY, NULL, (const void *a), (a))
MAY_FAIL(void *, SSL_new, NEEDS_MEMORY, NULL, (void *a), (a))
MAY_FAIL(void *, BIO_meth_new, NEEDS_MEMORY, NULL, (int a, const char *b), (a, b))
MAY_FAIL(void *, BIO_new, NEEDS_MEMORY, NULL, (const void *a), (a))
#endif
/* clang-format on */
