/* A simulated operating system and network, all in one real thread.
 *
 * A process is a copy of the image (image/link.sh): the library, with each call to the system sent
 * to a function simulated_NAME() of this folder. Threads are fibers. Time is virtual, and every
 * choice comes from the seed, so a seed gives one run. This header is for those who stage a run. */
#ifndef ROUNDEL_SIMULATION_KERNEL_H
#define ROUNDEL_SIMULATION_KERNEL_H

#include <stddef.h>

#include "base/wait.h"
#include "step.h"

enum {
    MOST_HOSTS = 8,
    MOST_PROCESSES = 10
};

/* What stays the same through a run. None of it is a fault. */
typedef struct weather {
    uint32_t longest_turn; /* the steps that a thread may take before it is preempted */
    int64_t longest_stall; /* how long it then waits */
    uint32_t sticky_sites; /* at one in so many, a power of two, threads may stall for far longer */
    int64_t longest_flight;
    size_t socket_bytes; /* of a send buffer, and of a receive buffer */
    bool short_transfers;
    bool crowded; /* the hosts are containers on one core */
} weather;

typedef struct process process;
typedef void action(void *argument);

/* What an image exports, as `image_entry`. */
typedef struct image_entry_points {
    action *play;  /* takes a player */
    action *abort; /* likewise */
    char *locals;  /* the thread-local variables */
    char *locals_end;
} image_entry_points;

typedef struct run_report {
    uint64_t hash; /* of every event and its time */
    uint64_t steps;
    int64_t duration;
    const char *failure; /* or NULL; it lasts until the next run */
} run_report;

/* Returns why the image cannot be loaded, or NULL. */
const char *kernel_load(const char *image_path);

/* Calls `begin`, goes on while a thread lives, and then calls `end`. */
run_report kernel_run(uint64_t seed, const weather *w, bool tracing, action *begin, action *end);

/* Ends the run as a failure. */
_Noreturn void kernel_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A line of the trace. */
void kernel_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

int64_t kernel_now(void);
uint64_t kernel_random(uint64_t limit);

/* Up to `most`, with every order of magnitude as likely as another. */
int64_t kernel_random_span(int64_t most);

void kernel_sleep(int64_t duration);

/* Sticky sites wear off, until this. */
void kernel_renew_stalls(void);

/* These actions run outside any thread. */
void kernel_after(int64_t delay, action *act, void *argument);

/* With `new_sites`, only the first step at each site counts, so that rare ones get their share. */
void kernel_after_steps(process *p, uint64_t steps, bool new_sites, action *act, void *argument);

process *process_create(int host);
const image_entry_points *process_entry(const process *p);
int process_id(const process *p);
bool process_has_ended(const process *p);

/* Starts a thread that nobody joins. */
void process_run(process *p, action *act, void *argument);

/* Says what the process holds that the library should have given back, or returns NULL. */
const char *process_leak(const process *p);
void process_stop(process *p, int64_t duration);
void process_kill(process *p);
_Noreturn void process_exit(void);

/* Nothing passes between the hosts in the mask and the others, and neither side is told. */
void network_cut(unsigned hosts);
void network_heal(void);

/* Resets a connection between two hosts, at both ends. Returns false if there is none. */
bool network_reset_one(void);

#endif
