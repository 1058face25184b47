/* The public calls that move data. Each only names its arguments; perform() does the rest. */
#include "comm/check.h"
#include "comm/group.h"
#include "comm/handle.h"

static rdl_status start_or_note(rdl_comm *handle, communicator *comm, task *t, bool grouped)
{
    if (roster_has_failed(&comm->roster))
        return roster_error(&comm->roster);
    TRY(check_call(comm, &t->call));
    if (grouped)
        return group_note(handle, comm, &t->call);
    if (call_is_message(&t->call) && t->call.root == comm->roster.rank)
        return error_set(RDL_INVALID_USAGE,
                         "a send to oneself and its receive must be in one group");
    return comm->executor->ops->run(comm->executor, t);
}

static rdl_status perform(rdl_comm *handle, task *t)
{
    bool grouped = group_open != NULL;
    communicator *comm = NULL;
    rdl_status status = handle_enter(handle, &comm);
    if (status == RDL_OK)
        status = handle_exit(handle, start_or_note(handle, comm, t, grouped));
    return status != RDL_OK && grouped ? group_refuse(status) : status;
}

#define PERFORM(...) perform(comm, &(task){.call = {__VA_ARGS__, .stream = stream}})
#define BUFFERS .send = send, .recv = recv, .type = type

rdl_status rdl_all_reduce(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                          rdl_op op, rdl_stream stream)
{
    return PERFORM(RDL_ALL_REDUCE, BUFFERS, .count = count, .op = op);
}

rdl_status rdl_reduce(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                      rdl_op op, int root, rdl_stream stream)
{
    return PERFORM(RDL_REDUCE, BUFFERS, .count = count, .op = op, .root = root);
}

rdl_status rdl_broadcast(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                         int root, rdl_stream stream)
{
    return PERFORM(RDL_BROADCAST, BUFFERS, .count = count, .root = root);
}

rdl_status rdl_all_gather(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                          rdl_stream stream)
{
    return PERFORM(RDL_ALL_GATHER, BUFFERS, .count = count);
}

rdl_status rdl_all_gather_v(rdl_comm *comm, const void *send, void *recv, const size_t *offsets,
                            rdl_type type, rdl_stream stream)
{
    return PERFORM(RDL_ALL_GATHER_V, BUFFERS, .recv_offsets = offsets);
}

rdl_status rdl_reduce_scatter(rdl_comm *comm, const void *send, void *recv, size_t count,
                              rdl_type type, rdl_op op, rdl_stream stream)
{
    return PERFORM(RDL_REDUCE_SCATTER, BUFFERS, .count = count, .op = op);
}

rdl_status rdl_gather(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                      int root, rdl_stream stream)
{
    return PERFORM(RDL_GATHER, BUFFERS, .count = count, .root = root);
}

rdl_status rdl_scatter(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                       int root, rdl_stream stream)
{
    return PERFORM(RDL_SCATTER, BUFFERS, .count = count, .root = root);
}

rdl_status rdl_all_to_all(rdl_comm *comm, const void *send, void *recv, size_t count, rdl_type type,
                          rdl_stream stream)
{
    return PERFORM(RDL_ALL_TO_ALL, BUFFERS, .count = count);
}

rdl_status rdl_all_to_all_v(rdl_comm *comm, const void *send, const size_t *send_counts,
                            const size_t *send_offsets, void *recv, const size_t *recv_counts,
                            const size_t *recv_offsets, rdl_type type, rdl_stream stream)
{
    return PERFORM(RDL_ALL_TO_ALL_V, BUFFERS, .send_counts = send_counts,
                   .send_offsets = send_offsets, .recv_counts = recv_counts,
                   .recv_offsets = recv_offsets);
}

rdl_status rdl_barrier(rdl_comm *comm, rdl_stream stream)
{
    return PERFORM(RDL_BARRIER, .type = RDL_UINT8);
}

rdl_status rdl_send(rdl_comm *comm, const void *send, size_t count, rdl_type type, int peer,
                    rdl_stream stream)
{
    return PERFORM(RDL_SEND, .send = send, .type = type, .count = count, .root = peer);
}

rdl_status rdl_recv(rdl_comm *comm, void *recv, size_t count, rdl_type type, int peer,
                    rdl_stream stream)
{
    return PERFORM(RDL_RECV, .recv = recv, .type = type, .count = count, .root = peer);
}
