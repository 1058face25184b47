/* How the leader's kernel gets at one rank's buffers: in place if it can reach both, else through
 * the rank's staging slot. */
#include <string.h>

#include "exec/device/state.h"

/* The buffer's place, or its address for the rank's own leader; 0 if it has none yet. */
static uint64_t share_buffer(device_executor *x, const device_pointer *where, uint64_t bytes,
                             bool placed)
{
    int gpu = x->gpus.gpu_of[x->leader];
    int entry = exports_share(x, where, bytes, placed ? (1U << x->gpus.count) - 1 : 1U << gpu);
    uint64_t offset = where->address - where->base;
    if (entry < 0)
        return 0;
    return placed ? peer_place((uint32_t)entry, offset)
                  : atomic_load(view_of(x, gpu, x->rank, entry)) + offset;
}

/* Returns whether the leader reaches the buffer, which holds `holds` of the whole vector. */
static bool reach_buffer(device_executor *x, const void *buffer, range holds, int blocks, part *p,
                         uint64_t *operand)
{
    uint64_t bytes = (holds.end - holds.first) * (uint64_t)blocks;
    if (bytes == 0)
        return true;
    device_pointer where;
    uint64_t address = 0;
    if (is_in_leader_site(x) && !p->placed) {
        DEVICE(x, locate, buffer, &where);
        address = kernels_reach(&where) ? where.address : 0;
    } else {
        DEVICE(x, describe, buffer, &where);
        address = x->relayed & rank_bit(x->rank) ? 0 : share_buffer(x, &where, bytes, p->placed);
    }
    p->pageable |= where.kind == DEVICE_MEMORY_PAGEABLE;
    *operand = address - holds.first;
    return address != 0;
}

static bool reach_both(device_executor *x, const call *c, part *p)
{
    geometry g = geometry_of(c, x->size);
    int blocks = g.work == TEAM_TRANSPOSE ? x->size : 1;
    watch_note_bytes(x, g.bytes * (uint64_t)blocks);
    range gives = geometry_range(&g, g.from, c, x->rank);
    range gets = geometry_range(&g, g.to, c, x->rank);
    bool reached = reach_buffer(x, c->send, gives, blocks, p, &p->operands.input);
    if (c->send == c->recv && g.from == g.to) {
        p->operands.output = p->operands.input;
        return reached;
    }
    bool output_reached = reach_buffer(x, c->recv, gets, blocks, p, &p->operands.output);
    return reached && output_reached;
}

/* A seated rank's stream copies the scalar into its seat, so any memory will do for it. */
static rdl_status reach_scalar(device_executor *x, const call *c, part *p)
{
    size_t bytes = reduce_types[c->type].size;
    device_pointer where;
    DEVICE(x, locate, c->scalar_address, &where);
    if (where.kind == DEVICE_MEMORY_PAGEABLE) {
        memcpy(&p->operands.scalar, c->scalar_address, bytes);
        return RDL_OK;
    }
    p->scalar_indirect = true;
    p->operands.scalar = kernels_reach(&where) ? where.address : (uintptr_t)c->scalar_address;
    if (kernels_reach(&where) || !is_in_leader_site(x))
        return RDL_OK;
    TRY(workspace_ensure(x));
    p->operands.scalar = x->workspace + offsetof(workspace_head, scalar);
    return DEVICE(x, copy, p->operands.scalar, (uintptr_t)c->scalar_address, bytes,
                  x->order.stream);
}

static rdl_status use_staging(device_executor *x, part *p)
{
    if (x->relayed & rank_bit(x->rank)) {
        p->staging = relay_address(x, x->rank);
    } else {
        TRY(workspace_ensure(x));
        p->staging = workspace_staging(x, x->workspace);
    }
    uint64_t address = is_in_leader_site(x) ? p->staging : x->pages[x->rank].staging_view;
    p->operands.input = p->placed ? staging_place(x) : address;
    p->operands.output = p->operands.input;
    return RDL_OK;
}

rdl_status part_prepare(device_executor *x, const task *t, part *p)
{
    const call *c = &t->call;
    *p = (part){.task = t, .operands.scalar = c->scalar};
    p->placed = x->peers.active && !peers_use_one_shot(x, c);
    if (!reach_both(x, c, p))
        TRY(use_staging(x, p));
    TRY(order_check_memory(&x->order, p->pageable));
    if (c->scalar_address)
        TRY(reach_scalar(x, c, p));
    rank_page *page = &x->pages[x->rank];
    if (p->staging)
        atomic_store_explicit(&page->staged, t->mark.number, memory_order_relaxed);
    atomic_store_explicit(&page->stream, (uintptr_t)x->order.stream, memory_order_relaxed);
    /* Releases `staged` and `stream`. */
    atomic_store_explicit(&page->decided, t->mark.number, memory_order_release);
    bool has_peers = x->peers.active && x->rank == x->leader;
    return has_peers ? peers_check_presence(x, t->mark.number) : RDL_OK;
}

rdl_status part_stage(device_executor *x, const team_state *driver, bool inward)
{
    const part *p = &x->team.part;
    const call *c = &p->task->call;
    const team_args *args = &driver->args;
    const geometry *g = &driver->geometry;
    range holds = geometry_range(g, inward ? g->from : g->to, c, x->rank);
    int blocks = g->work == TEAM_TRANSPOSE || driver->by_block ? x->size : 1;
    for (int block = 0; block < blocks; block++) {
        range in_slot = driver->by_block ? geometry_stretch(args, block, true)
                                         : (range){args->first, args->first + args->length};
        range moved = geometry_overlap(in_slot, holds);
        if (moved.first >= moved.end)
            continue;
        uint64_t buffer = (uintptr_t)(inward ? c->send : c->recv) + (moved.first - holds.first) +
                          (g->work == TEAM_TRANSPOSE ? (uint64_t)block * g->bytes : 0);
        uint64_t slot =
            p->staging + (uint64_t)block * args->staged_stride + (moved.first - in_slot.first);
        TRY(DEVICE(x, copy, inward ? slot : buffer, inward ? buffer : slot, moved.end - moved.first,
                   driver->stream));
    }
    return RDL_OK;
}
