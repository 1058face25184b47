/* Nanoseconds on a clock that all the processes of one host share. */
#ifndef ROUNDEL_CLI_CLOCK_H
#define ROUNDEL_CLI_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

#endif
