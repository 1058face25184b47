/* The parent's side of a run: starts workers, watches them, and ends them. */
#ifndef ROUNDEL_TESTS_SUPERVISOR_H
#define ROUNDEL_TESTS_SUPERVISOR_H

#include "board.h"

typedef enum outcome {
    OUTCOME_PASSED,
    OUTCOME_SKIPPED,
    OUTCOME_FAILED,
    OUTCOME_HUNG
} outcome;

/* Call this before cmocka takes over the signals. */
bool supervisor_start(void);

/* Prints the reason for any outcome but a pass. Workers on CUDA stay for the next job, because a
 * context is slow to make. All others are new each time. */
outcome supervisor_run(const job *j, double limit_seconds);

/* Lets the remaining workers exit. Returns false if one does so uncleanly. */
bool supervisor_retire_workers(void);

bool machine_has_gpu(void);

#endif
