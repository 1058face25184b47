/* Seeded random numbers, and elements chosen to expose a wrong order, rounding or special case. */
#ifndef ROUNDEL_TESTS_REDUCE_INPUTS_H
#define ROUNDEL_TESTS_REDUCE_INPUTS_H

#include "reduce/reduce.h"

void random_seed(uint64_t seed);
uint64_t random_bits(void);
size_t random_below(size_t limit);

/* An element, in the low bytes. Those with the same `column` are of one kind, so that a reduction
 * over many sources is not always NaN or zero. */
uint64_t random_element(rdl_type type, uint64_t column);

/* The type that a job's elements have in memory. */
rdl_type stored_type(rdl_type type, bool partial);

bool is_nan(rdl_type type, uint64_t element);

#endif
