/* The bounds that docs/scaling.md promises of the library's choices across hosts. Each check
 * returns what the verdict breaks, or NULL. */
#ifndef ROUNDEL_TESTS_BOUNDS_H
#define ROUNDEL_TESTS_BOUNDS_H

#include "verifier.h"

int bounds_levels(int size);

/* Whether two ranks may need a connection: for any call, and for a reduce's result too. */
bool bounds_are_neighbours(int size, int a, int b);
bool bounds_may_deliver(int size, int a, int b);

/* The least size, in bytes, at which a broadcast or an all-gather-v is long. */
size_t bounds_long_call(const algorithm_context *job, rdl_collective kind);

/* Any call but an all-to-all. */
const char *bounds_check_routes(const verdict *v);

/* The vector fits in a slot. */
const char *bounds_check_small(const problem *p, const verdict *v);

/* It does not. */
const char *bounds_check_large(const problem *p, const verdict *v);

/* It also divides evenly. A broadcast or an all-gather-v is long, and for any other call the ranks
 * are a power of two. */
const char *bounds_check_optimal(const problem *p, const verdict *v);

#endif
