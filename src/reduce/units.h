/* The units by name. Only reduce_unit_at() knows which of them this processor can run. */
#ifndef ROUNDEL_REDUCE_UNITS_H
#define ROUNDEL_REDUCE_UNITS_H

#include "reduce/reduce.h"

extern const reduce_unit reduce_unit_scalar;
extern const reduce_unit reduce_unit_avx2;
extern const reduce_unit reduce_unit_avx512;
extern const reduce_unit reduce_unit_neon;

/* The one reduction order: how many of `count` sources, at least 2, lie left of the split. */
static inline int reduce_left_count(int count)
{
    return 1 << (31 - __builtin_clz((unsigned)count - 1));
}

#endif
