#include "algo/call.h"

#include <string.h>

#include "base/error.h"

static size_t extent_of_blocks(const call *c, call_buffer_use use, int rank, int size)
{
    size_t total = c->count;
    if (!call_uses(c, use, rank))
        return 0;
    return use.blocks && __builtin_mul_overflow(total, size, &total) ? SIZE_MAX : total;
}

static size_t extent_of_table(const size_t *counts, const size_t *offsets, int size)
{
    size_t extent = 0;
    for (int r = 0; r < size; r++) {
        size_t end = 0;
        if (counts[r] > 0 && __builtin_add_overflow(offsets[r], counts[r], &end))
            return SIZE_MAX;
        extent = end > extent ? end : extent;
    }
    return extent;
}

call_extents call_measure(const call *c, int rank, int size)
{
    if (c->kind == RDL_ALL_TO_ALL_V)
        return (call_extents){extent_of_table(c->send_counts, c->send_offsets, size),
                              extent_of_table(c->recv_counts, c->recv_offsets, size)};
    if (c->kind == RDL_ALL_GATHER_V)
        return (call_extents){c->recv_offsets[rank + 1] - c->recv_offsets[rank], c->count};
    return (call_extents){extent_of_blocks(c, call_kinds[c->kind].send, rank, size),
                          extent_of_blocks(c, call_kinds[c->kind].recv, rank, size)};
}

size_t call_table_entries(const call *c, int size)
{
    return c->kind == RDL_ALL_TO_ALL_V   ? 4 * (size_t)size
           : c->kind == RDL_ALL_GATHER_V ? (size_t)size + 1
                                         : 0;
}

void call_move_tables(call *c, int size, size_t *room)
{
    const size_t **tables[] = {&c->recv_offsets, &c->recv_counts, &c->send_offsets,
                               &c->send_counts};
    size_t entries = call_table_entries(c, size);
    size_t length = c->kind == RDL_ALL_TO_ALL_V ? (size_t)size : entries;
    for (size_t i = 0; i * length < entries; i++)
        *tables[i] = memcpy(room + i * length, *tables[i], length * sizeof *room);
}

const char *rdl_collective_name(rdl_collective collective)
{
    return (unsigned)collective < CALL_KINDS ? call_kinds[collective].name : NULL;
}

static rdl_status count_buffers(rdl_collective kind, bool send, bool recv, size_t count, int size,
                                size_t *total)
{
    REQUIRE((unsigned)kind < CALL_KINDS, "%d is not a collective", (int)kind);
    REQUIRE(size >= 1, "a communicator cannot have %d ranks", size);
    REQUIRE(total, "`total` is NULL");
    bool blocks = (send && call_kinds[kind].send.blocks) || (recv && call_kinds[kind].recv.blocks);
    size_t product = count;
    REQUIRE(!blocks || !__builtin_mul_overflow(count, size, &product),
            "%zu elements for each of %d ranks overflow a size_t", count, size);
    *total = product;
    return RDL_OK;
}

rdl_status rdl_send_count(rdl_collective collective, size_t count, int size, size_t *total)
{
    return count_buffers(collective, true, false, count, size, total);
}

rdl_status rdl_recv_count(rdl_collective collective, size_t count, int size, size_t *total)
{
    return count_buffers(collective, false, true, count, size, total);
}

rdl_status rdl_max_count(rdl_collective collective, size_t count, int size, size_t *total)
{
    return count_buffers(collective, true, true, count, size, total);
}

rdl_status rdl_block_count(size_t total, int size, size_t *count)
{
    REQUIRE(size >= 1, "a communicator cannot have %d ranks", size);
    REQUIRE(count, "`count` is NULL");
    REQUIRE(total % (size_t)size == 0, "%zu elements do not divide evenly among %d ranks", total,
            size);
    *count = total / (size_t)size;
    return RDL_OK;
}
