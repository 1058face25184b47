#include "measure/workload.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/fail.h"

workload workload_create(const shape *call, buffers *space)
{
    int rank = space->owner->rank;
    size_t ranks = (size_t)call->ranks;
    workload work = {.call = *call,
                     .owner = space->owner,
                     .counts = allocate(ranks, sizeof(size_t)),
                     .offsets = allocate(ranks + 1, sizeof(size_t)),
                     .space = space,
                     .extents = shape_layout(call, rank),
                     .values = pattern_create(call),
                     .pieces = allocate(ranks, sizeof(piece))};
    work.piece_count = shape_pieces(call, rank, work.pieces);
    shape_offsets(call, rank, work.offsets);
    for (size_t i = 0; i < ranks; i++)
        work.counts[i] = work.offsets[i + 1] - work.offsets[i];
    return work;
}

void workload_destroy(workload *work)
{
    free(work->counts);
    free(work->offsets);
    free(work->pieces);
    pattern_destroy(&work->values);
}

void workload_prepare(workload *work)
{
    size_t size = work->values.element_bytes;
    bool in_place = work->call.in_place;
    work->send = work->space->send.address + (in_place ? work->extents.send_at * size : 0);
    work->recv = in_place ? work->space->send.address + work->extents.recv_at * size
                          : work->space->recv.address;
    work->shift++;
    /* In this order, because the input of a call in place lies within its output. */
    buffers_poison(work->space, work->recv, work->extents.recv_count * size);
    buffers_write(work->space, &work->values, work->shift, work->send, work->extents.send_count);
}

void workload_check(const workload *work, const contender *author)
{
    size_t size = work->values.element_bytes;
    for (const piece *p = work->pieces; p < work->pieces + work->piece_count; p++) {
        size_t position = work->shift + p->source_at;
        uint64_t found = 0;
        uint64_t expected = 0;
        size_t right = buffers_compare(work->space, &work->values, p->source, position,
                                       (const char *)work->recv + p->at * size, p->count, &found);
        if (right == p->count)
            continue;
        pattern_write(&work->values, p->source, position + right, &expected, 1);
        fail("wrong result from %s on rank %d: in %s of %zu bytes of %s, element %zu has the bits "
             "0x%" PRIx64 " and should have 0x%" PRIx64,
             author->name, work->owner->rank, operation_name(work->call.operation),
             shape_bytes(&work->call), rdl_type_name(work->call.type), p->at + right, found,
             expected);
    }
}

int workload_next_rank(const workload *work)
{
    return (work->owner->rank + 1) % work->call.ranks;
}

int workload_previous_rank(const workload *work)
{
    return (work->owner->rank + work->call.ranks - 1) % work->call.ranks;
}

static rdl_status pass_along(const workload *w)
{
    const player *self = w->owner;
    size_t count = w->call.count;
    must(rdl_group_start());
    must(rdl_send(self->comm, w->send, count, w->call.type, workload_next_rank(w), self->stream));
    must(rdl_recv(self->comm, w->recv, count, w->call.type, workload_previous_rank(w),
                  self->stream));
    return rdl_group_end();
}

static rdl_status start_call(const workload *w)
{
    rdl_comm *comm = w->owner->comm;
    rdl_stream stream = w->owner->stream;
    size_t count = w->call.count;
    rdl_type type = w->call.type;
    switch (w->call.operation) {
    case RDL_ALL_REDUCE:
        return rdl_all_reduce(comm, w->send, w->recv, count, type, w->call.op, stream);
    case RDL_REDUCE:
        return rdl_reduce(comm, w->send, w->recv, count, type, w->call.op, ROOT, stream);
    case RDL_BROADCAST:
        return rdl_broadcast(comm, w->send, w->recv, count, type, ROOT, stream);
    case RDL_ALL_GATHER:
        return rdl_all_gather(comm, w->send, w->recv, count, type, stream);
    case RDL_ALL_GATHER_V:
        return rdl_all_gather_v(comm, w->send, w->recv, w->offsets, type, stream);
    case RDL_REDUCE_SCATTER:
        return rdl_reduce_scatter(comm, w->send, w->recv, count, type, w->call.op, stream);
    case RDL_GATHER:
        return rdl_gather(comm, w->send, w->recv, count, type, ROOT, stream);
    case RDL_SCATTER:
        return rdl_scatter(comm, w->send, w->recv, count, type, ROOT, stream);
    case RDL_ALL_TO_ALL:
        return rdl_all_to_all(comm, w->send, w->recv, count, type, stream);
    case RDL_ALL_TO_ALL_V:
        return rdl_all_to_all_v(comm, w->send, w->counts, w->offsets, w->recv, w->counts,
                                w->offsets, type, stream);
    case RDL_BARRIER:
        return rdl_barrier(comm, stream);
    default:
        return pass_along(w);
    }
}

static void call_roundel(const workload *work, void *state)
{
    (void)state;
    must(start_call(work));
}

static void start_group(void)
{
    must(rdl_group_start());
}

static void end_group(void)
{
    must(rdl_group_end());
}

const contender roundel_contender = {
    .name = "Roundel", .call = call_roundel, .group_start = start_group, .group_end = end_group};
