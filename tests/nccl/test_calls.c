/* The calls that move data, on host buffers. */
#include <string.h>

#include "suite.h"

ncclResult_t ncclAllReduceConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t *config);

static void every_operation(member *me)
{
    join(me);
    me->stream = (cudaStream_t)me; /* without a GPU, any stream is ignored */
    try_everything(me, 1);
    try_everything(me, 20011);
}

/* The bits of -2, 4 and their five reductions. An unsigned type reads -2 as a large number. */
static const struct {
    ncclDataType_t type;
    size_t bytes;
    uint64_t inputs[2];
    uint64_t results[ncclNumOps]; /* sum, product, max, min, average */
} reductions[] = {
    {ncclInt8, 1, {-2, 4}, {2, -8, 4, -2, 1}},
    {ncclUint8, 1, {-2, 4}, {2, -8, -2, 4, 1}},
    {ncclInt32, 4, {-2, 4}, {2, -8, 4, -2, 1}},
    {ncclUint32, 4, {-2, 4}, {2, -8, -2, 4, 1}},
    {ncclInt64, 8, {-2, 4}, {2, -8, 4, -2, 1}},
    {ncclUint64, 8, {-2, 4}, {2, -8, -2, 4, 1}},
    {ncclFloat16, 2, {0xc000, 0x4400}, {0x4000, 0xc800, 0x4400, 0xc000, 0x3c00}},
    {ncclBfloat16, 2, {0xc000, 0x4080}, {0x4000, 0xc100, 0x4080, 0xc000, 0x3f80}},
    {ncclFloat8e4m3, 1, {0xc0, 0x48}, {0x40, 0xd0, 0x48, 0xc0, 0x38}},
    {ncclFloat8e5m2, 1, {0xc0, 0x44}, {0x40, 0xc8, 0x44, 0xc0, 0x3c}},
    {ncclFloat32,
     4,
     {0xc0000000, 0x40800000},
     {0x40000000, 0xc1000000, 0x40800000, 0xc0000000, 0x3f800000}},
    {ncclFloat64,
     8,
     {0xc000ULL << 48, 0x4010ULL << 48},
     {0x4000ULL << 48, 0xc020ULL << 48, 0x4010ULL << 48, 0xc000ULL << 48, 0x3ff0ULL << 48}},
};

static void every_type_and_operator(member *me)
{
    _Static_assert(sizeof reductions / sizeof *reductions == ncclNumTypes, "a row for each type");
    join(me);
    for (size_t i = 0; i < ncclNumTypes; i++) {
        for (ncclRedOp_t op = ncclSum; op < ncclNumOps; op++) {
            uint64_t got = 0;
            uint64_t wanted = 0;
            OK(ncclAllReduce(&reductions[i].inputs[me->rank], &got, 1, reductions[i].type, op,
                             me->comm, NULL));
            memcpy(&wanted, &reductions[i].results[op], reductions[i].bytes);
            CHECK(got == wanted);
        }
    }
}

static void in_place(member *me)
{
    join(me);
    int v[3] = {0, 0, 0};
    int *own = &v[me->rank];
    *own = me->rank + 1;
    OK(ncclAllGather(own, v, 1, ncclInt32, me->comm, NULL));
    OK(ncclAllReduce(v, v, 3, ncclInt32, ncclSum, me->comm, NULL));
    OK(ncclReduceScatter(v, own, 1, ncclInt32, ncclSum, me->comm, NULL));
    CHECK(*own == 9 * (me->rank + 1));
    OK(ncclGather(own, v, 1, ncclInt32, 1, me->comm, NULL));
    OK(ncclBcast(v, 3, ncclInt32, 1, me->comm, NULL));
    CHECK(v[0] == 9 && v[1] == 18 && v[2] == 27);
}

static void a_device_scalar_is_read_late(member *me)
{
    join(me);
    ncclRedOp_t op = ncclSum;
    float scalar = 0;
    float value = 3;
    OK(ncclRedOpCreatePreMulSum(&op, &scalar, ncclFloat32, ncclScalarDevice, me->comm));
    scalar = me->rank ? 0.5F : 2;
    OK(ncclAllReduce(&value, &value, 1, ncclFloat32, op, me->comm, NULL));
    CHECK(value == 7.5F);
    FAILS(ncclInvalidArgument, "float32",
          ncclAllReduce(&value, &value, 1, ncclInt32, op, me->comm, NULL));
    OK(ncclRedOpDestroy(op, me->comm));
    FAILS(ncclInvalidArgument, "destroyed", ncclRedOpDestroy(op, me->comm));
    FAILS(ncclInvalidArgument, "built in", ncclRedOpDestroy(ncclAvg, me->comm));
}

static void empty_calls(member *me)
{
    join(me);
    int value = me->rank;
    if (me->rank == 0) {
        OK(ncclAllReduce(NULL, NULL, 0, ncclInt32, ncclSum, me->comm, NULL));
        OK(ncclScatter(NULL, NULL, 0, ncclInt32, 1, me->comm, NULL));
        FAILS(ncclInvalidArgument, "root", ncclBcast(NULL, 0, ncclInt32, 2, me->comm, NULL));
    }
    try_everything(me, 1);
    /* A message of nothing is still matched, so this receive meets it and not the next. */
    if (me->rank == 0) {
        (void)ncclSend(NULL, 0, ncclInt32, 1, me->comm, NULL);
        GIVES(ncclInvalidUsage, await_state(me->comm, true));
    } else {
        FAILS(ncclInvalidUsage, "rank 0", ncclRecv(&value, 1, ncclInt32, 0, me->comm, NULL));
    }
}

static void groups_nest_and_start_at_the_end(member *me)
{
    join(me);
    int value = 1;
    OK(ncclGroupStart());
    OK(ncclGroupStart());
    OK(ncclAllReduce(&value, &value, 1, ncclInt32, ncclSum, me->comm, NULL));
    OK(ncclGroupEnd());
    CHECK(value == 1);
    OK(ncclGroupEnd());
    CHECK(value == me->size);
    FAILS(ncclInvalidUsage, "no open group", ncclGroupEnd());
}

static void a_refusal_drops_the_group(member *me)
{
    join(me);
    int v[2] = {1, 0};
    for (int by_the_core = 0; by_the_core < 2; by_the_core++) {
        OK(ncclGroupStart());
        OK(ncclAllReduce(&v[0], &v[1], 1, ncclInt32, ncclSum, me->comm, NULL));
        GIVES(ncclInvalidArgument,
              ncclSend(v, 1, by_the_core ? ncclInt32 : ncclNumTypes, 9, me->comm, NULL));
        OK(ncclAllReduce(&v[0], &v[1], 1, ncclInt32, ncclSum, me->comm, NULL));
        FAILS(ncclInvalidArgument, by_the_core ? "peer is 9" : "data type", ncclGroupEnd());
        CHECK(v[1] == 0);
    }
    try_everything(me, 2);
}

static void bad_arguments(member *me)
{
    join(me);
    ncclComm_t comm = me->comm;
    ncclRedOp_t op = ncclSum;
    int v[4] = {0};
#define INVALID(words, call) FAILS(ncclInvalidArgument, words, call)
    INVALID("NULL", ncclAllReduce(v, v, 1, ncclInt32, ncclSum, NULL, NULL));
    INVALID("not a communicator", ncclAllGather(v, v, 1, ncclInt32, (ncclComm_t)v, NULL));
    INVALID("data type", ncclAlltoAll(v, v, 1, (ncclDataType_t)-1, comm, NULL));
    INVALID("operator", ncclAllReduce(v, v, 1, ncclInt32, ncclNumOps, comm, NULL));
    INVALID("operator", ncclAllReduce(v, v, 1, ncclInt32, ncclMaxRedOp, comm, NULL));
    INVALID("root", ncclReduce(v, v, 1, ncclInt32, ncclSum, -1, comm, NULL));
    INVALID("peer", ncclRecv(v, 1, ncclInt32, me->size, comm, NULL));
    INVALID("NULL", ncclAllReduce(NULL, v, 1, ncclInt32, ncclSum, comm, NULL));
    INVALID("overlap", ncclAllReduce(v, v + 1, 2, ncclInt32, ncclSum, comm, NULL));
    INVALID("too large", ncclAllReduce(v, v, SIZE_MAX, ncclInt32, ncclSum, comm, NULL));
    INVALID("scalar", ncclRedOpCreatePreMulSum(&op, NULL, ncclInt32, ncclScalarDevice, comm));
    INVALID("residence", ncclRedOpCreatePreMulSum(&op, v, ncclInt32, 2, comm));
    INVALID("NULL", ncclCommCount(comm, NULL));
    INVALID("NULL", ncclCommGetAsyncError(comm, NULL));
    INVALID("NULL", ncclGetVersion(NULL));
    INVALID("NULL", ncclGetUniqueId(NULL));
    FAILS(ncclInvalidUsage, "one group", ncclSend(v, 1, ncclInt32, me->rank, comm, NULL));
    try_everything(me, 1);
}

static void a_call_with_a_configuration(member *me)
{
    join(me);
    int v = 1;
    ncclCollConfig_t config = {sizeof config, NCCL_API_MAGIC, .maxCTAs = 2};
    OK(ncclAllReduceConfig(&v, &v, 1, ncclInt32, ncclSum, me->comm, NULL, &config));
    OK(ncclAllReduceConfig(&v, &v, 1, ncclInt32, ncclSum, me->comm, NULL, NULL));
    CHECK(v == me->size * me->size);
    config.launchCompletionEvent = &v;
    FAILS(ncclInvalidUsage, "launchCompletionEvent",
          ncclAllReduceConfig(&v, &v, 1, ncclInt32, ncclSum, me->comm, NULL, &config));
    config.magic = 0;
    INVALID("initializer",
            ncclAllReduceConfig(&v, &v, 1, ncclInt32, ncclSum, me->comm, NULL, &config));
}

static const test_case cases[] = {
    PROCESSES(1, every_operation),
    PROCESSES(2, every_operation),
    PROCESSES(3, every_operation),
    PROCESSES(4, every_operation),
    PROCESSES(5, every_operation),
    PROCESSES(6, every_operation),
    PROCESSES(7, every_operation),
    PROCESSES(8, every_operation),
    THREADS(2, every_operation),
    THREADS(5, every_operation),
    THREADS(8, every_operation),
    PROCESSES(2, every_type_and_operator),
    PROCESSES(3, in_place),
    PROCESSES(2, a_device_scalar_is_read_late),
    PROCESSES(2, empty_calls),
    THREADS(3, groups_nest_and_start_at_the_end),
    PROCESSES(2, a_refusal_drops_the_group),
    THREADS(2, bad_arguments),
    PROCESSES(2, a_call_with_a_configuration),
};

int main(int argc, char **argv)
{
    (void)argc;
    hide_gpus();
    return RUN_SUITE(cases, argv);
}
