#include "calls.h"

static void deal_evenly(call_blocks *blocks, size_t count, int size)
{
    for (int r = 0; r < size; r++) {
        blocks->send_counts[r] = blocks->recv_counts[r] = count;
        blocks->send_offsets[r] = blocks->recv_offsets[r] = count * r;
    }
    blocks->recv_offsets[size] = count * size;
}

rdl_status make_call(const rank *me, call c, const void *send, void *recv)
{
    call_blocks even;
    deal_evenly(&even, c.count, me->size);
    const call_blocks *b = c.blocks ? c.blocks : &even;
    rdl_comm *comm = me->comm;
    rdl_stream s = me->stream;
    switch (c.kind) {
    case RDL_ALL_REDUCE:
        return rdl_all_reduce(comm, send, recv, c.count, c.type, c.op, s);
    case RDL_REDUCE:
        return rdl_reduce(comm, send, recv, c.count, c.type, c.op, c.root, s);
    case RDL_BROADCAST:
        return rdl_broadcast(comm, send, recv, c.count, c.type, c.root, s);
    case RDL_ALL_GATHER:
        return rdl_all_gather(comm, send, recv, c.count, c.type, s);
    case RDL_ALL_GATHER_V:
        return rdl_all_gather_v(comm, send, recv, b->recv_offsets, c.type, s);
    case RDL_REDUCE_SCATTER:
        return rdl_reduce_scatter(comm, send, recv, c.count, c.type, c.op, s);
    case RDL_GATHER:
        return rdl_gather(comm, send, recv, c.count, c.type, c.root, s);
    case RDL_SCATTER:
        return rdl_scatter(comm, send, recv, c.count, c.type, c.root, s);
    case RDL_ALL_TO_ALL:
        return rdl_all_to_all(comm, send, recv, c.count, c.type, s);
    case RDL_ALL_TO_ALL_V:
        return rdl_all_to_all_v(comm, send, b->send_counts, b->send_offsets, recv, b->recv_counts,
                                b->recv_offsets, c.type, s);
    case RDL_BARRIER:
        return rdl_barrier(comm, s);
    case RDL_SEND:
        return rdl_send(comm, send, c.count, c.type, c.root, s);
    case RDL_RECV:
        return rdl_recv(comm, recv, c.count, c.type, c.root, s);
    }
    FAIL("%d is not an operation", (int)c.kind);
}

rdl_status sum_floats(const rank *me, float *values, size_t count)
{
    return rdl_all_reduce(me->comm, values, values, count, RDL_FLOAT32, RDL_SUM, me->stream);
}

rdl_status send_floats(const rank *me, const float *values, size_t count, int peer)
{
    return rdl_send(me->comm, values, count, RDL_FLOAT32, peer, me->stream);
}

rdl_status recv_floats(const rank *me, float *values, size_t count, int peer)
{
    return rdl_recv(me->comm, values, count, RDL_FLOAT32, peer, me->stream);
}

/* The group's end returns the error of a call in it. */
rdl_status shift_floats(const rank *me, const float *send, float *recv, size_t count)
{
    CHECK_OK(rdl_group_start());
    (void)send_floats(me, send, count, next_rank(me));
    (void)recv_floats(me, recv, count, previous_rank(me));
    return rdl_group_end();
}

const char *algorithm_for(rdl_comm *comm, rdl_collective kind, size_t count)
{
    const char *name = "";
    CHECK_OK(rdl_comm_algorithm(comm, kind, count, RDL_FLOAT32, &name));
    return name;
}

int next_rank(const rank *me)
{
    return (me->index + 1) % me->size;
}

int previous_rank(const rank *me)
{
    return (me->index + me->size - 1) % me->size;
}

rank on_comm(const rank *me, rdl_comm *comm)
{
    rank view = *me;
    view.comm = comm;
    CHECK_OK(rdl_comm_rank(comm, &view.index));
    CHECK_OK(rdl_comm_size(comm, &view.size));
    return view;
}

rdl_status settle(const rank *me, rdl_status status)
{
    return status == RDL_OK && me->device ? rdl_comm_synchronize(me->comm) : status;
}
