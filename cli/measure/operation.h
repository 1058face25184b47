/* What can be measured, and the geometry of one call: pure arithmetic on its shape. */
#ifndef ROUNDEL_CLI_OPERATION_H
#define ROUNDEL_CLI_OPERATION_H

#include <roundel/roundel.h>

/* An operation is an rdl_collective up to this one, in which each rank sends to the next and
 * receives from the one before. */
#define SENDRECV RDL_SEND

enum {
    OPERATION_COUNT = SENDRECV + 1,
    ROOT = 0,
    ALL_RANKS_REDUCED = -1
};

typedef struct shape {
    rdl_collective operation;
    rdl_type type;
    rdl_op op;
    size_t count; /* the call's argument; for uneven blocks, their mean */
    int ranks;
    bool in_place;
} shape;

/* One rank's buffers, in elements. A buffer that it does not use has none. */
typedef struct layout {
    size_t send_count, recv_count;
    size_t send_at, recv_at; /* where they lie in the one buffer of a call in place */
} layout;

/* A stretch of a rank's output, and where it comes from. */
typedef struct piece {
    size_t at, count;
    int source; /* a rank, or ALL_RANKS_REDUCED */
    size_t source_at;
} piece;

const char *operation_name(rdl_collective operation);
bool operation_reduces(rdl_collective operation);

/* Sets the count so that the larger buffer has `bytes`, rounded down to whole elements a block,
 * but at least one. */
void shape_resize(shape *call, size_t bytes);

/* The size of the larger buffer, which is the size that nccl-tests divides by the time. */
size_t shape_bytes(const shape *call);

/* Bus bandwidth over algorithm bandwidth, as nccl-tests defines it. */
double shape_bus_factor(const shape *call);

/* Where `rank` keeps each rank's block: ranks + 1 entries, of which the last is the total. */
void shape_offsets(const shape *call, int rank, size_t *offsets);

layout shape_layout(const shape *call, int rank);

/* Fills at most `call->ranks` pieces, and returns how many. */
int shape_pieces(const shape *call, int rank, piece *pieces);

#endif
