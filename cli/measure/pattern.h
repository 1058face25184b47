/* Inputs whose results are known exactly. Each rank's input repeats its own short table, so that
 * writing and checking run at the speed of memcpy() and leave the caches to the buffers.
 *
 * Reductions get small whole numbers, which every type holds exactly in any order of operations.
 * So one expected result serves any library. */
#ifndef ROUNDEL_CLI_PATTERN_H
#define ROUNDEL_CLI_PATTERN_H

#include "measure/operation.h"

/* In elements. Being prime, it shows up data that is misplaced by any power of two. */
enum {
    PATTERN_PERIOD = 1021
};

typedef struct pattern {
    size_t element_bytes;
    unsigned char *tables; /* the reduced one, then one a rank */
} pattern;

bool type_is_integer(rdl_type type);

pattern pattern_create(const shape *call);
void pattern_destroy(pattern *values);

/* Writes `count` elements of `source` (a rank or ALL_RANKS_REDUCED), from `position` on. */
void pattern_write(const pattern *values, int source, size_t position, void *to, size_t count);

/* The index of the first of `count` elements that differs from those, or `count`. */
size_t pattern_compare(const pattern *values, int source, size_t position, const void *found,
                       size_t count);

#endif
