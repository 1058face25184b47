/* One job, run on a unit and on the scalar reference. A difference is printed and ends the program.
 * This is plain C, so that it also runs cross-compiled, where there is no cmocka. */
#ifndef ROUNDEL_TESTS_REDUCE_TRIAL_H
#define ROUNDEL_TESTS_REDUCE_TRIAL_H

#include "reduce/reduce.h"

/* Bytes at a random alignment, between guard bytes or right before a page that faults. */
typedef struct guarded {
    char *data;
    size_t bytes;
    char *block;
    size_t block_bytes;
    bool mapped;
} guarded;

/* `data` is a multiple of `alignment`, a power of two that divides `bytes`. */
guarded guarded_create(size_t bytes, size_t alignment);

/* Returns whether the guard bytes were intact. */
bool guarded_destroy(guarded *buffer);

/* Runs `job` on the reference and then on the unit, the second in a hostile floating-point mode
 * one time in four. Its result and copy may be sources. */
void trial_run(const reduce_unit *unit, const reduce_job *job);

/* The same with random inputs and a random choice of everything else that a job can ask for. */
void trial_random(const reduce_unit *unit, rdl_type type, rdl_op op, int source_count,
                  size_t count);

/* A random job must give the same bits when each side of its split is a partial job. */
void trial_split(const reduce_unit *unit, rdl_type type, rdl_op op, int source_count, size_t count);

#endif
