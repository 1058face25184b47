/* In a slot, the blocks of a round lie end to end and the call is in place. Only an all-to-all-v
 * has its input in one half and its output in the other. */
#include "exec/bridge/rounds.h"

#include "reduce/reduce.h"

enum {
    COPY_ALIGNMENT = 256 /* copy engines are slower on addresses that are not so aligned */
};

/* In elements. */
typedef struct block {
    size_t offset;
    size_t count;
} block;

static size_t element_bytes(const call *c)
{
    return reduce_types[c->type].size;
}

static call_buffer_use use_of(const call *c, bool inward)
{
    return inward ? call_kinds[c->kind].send : call_kinds[c->kind].recv;
}

static bool has_blocks(const call *c, bool inward)
{
    return use_of(c, inward).blocks || c->kind == RDL_ALL_TO_ALL_V ||
           (c->kind == RDL_ALL_GATHER_V && !inward);
}

static block block_of(const rounds *cut, bool inward, int index)
{
    const call *c = cut->call;
    if (c->kind == RDL_ALL_TO_ALL_V)
        return inward ? (block){c->send_offsets[index], c->send_counts[index]}
                      : (block){c->recv_offsets[index], c->recv_counts[index]};
    int rank = has_blocks(c, inward) ? index : cut->rank;
    size_t start = call_block_start(c, rank);
    return (block){has_blocks(c, inward) ? start : 0, call_block_start(c, rank + 1) - start};
}

static int blocks_in(const rounds *cut, bool inward)
{
    return has_blocks(cut->call, inward) ? cut->size : 1;
}

static block stretch_of(const rounds *cut, uint64_t round, bool inward, int index)
{
    block whole = block_of(cut, inward, index);
    size_t first = round * cut->stretch;
    size_t rest = whole.count > first ? whole.count - first : 0;
    return (block){whole.offset + first, rest < cut->stretch ? rest : cut->stretch};
}

size_t rounds_stretch(const call *c, int size, size_t slot_bytes)
{
    size_t blocks = has_blocks(c, true) || has_blocks(c, false) ? (size_t)size : 1;
    size_t bytes = slot_bytes / (c->kind == RDL_ALL_TO_ALL_V ? 2 * blocks : blocks);
    return (bytes > COPY_ALIGNMENT ? bytes - bytes % COPY_ALIGNMENT : bytes) / element_bytes(c);
}

rounds rounds_of(const call *c, int rank, int size, size_t slot_bytes)
{
    rounds cut = {c, rank, size, slot_bytes, rounds_stretch(c, size, slot_bytes), 1};
    for (int inward = 0; inward < 2; inward++) {
        for (int index = 0; index < (c->recv_offsets ? blocks_in(&cut, inward) : 1); index++) {
            uint64_t needed = (block_of(&cut, inward, index).count + cut.stretch - 1) / cut.stretch;
            cut.count = needed > cut.count ? needed : cut.count;
        }
    }
    return cut;
}

/* Where a buffer's part of the round starts in the slot, in bytes. */
static size_t place_of(const rounds *cut, uint64_t round, bool inward)
{
    const call *c = cut->call;
    if (c->kind == RDL_ALL_TO_ALL_V)
        return inward ? 0 : cut->slot_bytes / 2;
    size_t before = 0;
    if (!has_blocks(c, inward) && has_blocks(c, !inward))
        for (int index = 0; index < cut->rank; index++)
            before += stretch_of(cut, round, !inward, index).count;
    return before * element_bytes(c);
}

bool rounds_next_copy(const rounds *cut, uint64_t round, bool inward, rounds_copy *copy)
{
    const call *c = cut->call;
    bool has_result = c->kind == RDL_BROADCAST && cut->rank == c->root && c->send == c->recv;
    if (!call_uses(c, use_of(c, inward), cut->rank) || (has_result && !inward))
        return false;
    copy->in_slot = copy->next_block ? copy->in_slot + copy->bytes : place_of(cut, round, inward);
    copy->bytes = 0;
    for (; copy->next_block < blocks_in(cut, inward); copy->next_block++) {
        block next = stretch_of(cut, round, inward, copy->next_block);
        size_t start = next.offset * element_bytes(c);
        if (copy->bytes == 0)
            copy->in_buffer = start;
        else if (next.count > 0 && start != copy->in_buffer + copy->bytes)
            break;
        copy->bytes += next.count * element_bytes(c);
    }
    return copy->bytes > 0;
}

/* Returns the total. */
static size_t tabulate(const rounds *cut, uint64_t round, bool inward, size_t *offsets,
                       size_t *counts)
{
    size_t total = 0;
    for (int index = 0; index < cut->size; index++) {
        offsets[index] = total;
        counts[index] = stretch_of(cut, round, inward, index).count;
        total += counts[index];
    }
    return total;
}

call rounds_host_call(const rounds *cut, uint64_t round, char *slot, size_t *tables)
{
    call c = *cut->call;
    size_t size = (size_t)cut->size;
    c.stream = NULL;
    c.send = call_uses(&c, use_of(&c, true), cut->rank) ? slot + place_of(cut, round, true) : NULL;
    c.recv =
        call_uses(&c, use_of(&c, false), cut->rank) ? slot + place_of(cut, round, false) : NULL;
    if (c.kind == RDL_ALL_GATHER_V) {
        c.count = tables[size] = tabulate(cut, round, false, tables, tables + 2 * size);
        c.recv_offsets = tables;
    } else if (c.kind == RDL_ALL_TO_ALL_V) {
        (void)tabulate(cut, round, false, tables, tables + size);
        (void)tabulate(cut, round, true, tables + 2 * size, tables + 3 * size);
        c.recv_offsets = tables;
        c.recv_counts = tables + size;
        c.send_offsets = tables + 2 * size;
        c.send_counts = tables + 3 * size;
    } else {
        c.count = stretch_of(cut, round, true, 0).count;
    }
    return c;
}
