/* The calls that move data, and their operators. Each translates its arguments and hands over. */
#include "calls.h"

#include "config.h"
#include "group.h"

static const rdl_type types[ncclNumTypes] = {
    [ncclInt8] = RDL_INT8,
    [ncclUint8] = RDL_UINT8,
    [ncclInt32] = RDL_INT32,
    [ncclUint32] = RDL_UINT32,
    [ncclInt64] = RDL_INT64,
    [ncclUint64] = RDL_UINT64,
    [ncclFloat16] = RDL_FLOAT16,
    [ncclFloat32] = RDL_FLOAT32,
    [ncclFloat64] = RDL_FLOAT64,
    [ncclBfloat16] = RDL_BFLOAT16,
    [ncclFloat8e4m3] = RDL_FLOAT8_E4M3,
    [ncclFloat8e5m2] = RDL_FLOAT8_E5M2,
};

static const rdl_op operators[ncclNumOps] = {
    [ncclSum] = RDL_SUM, [ncclProd] = RDL_PRODUCT, [ncclMax] = RDL_MAX,
    [ncclMin] = RDL_MIN, [ncclAvg] = RDL_AVERAGE,
};

/* A call's arguments in Roundel's terms. */
typedef struct terms {
    rdl_comm *comm;
    rdl_type type;
    rdl_op op;
    rdl_stream stream;
} terms;

static ncclResult_t await_locked(ncclComm_t handle, rdl_comm **inner, bool *on_host)
{
    record *r = NULL;
    PASS_ON(group_settle(handle, &r));
    if (r->finalized)
        return report(ncclInvalidUsage, "the communicator is finalized");
    *inner = r->inner;
    *on_host = atomic_load(&r->on_host);
    return ncclSuccess;
}

static inline ncclResult_t translate(ncclComm_t handle, ncclDataType_t type, ncclRedOp_t op,
                                     cudaStream_t stream, terms *t)
{
    bool on_host = false;
    t->comm = record_peek(handle, &on_host);
    if (!t->comm) {
        records_lock();
        PASS_ON(records_unlock(await_locked(handle, &t->comm, &on_host)));
    }
    EXPECT((unsigned)type < ncclNumTypes, "%d is not a data type", (int)type);
    /* Pre-multiplied sums keep Roundel's values, but its bitwise operators are not NCCL's. */
    EXPECT((unsigned)op < ncclNumOps || !rdl_op_name((rdl_op)op), "%d is not an operator", (int)op);
    t->type = types[type];
    t->op = (unsigned)op < ncclNumOps ? operators[op] : (rdl_op)op;
    t->stream = on_host ? NULL : stream;
    return ncclSuccess;
}

/* NCCL checks a collective of no elements and then drops it, so peers need not make that call. */
static ncclResult_t drop(const terms *t, int root)
{
    int size = 0;
    PASS_ON(result_of(rdl_comm_size(t->comm, &size)));
    EXPECT(root >= 0 && root < size, "the root is %d, but the ranks are 0 to %d", root, size - 1);
    return ncclSuccess;
}

static inline ncclResult_t finish(ncclResult_t result)
{
    return result == ncclSuccess ? result : group_heed(result);
}

/* The body of a call. `call` uses the terms `t`. */
#define HAND_OVER(op, call)                                                                        \
    terms t;                                                                                       \
    ncclResult_t result = translate(comm, type, op, stream, &t);                                   \
    return finish(result == ncclSuccess ? (call) : result)

#define COLLECTIVE(function, op, root, ...)                                                        \
    HAND_OVER(op, count == 0                                                                       \
                      ? drop(&t, root)                                                             \
                      : result_of(function(t.comm, send, recv, count, __VA_ARGS__, t.stream)))

#define BUFFERS const void *send, void *recv, size_t count, ncclDataType_t type
#define PLACE ncclComm_t comm, cudaStream_t stream

EXPORT(ncclResult_t, ncclAllReduce, BUFFERS, ncclRedOp_t op, PLACE)
{
    COLLECTIVE(rdl_all_reduce, op, 0, t.type, t.op);
}

EXPORT(ncclResult_t, ncclReduce, BUFFERS, ncclRedOp_t op, int root, PLACE)
{
    COLLECTIVE(rdl_reduce, op, root, t.type, t.op, root);
}

EXPORT(ncclResult_t, ncclReduceScatter, BUFFERS, ncclRedOp_t op, PLACE)
{
    COLLECTIVE(rdl_reduce_scatter, op, 0, t.type, t.op);
}

EXPORT(ncclResult_t, ncclBroadcast, BUFFERS, int root, PLACE)
{
    COLLECTIVE(rdl_broadcast, ncclSum, root, t.type, root);
}

EXPORT(ncclResult_t, ncclBcast, void *buffer, size_t count, ncclDataType_t type, int root, PLACE)
{
    return pncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

EXPORT(ncclResult_t, ncclAllGather, BUFFERS, PLACE)
{
    COLLECTIVE(rdl_all_gather, ncclSum, 0, t.type);
}

EXPORT(ncclResult_t, ncclAlltoAll, BUFFERS, PLACE)
{
    COLLECTIVE(rdl_all_to_all, ncclSum, 0, t.type);
}

ncclResult_t calls_all_to_all(BUFFERS, PLACE)
{
    return pncclAlltoAll(send, recv, count, type, comm, stream);
}

ncclResult_t calls_all_to_all_v(const void *send, const size_t *send_counts,
                                const size_t *send_offsets, void *recv, const size_t *recv_counts,
                                const size_t *recv_offsets, ncclDataType_t type, PLACE)
{
    HAND_OVER(ncclSum, result_of(rdl_all_to_all_v(t.comm, send, send_counts, send_offsets, recv,
                                                  recv_counts, recv_offsets, t.type, t.stream)));
}

EXPORT(ncclResult_t, ncclGather, BUFFERS, int root, PLACE)
{
    COLLECTIVE(rdl_gather, ncclSum, root, t.type, root);
}

EXPORT(ncclResult_t, ncclScatter, BUFFERS, int root, PLACE)
{
    COLLECTIVE(rdl_scatter, ncclSum, root, t.type, root);
}

EXPORT(ncclResult_t, ncclSend, const void *send, size_t count, ncclDataType_t type, int peer, PLACE)
{
    HAND_OVER(ncclSum, result_of(rdl_send(t.comm, send, count, t.type, peer, t.stream)));
}

EXPORT(ncclResult_t, ncclRecv, void *recv, size_t count, ncclDataType_t type, int peer, PLACE)
{
    HAND_OVER(ncclSum, result_of(rdl_recv(t.comm, recv, count, t.type, peer, t.stream)));
}

/* A call's own configuration only tunes it, but for the event, which somebody would wait for. */
static ncclResult_t check_tuning(const ncclCollConfig_t *config)
{
    if (!config)
        return ncclSuccess;
    PASS_ON(config_check_head(config, "ncclCollConfig_t"));
    if (config->size >= sizeof *config && config->launchCompletionEvent)
        return report(ncclInvalidUsage, "`launchCompletionEvent` is not available in Roundel");
    return ncclSuccess;
}

#define TUNED(name, arguments, ...)                                                                \
    EXPORT(ncclResult_t, name##Config, __VA_ARGS__, PLACE, const ncclCollConfig_t *config)         \
    {                                                                                              \
        PASS_ON(finish(check_tuning(config)));                                                     \
        return p##name arguments;                                                                  \
    }

TUNED(ncclAllReduce, (send, recv, count, type, op, comm, stream), BUFFERS, ncclRedOp_t op)
TUNED(ncclReduce, (send, recv, count, type, op, root, comm, stream), BUFFERS, ncclRedOp_t op,
      int root)
TUNED(ncclReduceScatter, (send, recv, count, type, op, comm, stream), BUFFERS, ncclRedOp_t op)
TUNED(ncclBroadcast, (send, recv, count, type, root, comm, stream), BUFFERS, int root)
TUNED(ncclAllGather, (send, recv, count, type, comm, stream), BUFFERS)
TUNED(ncclAlltoAll, (send, recv, count, type, comm, stream), BUFFERS)
TUNED(ncclGather, (send, recv, count, type, root, comm, stream), BUFFERS, int root)
TUNED(ncclScatter, (send, recv, count, type, root, comm, stream), BUFFERS, int root)

EXPORT(ncclResult_t, ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar, ncclDataType_t type,
       ncclScalarResidence_t residence, ncclComm_t comm)
{
    terms t;
    PASS_ON(translate(comm, type, ncclSum, NULL, &t));
    EXPECT(op && scalar, "ncclRedOpCreatePreMulSum: `%s` is NULL", op ? "scalar" : "op");
    EXPECT(residence == ncclScalarDevice || residence == ncclScalarHostImmediate,
           "%d is not a residence for a scalar", (int)residence);
    rdl_scalar_place place = residence == ncclScalarDevice ? RDL_SCALAR_DEVICE : RDL_SCALAR_HOST;
    PASS_ON(result_of(rdl_op_create_premul_sum(t.comm, scalar, t.type, place, &t.op)));
    *op = (ncclRedOp_t)t.op;
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm)
{
    record *r = NULL;
    EXPECT((unsigned)op >= ncclNumOps, "operator %d is built in, and cannot be destroyed", (int)op);
    records_lock();
    ncclResult_t result = group_settle(comm, &r);
    return records_unlock(result == ncclSuccess ? result_of(rdl_op_destroy(r->inner, (rdl_op)op))
                                                : result);
}
