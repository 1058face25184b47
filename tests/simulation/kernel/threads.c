/* Threads, locks, futexes and the clock, as the library calls them. */
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "state.h"

#define LONGEST_YIELD (400 * MICROSECOND)

/* Lives in the bytes of a pthread_mutex_t or pthread_rwlock_t, whose initialisers are all zeros. */
typedef struct lock {
    int owner;
    bool robust;
    bool contended;
} lock;

int simulated_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                             void *argument)
{
    (void)attributes;
    thread *t = thread_create(this_process(), argument);
    t->run = run;
    *id = (pthread_t)t->id;
    KERNEL_ENTER();
    return 0;
}

pthread_t simulated_pthread_self(void)
{
    return (pthread_t)kernel.running->id;
}

int simulated_pthread_setname_np(pthread_t id, const char *name)
{
    thread_find((int)id)->name = name;
    return 0;
}

int simulated_pthread_join(pthread_t id, void **result)
{
    const thread *t = thread_find((int)id);
    KERNEL_STEP();
    while (!t->ended)
        (void)kernel_wait(t, FOREVER, "pthread_join()");
    if (result)
        kernel_fail("a thread's result is not simulated");
    return 0;
}

/* There are no signals and no forks. */
int simulated_pthread_sigmask(void)
{
    return 0;
}

int simulated_pthread_atfork(void)
{
    return 0;
}

int simulated_pthread_mutex_init(lock *l, const pthread_mutexattr_t *attributes)
{
    int robustness = PTHREAD_MUTEX_STALLED;
    if (attributes)
        (void)pthread_mutexattr_getrobust(attributes, &robustness);
    *l = (lock){.robust = robustness == PTHREAD_MUTEX_ROBUST};
    return 0;
}

int simulated_pthread_mutex_destroy(const lock *l)
{
    if (l->owner)
        kernel_fail("a locked mutex is destroyed");
    return 0;
}

int simulated_pthread_mutex_trylock(lock *l)
{
    KERNEL_STEP();
    bool orphaned = l->owner && l->robust && thread_find(l->owner)->ended;
    if (l->owner && !orphaned)
        return EBUSY;
    l->owner = kernel.running->id;
    return orphaned ? EOWNERDEAD : 0;
}

int simulated_pthread_mutex_lock(lock *l)
{
    int taken = 0;
    while ((taken = simulated_pthread_mutex_trylock(l)) == EBUSY) {
        l->contended = true;
        (void)kernel_wait(thread_find(l->owner), FOREVER, "pthread_mutex_lock()");
    }
    return taken;
}

int simulated_pthread_mutex_unlock(lock *l)
{
    KERNEL_STEP();
    if (l->owner != kernel.running->id)
        kernel_fail("a thread unlocks a mutex that it does not hold");
    if (l->contended)
        kernel_wake(kernel.running);
    *l = (lock){.robust = l->robust};
    return 0;
}

int simulated_pthread_mutex_consistent(void)
{
    return 0;
}

/* Readers take turns too. */
#define SAME_AS(name) __attribute__((alias("simulated_pthread_mutex_" #name)))
int simulated_pthread_rwlock_init(lock *l, const pthread_mutexattr_t *attributes) SAME_AS(init);
int simulated_pthread_rwlock_rdlock(lock *l) SAME_AS(lock);
int simulated_pthread_rwlock_wrlock(lock *l) SAME_AS(lock);
int simulated_pthread_rwlock_unlock(lock *l) SAME_AS(unlock);

/* Shared memory has one address in all processes, so that names a futex. */
long simulated_syscall(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    const uint32_t *word = va_arg(arguments, const uint32_t *);
    int operation = va_arg(arguments, int);
    uint32_t expected = va_arg(arguments, uint32_t);
    const struct timespec *span = va_arg(arguments, const struct timespec *);
    va_end(arguments);
    if (number != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAKE))
        kernel_fail("system call %ld is not simulated", number);
    KERNEL_ENTER();
    if (operation == FUTEX_WAKE) {
        kernel_wake(word);
        return 0;
    }
    if (*word != expected)
        return fail_with(EAGAIN);
    return kernel_wait(word, kernel_timeout(span), "a futex") ? 0 : fail_with(ETIMEDOUT);
}

int simulated_sched_yield(void)
{
    (void)kernel_wait(NULL, kernel.now + (int64_t)kernel_random(LONGEST_YIELD), "sched_yield()");
    return 0;
}

int simulated_nanosleep(const struct timespec *span, struct timespec *left)
{
    (void)left;
    (void)kernel_wait(NULL, kernel_timeout(span), "nanosleep()");
    return 0;
}

/* The hosts have booted at different times. */
int simulated_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    KERNEL_STEP();
    int64_t time = kernel.now + this_process()->host * INT64_C(77777777777);
    *now = (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
    return 0;
}
