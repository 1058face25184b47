#include "reduce/reduce.h"

const reduce_type_info reduce_types[REDUCE_TYPE_COUNT] = {
    [RDL_INT8] = {"int8", 1, 1, false},
    [RDL_UINT8] = {"uint8", 1, 1, false},
    [RDL_INT16] = {"int16", 2, 2, false},
    [RDL_UINT16] = {"uint16", 2, 2, false},
    [RDL_INT32] = {"int32", 4, 4, false},
    [RDL_UINT32] = {"uint32", 4, 4, false},
    [RDL_INT64] = {"int64", 8, 8, false},
    [RDL_UINT64] = {"uint64", 8, 8, false},
    [RDL_FLOAT16] = {"float16", 2, 4, true},
    [RDL_BFLOAT16] = {"bfloat16", 2, 4, true},
    [RDL_FLOAT32] = {"float32", 4, 4, true},
    [RDL_FLOAT64] = {"float64", 8, 8, true},
    [RDL_FLOAT8_E4M3] = {"float8_e4m3", 1, 4, true},
    [RDL_FLOAT8_E5M2] = {"float8_e5m2", 1, 4, true},
};

static const char *const op_names[REDUCE_PREMUL_SUM] = {
    [RDL_SUM] = "sum",         [RDL_PRODUCT] = "product", [RDL_MIN] = "min", [RDL_MAX] = "max",
    [RDL_AVERAGE] = "average", [RDL_AND] = "and",         [RDL_OR] = "or",   [RDL_XOR] = "xor",
};

size_t rdl_type_size(rdl_type type)
{
    return (unsigned)type < REDUCE_TYPE_COUNT ? reduce_types[type].size : 0;
}

const char *rdl_type_name(rdl_type type)
{
    return (unsigned)type < REDUCE_TYPE_COUNT ? reduce_types[type].name : NULL;
}

const char *rdl_op_name(rdl_op op)
{
    return (unsigned)op < REDUCE_PREMUL_SUM ? op_names[op] : NULL;
}
