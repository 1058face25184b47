#include "measure/operation.h"

const char *operation_name(rdl_collective operation)
{
    return operation == SENDRECV ? "sendrecv" : rdl_collective_name(operation);
}

bool operation_reduces(rdl_collective operation)
{
    return operation == RDL_ALL_REDUCE || operation == RDL_REDUCE ||
           operation == RDL_REDUCE_SCATTER;
}

static bool sends_blocks(rdl_collective operation)
{
    return operation == RDL_REDUCE_SCATTER || operation == RDL_SCATTER ||
           operation == RDL_ALL_TO_ALL || operation == RDL_ALL_TO_ALL_V;
}

static bool receives_blocks(rdl_collective operation)
{
    return operation == RDL_ALL_GATHER || operation == RDL_ALL_GATHER_V ||
           operation == RDL_GATHER || operation == RDL_ALL_TO_ALL || operation == RDL_ALL_TO_ALL_V;
}

static size_t block_count(const shape *call)
{
    bool blocks = sends_blocks(call->operation) || receives_blocks(call->operation);
    return blocks ? (size_t)call->ranks : 1;
}

void shape_resize(shape *call, size_t bytes)
{
    size_t count = bytes / rdl_type_size(call->type) / block_count(call);
    call->count = call->operation == RDL_BARRIER ? 0 : count ? count : 1;
}

size_t shape_bytes(const shape *call)
{
    return call->count * block_count(call) * rdl_type_size(call->type);
}

double shape_bus_factor(const shape *call)
{
    double others = (double)(call->ranks - 1) / call->ranks;
    if (call->operation == RDL_ALL_REDUCE)
        return 2 * others;
    return sends_blocks(call->operation) || receives_blocks(call->operation) ? others : 1;
}

/* Uneven blocks come in pairs, of three halves and one half of the count. All-to-all-v rotates
 * them, so that two ranks send each other the same amount, as a call in place requires. */
static size_t block_length(const shape *call, int rank, int block)
{
    if (call->operation == RDL_ALL_TO_ALL_V)
        block = (block + rank) % call->ranks;
    else if (call->operation != RDL_ALL_GATHER_V)
        return call->count;
    if ((block ^ 1) >= call->ranks)
        return call->count;
    return block % 2 ? call->count - call->count / 2 : call->count + call->count / 2;
}

static size_t block_offset(const shape *call, int rank, int block)
{
    size_t offset = 0;
    for (int before = 0; before < block; before++)
        offset += block_length(call, rank, before);
    return offset;
}

void shape_offsets(const shape *call, int rank, size_t *offsets)
{
    offsets[0] = 0;
    for (int block = 0; block < call->ranks; block++)
        offsets[block + 1] = offsets[block] + block_length(call, rank, block);
}

layout shape_layout(const shape *call, int rank)
{
    rdl_collective operation = call->operation;
    size_t whole = call->count * block_count(call);
    size_t own = block_length(call, rank, rank);
    layout buffers = {.send_count = sends_blocks(operation) ? whole : own,
                      .recv_count = receives_blocks(operation) ? whole : own};
    if (buffers.send_count < whole)
        buffers.send_at = block_offset(call, rank, rank);
    if (buffers.recv_count < whole)
        buffers.recv_at = block_offset(call, rank, rank);
    if (rank != ROOT && (operation == RDL_BROADCAST || operation == RDL_SCATTER))
        buffers.send_count = 0;
    if (rank != ROOT && (operation == RDL_REDUCE || operation == RDL_GATHER))
        buffers.recv_count = 0;
    return buffers;
}

int shape_pieces(const shape *call, int rank, piece *pieces)
{
    if (shape_layout(call, rank).recv_count == 0)
        return 0;
    int count = receives_blocks(call->operation) ? call->ranks : 1;
    size_t at = 0;
    for (int i = 0; i < count; i++) {
        int source = receives_blocks(call->operation) ? i : ROOT;
        if (call->operation == SENDRECV)
            source = (rank + call->ranks - 1) % call->ranks;
        pieces[i] = (piece){
            .at = at,
            .count = block_length(call, rank, i),
            .source = operation_reduces(call->operation) ? ALL_RANKS_REDUCED : source,
            .source_at = sends_blocks(call->operation) ? block_offset(call, source, rank) : 0};
        at += pieces[i].count;
    }
    return count;
}
