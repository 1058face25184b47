#include "federated/elements.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "reduce/units.h"

enum {
    LONG_DOUBLE = 3, /* the one type that only XGBoost has */
    /* x86 pads its 80 bits. */
    LONG_DOUBLE_VALUE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double),
    TYPE_NUMBERS = REDUCE_TYPE_COUNT + 1
};

static const rdl_type types[TYPE_NUMBERS] = {
    RDL_FLOAT16, RDL_FLOAT32, RDL_FLOAT64,  RDL_FLOAT64,     RDL_INT8,
    RDL_INT16,   RDL_INT32,   RDL_INT64,    RDL_UINT8,       RDL_UINT16,
    RDL_UINT32,  RDL_UINT64,  RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_FLOAT8_E5M2};

static const rdl_op ops[REDUCE_OP_COUNT] = {RDL_MAX,     RDL_MIN,     RDL_SUM,
                                            RDL_AND,     RDL_OR,      RDL_XOR,
                                            RDL_PRODUCT, RDL_AVERAGE, REDUCE_PREMUL_SUM};

int32_t elements_type_number(rdl_type type)
{
    int32_t number = 0;
    while (types[number] != type)
        number++;
    return number;
}

int32_t elements_op_number(rdl_op op)
{
    int32_t number = 0;
    while (ops[number] != op)
        number++;
    return number;
}

const char *elements_type_name(int32_t type)
{
    return type == LONG_DOUBLE ? "long double" : rdl_type_name(types[type]);
}

const char *elements_op_name(int32_t op)
{
    return reduce_op_name(ops[op]);
}

static size_t size_of(int32_t type)
{
    return type == LONG_DOUBLE ? sizeof(long double) : reduce_types[types[type]].size;
}

grpc_code elements_check(int32_t type, int32_t op, size_t bytes)
{
    if ((uint32_t)type >= TYPE_NUMBERS)
        return grpc_error(GRPC_INVALID_ARGUMENT, "%d is not a type", type);
    if ((uint32_t)op >= REDUCE_OP_COUNT)
        return grpc_error(GRPC_INVALID_ARGUMENT, "%d is not an operator", op);
    bool bitwise = ops[op] >= RDL_AND && ops[op] <= RDL_XOR;
    bool is_xgboosts = op <= elements_op_number(RDL_XOR);
    if ((bitwise && reduce_types[types[type]].is_float) || (type == LONG_DOUBLE && !is_xgboosts))
        return grpc_error(GRPC_INVALID_ARGUMENT, "the operator %s does not take %s",
                          elements_op_name(op), elements_type_name(type));
    if (bytes % size_of(type) != 0)
        return grpc_error(GRPC_INVALID_ARGUMENT, "%zu bytes are not a whole number of %s", bytes,
                          elements_type_name(type));
    return GRPC_OK;
}

static long double combine_long(rdl_op op, long double a, long double b)
{
    if (op == RDL_SUM)
        return a + b;
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    bool below = a < b || (a == b && signbit(a));
    return below == (op == RDL_MIN) ? a : b;
}

static long double reduce_long(rdl_op op, const reduce_source *sources, int count, size_t offset)
{
    long double value = 0;
    if (count == 1) {
        memcpy(&value, (const char *)sources->data + offset, sizeof value);
        return value;
    }
    int left = reduce_left_count(count);
    return combine_long(op, reduce_long(op, sources, left, offset),
                        reduce_long(op, sources + left, count - left, offset));
}

void elements_reduce(int32_t type, int32_t op, const reduce_source *sources, int ranks,
                     size_t bytes, char *result)
{
    if (type != LONG_DOUBLE) {
        reduce_unit_at(0)->run(&(reduce_job){types[type], ops[op], ranks, ranks, sources,
                                             bytes / size_of(type), .result = result});
        return;
    }
    /* Padding is cleared, as it would pass a worker's stray memory on to the others. */
    for (size_t offset = 0; offset < bytes; offset += sizeof(long double)) {
        long double value = reduce_long(ops[op], sources, ranks, offset);
        memset(result + offset, 0, sizeof value);
        memcpy(result + offset, &value, LONG_DOUBLE_VALUE_BYTES);
    }
}
