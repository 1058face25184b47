/* Threads, processes and the scheduler's state. Private to this folder. */
#ifndef ROUNDEL_SIMULATION_STATE_H
#define ROUNDEL_SIMULATION_STATE_H

#include <errno.h>

#include "fiber.h"
#include "kernel.h"

enum {
    MOST_THREADS = 512, /* in a whole run */
    MOST_FILES = 512,   /* open in one process */
    MOST_LOCAL_BYTES = 4096,
    SITE_SLOTS = 4096
};

typedef struct thread {
    fiber fiber;
    process *process;
    int id; /* from 1; it is the pthread_t, and what a mutex holds */
    const char *name;
    void *(*run)(void *);
    action *act; /* in place of `run` */
    void *argument;
    const void *channel; /* what it waits for, or NULL */
    const char *waits_in;
    int64_t wake_at;
    int idle_sleeps; /* in a row, that only the clock has ended */
    unsigned last_site;
    int saved_errno;
    bool ended;
    char locals[MOST_LOCAL_BYTES];
} thread;

struct process {
    const image_entry_points *entry;
    int id;
    int host;
    bool ended;
    int64_t stopped_until;
    thread *resident; /* whose variables are in the image */
    char fresh_locals[MOST_LOCAL_BYTES];
    uint64_t entropy[2];
    uint64_t steps_to_trap; /* or 0 */
    bool counts_new_sites;
    bool visited[SITE_SLOTS];
    action *trap;
    void *trap_argument;
    struct file *files[MOST_FILES];
};

extern struct kernel_state {
    weather weather;
    int64_t now;
    thread *running; /* or NULL */
    bool tracing;
} kernel;

static inline process *this_process(void)
{
    return kernel.running->process;
}

static inline int fail_with(int cause)
{
    errno = cause;
    return -1;
}

/* Adds to the run's hash, and to the trace. */
void kernel_event(const char *what, int64_t subject, int64_t outcome);

/* A step that takes as long as a system call. */
#define KERNEL_ENTER() (kernel.now += 500, KERNEL_STEP())

/* Sleeps until kernel_wake(channel) or that time. Returns whether it was woken. */
bool kernel_wait(const void *channel, int64_t until, const char *waits_in);
void kernel_wake(const void *channel);

/* When a sleep ends whose timeout is `span`; FOREVER for NULL. */
int64_t kernel_timeout(const struct timespec *span);

thread *thread_create(process *p, void *argument);
thread *thread_find(int id);
int thread_count(const process *p);
void threads_end(const process *p);

/* The memory is zeroed, and lasts until the run ends. */
void *kernel_allocate(size_t bytes);
void *simulated_malloc(size_t bytes);
void simulated_free(void *memory);

/* A copy of the image, as it was when it was loaded. */
const image_entry_points *image_refresh(int index);

/* Each part forgets the last run. */
void memory_reset(void);
void processes_reset(void);
void tcp_reset(void);
void unix_reset(void);

#endif
