#include "nccl_library.h"

#include <stdio.h>

#include "common/fail.h"
#include "common/library.h"

nccl_library nccl;

void nccl_load(const char *path)
{
    library opened = library_open("an NCCL library", path, RTLD_LOCAL);
#define RESOLVE(name, ...) *(void **)&nccl.name = library_require(opened, "nccl" #name);
    NCCL_FUNCTIONS(RESOLVE)
    RESOLVE(GetErrorString, int)
    int version = 0;
    nccl_must(nccl.GetVersion(&version));
    (void)snprintf(nccl.name, sizeof nccl.name, "NCCL %d.%d.%d", version / 10000,
                   version / 100 % 100, version % 100);
}

void nccl_must(int result)
{
    if (result != 0)
        fail("NCCL failed with error %d: %s", result, nccl.GetErrorString(result));
}

int nccl_type(rdl_type type)
{
    static const int numbers[] = {
        [RDL_INT8] = 0,           [RDL_UINT8] = 1,
        [RDL_INT16] = NCCL_LACKS, [RDL_UINT16] = NCCL_LACKS,
        [RDL_INT32] = 2,          [RDL_UINT32] = 3,
        [RDL_INT64] = 4,          [RDL_UINT64] = 5,
        [RDL_FLOAT16] = 6,        [RDL_FLOAT32] = 7,
        [RDL_FLOAT64] = 8,        [RDL_BFLOAT16] = 9,
        [RDL_FLOAT8_E4M3] = 10,   [RDL_FLOAT8_E5M2] = 11,
    };
    return numbers[type];
}

int nccl_op(rdl_op op)
{
    static const int numbers[] = {
        [RDL_SUM] = 0, [RDL_PRODUCT] = 1, [RDL_MAX] = 2, [RDL_MIN] = 3, [RDL_AVERAGE] = 4,
    };
    return (size_t)op < COUNT_OF(numbers) ? numbers[op] : NCCL_LACKS;
}
