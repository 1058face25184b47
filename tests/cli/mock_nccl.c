/* Enough of NCCL's interface, over Roundel's cpu device, to run roundel-vs-nccl without a GPU. */
#include <stdlib.h>

#include <roundel/roundel.h>

static const rdl_type types[] = {RDL_INT8,    RDL_UINT8,    RDL_INT32,       RDL_UINT32,
                                 RDL_INT64,   RDL_UINT64,   RDL_FLOAT16,     RDL_FLOAT32,
                                 RDL_FLOAT64, RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_FLOAT8_E5M2};
static const rdl_op ops[] = {RDL_SUM, RDL_PRODUCT, RDL_MAX, RDL_MIN, RDL_AVERAGE};

/* The communicators that one thread has asked for in its open group. */
enum {
    MOST_RANKS = 8
};
static _Thread_local struct {
    int count, size, rank;
    rdl_unique_id id;
    rdl_comm **results[MOST_RANKS];
} wanted;

int ncclGetVersion(int *version)
{
    *version = 23456;
    return 0;
}

const char *ncclGetErrorString(int result)
{
    return rdl_status_text((rdl_status)result);
}

int ncclGetUniqueId(rdl_unique_id *id)
{
    return rdl_unique_id_create(NULL, id);
}

int ncclCommInitRank(rdl_comm **comm, int size, rdl_unique_id id, int rank)
{
    if (size > MOST_RANKS)
        return RDL_UNSUPPORTED;
    wanted.results[wanted.count++] = comm;
    wanted.size = size;
    wanted.rank = rank;
    wanted.id = id;
    return RDL_OK;
}

static rdl_status connect_wanted(int count)
{
    rdl_device *devices[MOST_RANKS];
    rdl_comm *comms[MOST_RANKS] = {0};
    for (int i = 0; i < count; i++)
        rdl_device_get(RDL_DEVICE_CPU, 0, &devices[i]);
    rdl_status status =
        count > 1 ? rdl_comm_create_all(count, devices, NULL, comms)
                  : rdl_comm_create(&wanted.id, wanted.size, wanted.rank, *devices, NULL, comms);
    for (int i = 0; i < count; i++)
        *wanted.results[i] = comms[i];
    return status;
}

int ncclCommDestroy(rdl_comm *comm)
{
    return rdl_comm_destroy(comm);
}

int ncclGroupStart(void)
{
    return rdl_group_start();
}

int ncclGroupEnd(void)
{
    int count = wanted.count;
    wanted.count = 0;
    rdl_status status = rdl_group_end();
    return status == RDL_OK && count > 0 ? connect_wanted(count) : status;
}

/* With MOCK_NCCL_LAZY set, it leaves out the last element. */
int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, rdl_comm *comm,
                  void *stream)
{
    count -= getenv("MOCK_NCCL_LAZY") != NULL;
    return rdl_all_reduce(comm, send, recv, count, types[type], ops[op], stream);
}

int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root,
               rdl_comm *comm, void *stream)
{
    return rdl_reduce(comm, send, recv, count, types[type], ops[op], root, stream);
}

int ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, rdl_comm *comm,
                  void *stream)
{
    return rdl_broadcast(comm, send, recv, count, types[type], root, stream);
}

int ncclAllGather(const void *send, void *recv, size_t count, int type, rdl_comm *comm,
                  void *stream)
{
    return rdl_all_gather(comm, send, recv, count, types[type], stream);
}

int ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, rdl_comm *comm,
                      void *stream)
{
    return rdl_reduce_scatter(comm, send, recv, count, types[type], ops[op], stream);
}

int ncclSend(const void *send, size_t count, int type, int peer, rdl_comm *comm, void *stream)
{
    return rdl_send(comm, send, count, types[type], peer, stream);
}

int ncclRecv(void *recv, size_t count, int type, int peer, rdl_comm *comm, void *stream)
{
    return rdl_recv(comm, recv, count, types[type], peer, stream);
}
