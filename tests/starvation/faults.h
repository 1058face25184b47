/* Stands between the library and the system, and makes one of the victim's calls fail. A place is
 * where in the library a call is made; it is the same in every process, as they are all forked. */
#ifndef ROUNDEL_TESTS_FAULTS_H
#define ROUNDEL_TESTS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MOST_PLACES = 256
};

typedef enum need {
    NEEDS_MEMORY,
    NEEDS_A_DESCRIPTOR,
    NEEDS_NEITHER,
    REPEATS_WHILE_WAITING
} need;

typedef struct place {
    _Atomic uintptr_t address; /* 0 ends a list */
    _Atomic(const char *) function;
    _Atomic(need) need;
    _Atomic int calls;
} place;

/* In memory that all processes of a trial share. */
typedef struct fault_plan {
    uintptr_t address;     /* 0 if nothing is to fail */
    int occurrence;        /* from 1 */
    bool lasts;            /* every later call with the same need fails too */
    _Atomic bool is_open;  /* until then, no call counts */
    _Atomic int exhausted; /* 1 + that need, once the call has failed */
    _Atomic int64_t hurried_since;
    place places[MOST_PLACES]; /* all that the victim has called from */
} fault_plan;

extern fault_plan *plan;

/* Whether the calling thread is the victim's. The library's threads inherit it. */
extern _Thread_local bool is_victim;

/* For a stand-in: whether to fail this call. If so, errno is set. */
#define FAILS(function, need) fails(__builtin_return_address(0), #function, need)
bool fails(const void *address, const char *function, need what);

/* Makes the clock race, for ranks that have nothing left to wait for but their timeout. */
void faults_hurry(void);

#endif
