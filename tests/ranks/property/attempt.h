/* One rank's attempt at a trial: its buffers, its call, and the comparison with the oracle. */
#ifndef ROUNDEL_TESTS_ATTEMPT_H
#define ROUNDEL_TESTS_ATTEMPT_H

#include "../harness/memory.h"
#include "trial.h"

#define ARENA_BYTES (2 * LARGE_TRIAL_BYTES + 64 * KIB)

/* A rank's memory of every kind. Attempts take from it until `used` is reset. */
typedef struct arena {
    unsigned char *memory[MEMORY_KIND_COUNT];
    size_t used;
} arena;

/* A buffer between guard bytes, and host copies of all that. */
typedef struct window {
    memory_kind kind;
    unsigned char *address;
    size_t bytes;
    size_t margin; /* the guard bytes in front */
    unsigned char *expected;
    unsigned char *seen;
} window;

typedef struct attempt {
    rank *rank;
    trial trial;
    role role;
    window windows[2]; /* the receive buffer, then the send buffer unless the call is in place */
    int window_count;
    size_t result_start; /* of the receive buffer in the first window */
    const void *send;
    void *recv;
    uint64_t scalar;
    void *scalar_address;
} attempt;

void arena_create(arena *a, rank *me);

/* Each rank draws its own kinds of memory, its byte offsets, and whether it works in place. */
void attempt_prepare(attempt *a, rank *me, const trial *t, arena *from);
void attempt_call(attempt *a);

/* Ends the attempt. Returns NULL if every byte is as the oracle says, and else describes the first
 * that is not, in text that lasts until this thread's next call. */
const char *attempt_compare(attempt *a);

void attempt_set_context(const attempt *a, const char *prefix);

#endif
