#include "operations.h"

#include <stdlib.h>

#define UNTOUCHED UINT32_C(0xdeadbeef)

static uint32_t input(const trial *t, int rank, size_t index)
{
    return ((uint32_t)rank + 1) * 1000003 + t->salt * 7919 + (uint32_t)index * ((uint32_t)rank + 3);
}

static uint32_t scalar_of(int rank)
{
    return (uint32_t)rank + 2;
}

size_t trial_bytes(const member *me, const trial *t)
{
    return t->count * (size_t)me->size * sizeof(uint32_t);
}

void trial_fill(const member *me, const trial *t, uint32_t *send, uint32_t *recv)
{
    for (size_t i = 0; i < t->count * (size_t)me->size; i++) {
        send[i] = input(t, me->rank, i);
        recv[i] = UNTOUCHED;
    }
}

static void sum_premultiplied(const member *me, const trial *t)
{
    ncclRedOp_t op = ncclSum;
    uint32_t scalar = scalar_of(me->rank);
    OK(ncclGroupStart());
    OK(ncclRedOpCreatePreMulSum(&op, &scalar, ncclUint32, ncclScalarHostImmediate, me->comm));
    scalar = 0;
    OK(ncclAllReduce(t->send, t->recv, t->count, ncclUint32, op, me->comm, me->stream));
    OK(ncclRedOpDestroy(op, me->comm));
    OK(ncclGroupEnd());
}

static void send_and_receive(const member *me, const trial *t, int first_step, int last_step)
{
    OK(ncclGroupStart());
    for (int step = first_step; step <= last_step; step++) {
        int to = (me->rank + step) % me->size;
        int from = (me->rank + me->size - step) % me->size;
        OK(ncclRecv(t->recv + from * t->count, t->count, ncclUint32, from, me->comm, me->stream));
        OK(ncclSend(t->send + to * t->count, t->count, ncclUint32, to, me->comm, me->stream));
    }
    OK(ncclGroupEnd());
}

void trial_issue(const member *me, const trial *t)
{
    int root = me->size - 1;
    const uint32_t *root_send = me->rank == root ? t->send : NULL;
    uint32_t *root_recv = me->rank == root ? t->recv : NULL;
#define AMOUNT t->count, ncclUint32
#define PLACE me->comm, me->stream
    switch (t->operation) {
    case ALL_REDUCE:
        OK(ncclAllReduce(t->send, t->recv, AMOUNT, ncclSum, PLACE));
        break;
    case PREMULTIPLIED_SUM:
        sum_premultiplied(me, t);
        break;
    case REDUCE:
        OK(ncclReduce(t->send, root_recv, AMOUNT, ncclSum, root, PLACE));
        break;
    case REDUCE_SCATTER:
        OK(ncclReduceScatter(t->send, t->recv, AMOUNT, ncclSum, PLACE));
        break;
    case BROADCAST:
        OK(ncclBroadcast(root_send, t->recv, AMOUNT, root, PLACE));
        break;
    case ALL_GATHER:
        OK(ncclAllGather(t->send, t->recv, AMOUNT, PLACE));
        break;
    case ALL_TO_ALL:
        OK(ncclAlltoAll(t->send, t->recv, AMOUNT, PLACE));
        break;
    case GATHER:
        OK(ncclGather(t->send, root_recv, AMOUNT, root, PLACE));
        break;
    case SCATTER:
        OK(ncclScatter(root_send, t->recv, AMOUNT, root, PLACE));
        break;
    case RING:
        send_and_receive(me, t, 1, 1);
        break;
    default:
        send_and_receive(me, t, 0, me->size - 1);
    }
}

static uint32_t sum(const member *me, const trial *t, size_t index)
{
    uint32_t total = 0;
    for (int rank = 0; rank < me->size; rank++)
        total += input(t, rank, index) * (t->operation == PREMULTIPLIED_SUM ? scalar_of(rank) : 1);
    return total;
}

static uint32_t expected(const member *me, const trial *t, int block, size_t i)
{
    int root = me->size - 1;
    size_t own = me->rank * t->count + i;
    switch (t->operation) {
    case ALL_REDUCE:
    case PREMULTIPLIED_SUM:
        return block == 0 ? sum(me, t, i) : UNTOUCHED;
    case REDUCE:
        return block == 0 && me->rank == root ? sum(me, t, i) : UNTOUCHED;
    case REDUCE_SCATTER:
        return block == 0 ? sum(me, t, own) : UNTOUCHED;
    case BROADCAST:
        return block == 0 ? input(t, root, i) : UNTOUCHED;
    case ALL_GATHER:
        return input(t, block, i);
    case GATHER:
        return me->rank == root ? input(t, block, i) : UNTOUCHED;
    case SCATTER:
        return block == 0 ? input(t, root, own) : UNTOUCHED;
    case RING:
        return (block + 1) % me->size == me->rank ? input(t, block, own) : UNTOUCHED;
    default:
        return input(t, block, own);
    }
}

void trial_check(const member *me, const trial *t, const uint32_t *recv)
{
    for (int block = 0; block < me->size; block++)
        for (size_t i = 0; i < t->count; i++, recv++)
            if (*recv != expected(me, t, block, i))
                fail_at(__FILE__, __LINE__,
                        "operation %d of %zu, salt %u: rank %d of %d has %#x at %zu of block %d, "
                        "and not %#x",
                        t->operation, t->count, t->salt, me->rank, me->size, *recv, i, block,
                        expected(me, t, block, i));
}

void try_everything(const member *me, size_t count)
{
    trial t = {.count = count};
    t.send = malloc(trial_bytes(me, &t));
    t.recv = malloc(trial_bytes(me, &t));
    CHECK(t.send && t.recv);
    for (; t.operation < OPERATION_COUNT; t.operation++, t.salt++) {
        trial_fill(me, &t, t.send, t.recv);
        trial_issue(me, &t);
        trial_check(me, &t, t.recv);
    }
    free(t.send);
    free(t.recv);
}

void try_communicator(ncclComm_t comm, int rank, int size)
{
    member me = {.comm = comm};
    OK(ncclCommUserRank(comm, &me.rank));
    OK(ncclCommCount(comm, &me.size));
    CHECK(me.rank == rank && me.size == size);
    try_everything(&me, 3);
}
