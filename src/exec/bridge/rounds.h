/* How a collective is cut into rounds that fit a slot. A round takes the same stretch of every
 * block, and is a call of the same kind. No element meets other operands than in the whole call, so
 * the bits are the same. These are pure functions, on which the stream and the worker agree. */
#ifndef ROUNDEL_EXEC_BRIDGE_ROUNDS_H
#define ROUNDEL_EXEC_BRIDGE_ROUNDS_H

#include "algo/call.h"

typedef struct rounds {
    const call *call;
    int rank;
    int size;
    size_t slot_bytes;
    size_t stretch; /* elements of each block in a round */
    uint64_t count; /* at least 1; in an all-to-all-v, only as many as this rank needs */
} rounds;

/* The most elements of a block that a round can take. It reads none of the call's tables. */
size_t rounds_stretch(const call *c, int size, size_t slot_bytes);

rounds rounds_of(const call *c, int rank, int size, size_t slot_bytes);

/* Bytes that lie together both in the caller's buffer and in the slot. */
typedef struct rounds_copy {
    size_t in_buffer;
    size_t in_slot;
    size_t bytes;
    int next_block;
} rounds_copy;

/* Steps through a round's copies from `send` if `inward`, else to `recv`. `copy` starts as zeros.
 * Returns false after the last. */
bool rounds_next_copy(const rounds *cut, uint64_t round, bool inward, rounds_copy *copy);

/* The host's call on `slot`. `tables` has room for 4 * size entries. */
call rounds_host_call(const rounds *cut, uint64_t round, char *slot, size_t *tables);

#endif
