/* A communicator's pre-multiplied sums. */
#ifndef ROUNDEL_COMM_OPERATORS_H
#define ROUNDEL_COMM_OPERATORS_H

#include "algo/call.h"

typedef struct operator_table {
    struct premul_sum *entries;
    size_t count;
    size_t capacity;
} operator_table;

/* Replaces a call's user-made operator by what it stands for. */
rdl_status operators_expand(const operator_table *table, call *c);
void operators_free(operator_table *table);

#endif
