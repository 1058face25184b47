#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "board.h"
#include "proc.h"

#define POLL_SECONDS 200e-6

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_seconds(double seconds)
{
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void meet(rank *me)
{
    if (me->layout == ONE_THREAD)
        return;
    board->run.meetings[me->index] = ++me->meetings;
    for (int r = 0; r < me->size; r++)
        while (board->run.meetings[r] < me->meetings && !board->run.doomed[r])
            sleep_seconds(POLL_SECONDS);
}

pthread_t start_helper(void *(*run)(void *), void *argument)
{
    pthread_t helper;
    CHECK_EQUAL(pthread_create(&helper, NULL, run, argument), 0);
    return helper;
}

void join_helper(pthread_t helper)
{
    CHECK_EQUAL(pthread_join(helper, NULL), 0);
}

void mark(int which)
{
    board->run.marks[which]++;
}

int marks(int which)
{
    return board->run.marks[which];
}

void await_marks(int which, int count)
{
    while (marks(which) < count)
        sleep_seconds(POLL_SECONDS);
}

static void signal_rank(int index, int signal_number)
{
    CHECK(board->run.job.layout == PROCESSES && board->workers[index] > 0);
    CHECK_EQUAL(kill(board->workers[index], signal_number), 0);
}

void kill_rank(int index)
{
    note_fault();
    board->run.doomed[index] = true;
    signal_rank(index, SIGKILL);
}

void exit_rank(const rank *me)
{
    note_fault();
    board->run.doomed[me->index] = true;
    exit(EXIT_SUCCESS);
}

void stop_rank(int index)
{
    signal_rank(index, SIGSTOP);
    while (!process_is_stopped(board->workers[index]))
        sleep_seconds(POLL_SECONDS);
}

void resume_rank(int index)
{
    signal_rank(index, SIGCONT);
}

static void raise_to(_Atomic double *most, double value)
{
    double seen = *most;
    while (seen < value && !atomic_compare_exchange_weak(most, &seen, value))
        continue;
}

void note_fault(void)
{
    raise_to(&board->run.fault_time, seconds_now());
}

double seconds_since_fault(void)
{
    double fault_time = board->run.fault_time;
    CHECK(fault_time > 0);
    double delay = seconds_now() - fault_time;
    raise_to(&board->run.longest_delay, delay);
    return delay;
}
