/* The memory that the parent shares with its workers, the processes that hold the ranks. */
#ifndef ROUNDEL_TESTS_BOARD_H
#define ROUNDEL_TESTS_BOARD_H

#include <semaphore.h>
#include <stdatomic.h>

#include "harness.h"

typedef struct job {
    const scenario *scenario; /* NULL tells a worker to exit */
    place place;
    layout layout;
    int size;
} job;

typedef enum verdict {
    VERDICT_NONE,
    VERDICT_WRITING, /* a rank is filling in the message */
    VERDICT_FAILED,
    VERDICT_SKIPPED
} verdict;

/* Cleared before each run. */
typedef struct run_state {
    job job;
    rdl_unique_id id;
    atomic_bool finished[MOST_RANKS]; /* by worker */
    atomic_bool doomed[MOST_RANKS];   /* by rank: its process ends as part of the test */
    atomic_int meetings[MOST_RANKS];
    atomic_int marks[MARK_COUNT];
    _Atomic double fault_time;
    _Atomic double longest_delay;
    _Atomic verdict verdict;
    char message[2048];
    char contexts[MOST_RANKS][512];
} run_state;

typedef struct shared_board {
    sem_t orders[MOST_RANKS];
    pid_t workers[MOST_RANKS];
    int port;
    int log; /* a file that every worker has inherited */
    run_state run;
} shared_board;

extern shared_board *board;

int ranks_per_worker(const job *j);

/* Runs one job after another, until it is told to exit. */
_Noreturn void worker_main(int worker);

/* Sends standard error to the board's file, and returns the descriptor that restores it. */
int log_capture(void);
void log_restore(int usual);

/* Tells the checks which rank the calling thread is. */
void become_rank(int index);

#endif
