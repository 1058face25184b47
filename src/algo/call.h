/* One call, as every layer below the public functions sees it. Its arguments are already checked.
 */
#ifndef ROUNDEL_ALGO_CALL_H
#define ROUNDEL_ALGO_CALL_H

#include "reduce/reduce.h"

enum {
    CALL_KINDS = RDL_RECV + 1
};

/* The library makes some calls for itself, which must not pass for a user's. */
typedef enum call_purpose {
    CALL_FOR_USER,
    CALL_FOR_SPLIT,
    CALL_FOR_OFFSETS,
    CALL_FOR_GROWTH,
    CALL_FOR_VENDOR
} call_purpose;

typedef struct call {
    rdl_collective kind;
    rdl_type type;
    rdl_op op; /* RDL_SUM unless the call reduces; REDUCE_PREMUL_SUM for any pre-multiplied sum */
    int root;  /* or the peer of a send or receive; otherwise 0 */
    size_t count; /* all-gather-v: the total; all-to-all-v: 0 */
    const char *send;
    char *recv;
    rdl_stream stream;
    uint64_t scalar;            /* a pre-multiplied sum's factor, */
    const void *scalar_address; /* unless it is to be read from here when the call runs */
    const size_t *send_counts;  /* all-to-all-v has all four tables */
    const size_t *send_offsets;
    const size_t *recv_counts;
    const size_t *recv_offsets; /* all-gather-v has this one, with size + 1 entries */
    call_purpose purpose;
    /* Only for a part of a call on a host executor. If it is not 0, each host has this many
     * consecutive ranks, and the call is among those with the same place on their hosts. */
    int rail_stride;
} call;

/* Which ranks use a buffer, and whether it holds a block for each rank. */
typedef struct call_buffer_use {
    bool root_only;
    bool unused;
    bool blocks;
} call_buffer_use;

typedef struct call_traits {
    const char *name;
    call_buffer_use send;
    call_buffer_use recv;
    bool reduces;
    bool rooted;
} call_traits;

extern const call_traits call_kinds[CALL_KINDS];

static inline bool call_is_message(const call *c)
{
    return c->kind == RDL_SEND || c->kind == RDL_RECV;
}

/* The size of `count` elements of the call's type. */
static inline size_t call_bytes(const call *c, size_t count)
{
    return count * reduce_types[c->type].size;
}

/* Whether the call is over as soon as it is noted. A barrier has no elements either, but is not. */
static inline bool call_is_empty(const call *c)
{
    return c->count == 0 && c->kind < RDL_ALL_TO_ALL_V;
}

static inline bool call_uses(const call *c, call_buffer_use use, int rank)
{
    return !use.unused && (!use.root_only || rank == c->root);
}

/* Where rank r's block starts in a buffer that holds one for each rank; r may be the size. */
static inline size_t call_block_start(const call *c, int r)
{
    return c->kind == RDL_ALL_GATHER_V ? c->recv_offsets[r] : (size_t)r * c->count;
}

/* How many elements of its buffers `rank` touches, from their start. SIZE_MAX means too many. */
typedef struct call_extents {
    size_t send;
    size_t recv;
} call_extents;

call_extents call_measure(const call *c, int rank, int size);

/* For a call that outlives its caller's tables: copies them into `room`, and points there. */
size_t call_table_entries(const call *c, int size);
void call_move_tables(call *c, int size, size_t *room);

#endif
