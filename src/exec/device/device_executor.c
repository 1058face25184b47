/* Lays out a device executor's memory, and makes and connects it. */
#include <stdlib.h>
#include <string.h>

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
    l.desks = (sizeof(team_table) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    l.channels = l.desks + ranks * sizeof(exchange_desk);
    l.pages = roster_whole_pages(l.channels + ranks * ranks * sizeof(exchange_channel));
    l.logs = l.pages + ranks * sizeof(rank_page);
    l.relays = roster_whole_pages(l.logs + ranks * ranks * sizeof(channel_log));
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
    TRY(DEVICE(x, alloc, workspace_staging(x, 0) + x->layout.staging_bytes, &memory));
    x->workspace = (uintptr_t)memory;
    return DEVICE(x, copy_now, x->workspace, (uintptr_t)&zeros, sizeof zeros);
}

static bool have_one_device(const roster *r, int a, int b)
{
    const member_identity *first = &r->page->members[a].identity;
    return memcmp(first->device, r->page->members[b].identity.device, sizeof first->device) == 0;
}

static void find_sites(device_executor *x, const roster *r)
{
    uint64_t leader_process = r->page->members[LEADER].identity.process;
    for (int rank = 0; rank < r->size; rank++) {
        x->everyone |= rank_bit(rank);
        if (roster_is_local(r, rank))
            x->in_process |= rank_bit(rank);
        if (roster_is_local(r, rank) && have_one_device(r, rank, r->rank))
            x->in_site |= rank_bit(rank);
        if (r->page->members[rank].identity.process != leader_process ||
            !have_one_device(r, rank, LEADER))
            x->followers |= rank_bit(rank);
    }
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

static bool is_quiet(void *owner, bool or_will_end)
{
    return watch_is_quiet(owner, or_will_end);
}

static rdl_status open_to_peers(device_executor *x)
{
    rank_page *page = &x->pages[x->rank];
    TRY(DEVICE(x, pin, x->shared, x->layout.pages, &x->control_address));
    x->at_gate = (gate_member){.is_quiet = is_quiet, .owner = x};
    gate_add(&x->at_gate);
    if (has_other_processes(x) || x->rank == LEADER)
        TRY(workspace_ensure(x));
    x->exports.imports = calloc((size_t)x->size * MOST_EXPORTS, sizeof(uint64_t));
    if (!x->exports.imports)
        return error_no_memory("a communicator");
    page->has_workspace = has_other_processes(x) &&
                          DEVICE(x, export_memory, x->workspace, &page->workspace) == RDL_OK;
    return keeper_start(x);
}

static const char *algorithm_name(const executor *base, const call *c)
{
    (void)base;
    return call_is_message(c) || c->kind == RDL_ALL_TO_ALL_V ? "direct" : "leader";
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
    layout l = layout_of(resolved, r->size);
    *x = (device_executor){
        .base = {.ops = &ops, .roster = r},
        .device = device,
        .rank = r->rank,
        .size = r->size,
        .max_blocks = (uint32_t)resolved->max_blocks,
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
    find_sites(x, r);
    x->neighbours[x->rank].executor = x;
    *created = &x->base;
    TRY(make_events(x));
    return has_other_sites(x) ? open_to_peers(x) : RDL_OK;
}

static rdl_status pin_relays(device_executor *x)
{
    if (x->relays_address)
        return RDL_OK;
    return DEVICE(x, pin, x->shared + x->layout.relays, x->layout.end - x->layout.relays,
                  &x->relays_address);
}

static bool map_follower(device_executor *x, int rank)
{
    rank_page *page = &x->pages[rank];
    uint64_t workspace = 0;
    if (!have_one_device(x->base.roster, rank, LEADER))
        return false;
    if (page->has_workspace && imports_open_workspace(x, rank, &workspace) == RDL_OK) {
        page->staging_view = workspace_staging(x, workspace);
        return true;
    }
    log_line(x->log, LOG_WARN, x->rank,
             "rank %d cannot share its device memory, so its data goes through the host (%s)", rank,
             page->has_workspace ? rdl_last_error() : "the driver will not export it");
    return false;
}

static rdl_status reach_followers(device_executor *x)
{
    FOR_EACH_RANK (rank, x->followers) {
        bool mapped = map_follower(x, (int)rank);
        if (!mapped) {
            TRY(pin_relays(x));
            x->pages[rank].staging_view = relay_address(x, (int)rank);
        }
        atomic_store(&x->pages[rank].reach, mapped ? REACH_DEVICE : REACH_RELAY);
    }
    return RDL_OK;
}

rdl_status device_executor_connect(executor *base)
{
    device_executor *x = (device_executor *)base;
    roster *r = base->roster;
    if (x->rank == LEADER)
        TRY(reach_followers(x));
    FOR_EACH_RANK (rank, x->followers) {
        _Atomic uint32_t *known = &x->pages[rank].reach;
        for (waiter w = waiter_start(NULL, true); !atomic_load(known); waiter_pause(&w)) {
            int dead = roster_find_dead(r);
            if ((dead >= 0 || roster_has_failed(r)) && !atomic_load(known))
                return dead >= 0 ? roster_fail_lost(r, dead) : roster_error(r);
        }
        if (atomic_load(known) == REACH_RELAY)
            x->relayed |= rank_bit((int)rank);
    }
    return x->relayed ? pin_relays(x) : RDL_OK;
}
