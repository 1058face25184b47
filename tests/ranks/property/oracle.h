/* The reduction order, written as plainly as it is specified, and inputs that can tell it from
 * other orders. It shares no code with the library. Elements are the low bits of a uint64_t. */
#ifndef ROUNDEL_TESTS_ORACLE_H
#define ROUNDEL_TESTS_ORACLE_H

#include <roundel/roundel.h>

typedef enum oracle_order {
    ORDER_SPECIFIED,
    ORDER_LEFT_TO_RIGHT /* wrong on purpose */
} oracle_order;

typedef struct reduction {
    rdl_type type;
    rdl_op op;
    int ranks;
    const uint64_t *scalars; /* one for each rank if the sum is pre-multiplied, else NULL */
    oracle_order order;
} reduction;

/* Needs the default floating-point mode. */
uint64_t oracle_reduce(const reduction *how, const uint64_t *inputs);

bool oracle_is_float(rdl_type type);
bool oracle_is_nan(rdl_type type, uint64_t element);
uint64_t oracle_encode(rdl_type type, double value);

/* What `rank` gives at the position that `seed` stands for. The ranks' values at one position
 * belong together: they cancel, or are all tiny, or are all special, and so on. */
uint64_t oracle_input(rdl_type type, uint64_t seed, int rank);

/* A factor that leaves most products finite. */
uint64_t oracle_scalar(rdl_type type, uint64_t seed);

#endif
