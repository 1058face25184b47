/* Lays out a device executor's memory, and makes it. */
#include <stdlib.h>

#include "exec/device/release.h"
#include "exec/device/state.h"

#define MIB ((size_t)1024 * 1024)

static size_t at_most(size_t bytes, size_t most)
{
    return roster_whole_pages(bytes < most ? bytes : most);
}

static layout layout_of(const settings *resolved, int size)
{
    size_t ranks = (size_t)size;
    layout l = {.staging_bytes = roster_whole_pages((size_t)resolved->staging)};
    /* Slots are about a third of the staging slot, and hold at least one vector for each piece. */
    size_t least_slots = ranks * EXCHANGE_LANES * EXCHANGE_SLOTS * 16;
    size_t slots = l.staging_bytes / 11 * 4;
    l.slot_bytes = at_most(slots > least_slots ? slots : least_slots, 16 * MIB);
    l.relay_staging_bytes = at_most(l.staging_bytes, 4 * MIB);
    l.relay_slot_bytes = at_most(l.slot_bytes, 2 * MIB);
    size_t leaders = ranks < PEER_MAX_GPUS ? ranks : PEER_MAX_GPUS;
    l.desks = ((1 + leaders) * sizeof(team_table) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    l.sheets = roster_whole_pages(l.desks + ranks * sizeof(exchange_desk));
    l.pages = roster_whole_pages(l.sheets + EXCHANGE_LANES * exchange_sheet_bytes((uint32_t)size));
    l.logs = l.pages + ranks * sizeof(rank_page);
    l.views = roster_whole_pages(l.logs + ranks * ranks * sizeof(channel_log));
    l.views_bytes = roster_whole_pages(ranks * PEER_VIEWS * sizeof(uint64_t));
    l.relays = l.views + leaders * l.views_bytes;
    l.end = l.relays + ranks * (l.relay_staging_bytes + l.relay_slot_bytes);
    return l;
}

executor_space device_executor_space(const settings *resolved, int size)
{
    return (executor_space){layout_of(resolved, size).end, (size_t)size * sizeof(neighbour)};
}

rdl_status workspace_ensure(device_executor *x)
{
    static workspace_head zeros; /* not const, which would store it in the library's file */
    void *memory = NULL;
    if (x->workspace)
        return RDL_OK;
    bool has_hub = x->peers.possible && (x->gpus.leaders & rank_bit(x->rank));
    size_t bytes = workspace_hub(x, 0) + (has_hub ? sizeof(peer_hub) : 0);
    TRY(x->peers.possible ? DEVICE(x, alloc_for_peers, bytes, &memory)
                          : DEVICE(x, alloc, bytes, &memory));
    x->workspace = (uintptr_t)memory;
    return DEVICE(x, copy_now, x->workspace, (uintptr_t)&zeros, sizeof zeros);
}

static void find_site(device_executor *x, const roster *r)
{
    for (int rank = 0; rank < x->size; rank++) {
        x->everyone |= rank_bit(rank);
        if (roster_is_local(r, rank_in_job(x, rank)))
            x->in_process |= rank_bit(rank);
    }
    x->in_site = x->in_process & x->gpus.ranks_on[x->gpus.gpu_of[x->rank]];
}

static rdl_status make_events(device_executor *x)
{
    site *here = &x->neighbours[first_rank(x->in_site)].site;
    atomic_fetch_add(&here->users, 1);
    TRY(order_create(&x->order, x->device, &x->pages[x->rank].keeper_bell));
    TRY(DEVICE(x, event_create, &x->messages.ready));
    device_event *done = NULL;
    if (x->rank != first_rank(x->in_site))
        return RDL_OK;
    TRY(DEVICE(x, event_create, &done));
    atomic_store(&here->done, done);
    return RDL_OK;
}

static rdl_status open_to_other_sites(device_executor *x)
{
    rank_page *page = &x->pages[x->rank];
    TRY(DEVICE(x, pin, x->shared, x->layout.pages, &x->control_address));
    if (has_other_processes(x) || x->rank == 0 || x->peers.possible)
        TRY(workspace_ensure(x));
    x->exports.imports = calloc((size_t)x->size * MOST_EXPORTS, sizeof(uint64_t));
    if (!x->exports.imports)
        return error_no_memory("a communicator");
    page->has_workspace = has_other_processes(x) &&
                          DEVICE(x, export_memory, x->workspace, &page->workspace) == RDL_OK;
    page->workspace_address = x->workspace;
    return RDL_OK;
}

static const char *algorithm_name(const executor *base, const call *c)
{
    const device_executor *x = (const device_executor *)base;
    if (!is_led(x, c))
        return "direct";
    if (!x->peers.active)
        return "leader";
    call even = *c; /* a question gives no blocks */
    even.kind = c->kind == RDL_ALL_GATHER_V ? RDL_ALL_GATHER : c->kind;
    return peers_use_one_shot(x, &even) ? "peer_one_shot" : "peer_two_shot";
}

static const executor_ops ops = {
    .run = batch_run_alone,
    .submit = enqueue_submit,
    .poll = enqueue_poll,
    .synchronize = enqueue_synchronize,
    .replays = graphs_are_replaying,
    .algorithm = algorithm_name,
    .observe = watch_observe,
    .unblock = watch_unblock,
    .destroy = release_executor,
};

rdl_status device_executor_create(roster *r, const settings *resolved, rdl_device *device,
                                  char *shared, void *local, executor **created)
{
    device_executor *x = aligned_alloc(alignof(device_executor), sizeof *x);
    if (!x)
        return error_no_memory("a communicator");
    int seat = roster_seat(r, r->rank);
    layout l = layout_of(resolved, r->placement.most_on_a_host);
    *x = (device_executor){
        .base = {.ops = &ops, .roster = r},
        .device = device,
        .origin = r->rank - seat,
        .rank = seat,
        .size = r->placement.most_on_a_host,
        .max_blocks = (uint16_t)resolved->max_blocks,
        .timeout = resolved->timeout,
        .log = (log_level)resolved->log,
        .layout = l,
        .shared = shared,
        .table = (team_table *)(void *)shared,
        .desks = (exchange_desk *)(void *)(shared + l.desks),
        .pages = (rank_page *)(void *)(shared + l.pages),
        .logs = (channel_log *)(void *)(shared + l.logs),
        .neighbours = local,
        .exports = {.own_lock = PTHREAD_MUTEX_INITIALIZER,
                    .import_lock = PTHREAD_MUTEX_INITIALIZER},
        .local_blocker = -1,
    };
    peers_survey(x, resolved);
    find_site(x, r);
    x->neighbours[x->rank].executor = x;
    *created = &x->base;
    TRY(make_events(x));
    return has_other_sites(x) ? open_to_other_sites(x) : RDL_OK;
}

rdl_status device_executor_lend(executor *base, size_t bytes, uint64_t *address)
{
    device_executor *x = (device_executor *)base;
    TRY(DEVICE(x, alloc, bytes, &x->loan));
    atomic_store(&x->is_lending, true);
    *address = (uintptr_t)x->loan;
    return RDL_OK;
}

void device_executor_take_back(executor *base)
{
    atomic_store(&((device_executor *)base)->is_lending, false);
}
