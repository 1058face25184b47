/* The protocol's numbers for types and operators, and reducing by them. XGBoost's come first.
 * Those after them are known only to Roundel's server. */
#ifndef ROUNDEL_FEDERATED_ELEMENTS_H
#define ROUNDEL_FEDERATED_ELEMENTS_H

#include "federated/grpc.h"
#include "reduce/reduce.h"

int32_t elements_type_number(rdl_type type);
int32_t elements_op_number(rdl_op op);

/* Refuses what is unknown, does not go together, or does not fill `bytes`. */
grpc_code elements_check(int32_t type, int32_t op, size_t bytes);

/* The rest take only what has passed that check. */
const char *elements_type_name(int32_t type);
const char *elements_op_name(int32_t op);

/* In the one order. `result` may be the data of a source. */
void elements_reduce(int32_t type, int32_t op, const reduce_source *sources, int ranks,
                     size_t bytes, char *result);

#endif
