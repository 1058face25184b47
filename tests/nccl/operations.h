/* Every operation that moves data, on uint32 values, with the result that it must give. Both of a
 * rank's buffers hold `count` elements for each rank, whatever the operation needs. */
#ifndef ROUNDEL_TESTS_NCCL_OPERATIONS_H
#define ROUNDEL_TESTS_NCCL_OPERATIONS_H

#include "crew.h"

typedef enum operation {
    ALL_REDUCE,
    PREMULTIPLIED_SUM,
    REDUCE,
    REDUCE_SCATTER,
    BROADCAST,
    ALL_GATHER,
    ALL_TO_ALL,
    GATHER,
    SCATTER,
    RING,     /* a send to the next rank, and a receive from the one before */
    EXCHANGE, /* an all-to-all made of sends and receives */
    OPERATION_COUNT
} operation;

typedef struct trial {
    operation operation;
    size_t count;
    uint32_t salt; /* varies the inputs */
    uint32_t *send;
    uint32_t *recv;
} trial;

size_t trial_bytes(const member *me, const trial *t);

/* Writes the inputs to `send`, and to `recv` a value that no result has. Both are host memory. */
void trial_fill(const member *me, const trial *t, uint32_t *send, uint32_t *recv);

/* Makes the calls, on the member's communicator and stream. */
void trial_issue(const member *me, const trial *t);

/* Checks all of `recv`, also the part that must be untouched. */
void trial_check(const member *me, const trial *t, const uint32_t *recv);

/* All three, for every operation, on buffers from malloc(). */
void try_everything(const member *me, size_t count);

/* Checks that `comm` is this rank's way to all of `size` ranks. */
void try_communicator(ncclComm_t comm, int rank, int size);

#endif
