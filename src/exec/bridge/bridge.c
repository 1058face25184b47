/* Makes a bridge, shows it to the watchdog and the gate, and takes it apart. */
#include <stdlib.h>

#include "exec/bridge/state.h"
#include "exec/host/host.h"

/* Long enough that a round's latency is lost in its transfer, and short enough that the first copy
 * in and the last copy out, which nothing overlaps, are a small part of a large call. */
#define LARGEST_SLOT ((size_t)4 << 20)

static size_t slot_bytes_of(const settings *resolved)
{
    size_t staging = (size_t)resolved->staging;
    return roster_whole_pages(staging < LARGEST_SLOT ? staging : LARGEST_SLOT);
}

bool bridge_has_tiers(const settings *resolved, const placement *where, settings *within_host)
{
    tiers t = tiers_of(resolved, where, slot_bytes_of(resolved));
    *within_host = *resolved;
    within_host->staging = (int64_t)t.scratch_bytes;
    return t.hosts > 0;
}

/* From the arena, so that ranks on this host and network cards read it in place. */
rdl_status bridge_pin(bridge *b, size_t bytes)
{
    void *memory = NULL;
    uint64_t on_device = 0;
    bytes = roster_whole_pages(bytes);
    TRY(arena_alloc(bytes, ARENA_HOST, &memory));
    rdl_status status = DEVICE(b, pin, memory, bytes, &on_device);
    if (status == RDL_OK)
        b->areas[b->area_count++] = (pinned_area){memory, on_device, bytes};
    else
        (void)arena_free(memory);
    return status;
}

/* Whether peers on other hosts have answered a wait is not known, so only idle streams count. */
bool bridge_is_quiet(void *owner, bool or_will_end)
{
    bridge *b = owner;
    (void)or_will_end;
    return __atomic_load_n(&b->control->flags[SLOTS - 1].released.aborted, __ATOMIC_ACQUIRE) ||
           (!jobs_first(b, NULL) && !order_may_be_replaying(&b->order));
}

static executor_view observe(executor *base)
{
    bridge *b = (bridge *)base;
    executor_view view = b->host->ops->observe(b->host);
    view.progress += atomic_load_explicit(&b->rounds_done, memory_order_relaxed);
    view.unseen = atomic_load(&b->order.graphs) > 0;
    view.replay = atomic_load(&b->replaying);
    view.call = view.replay ? 0 : atomic_load_explicit(&b->meeting_call, memory_order_relaxed);
    view.outstanding = view.replay || jobs_first(b, &view.call) || view.call > 0;
    if (!b->within_host)
        return view;
    /* A job is finished before its last step within the host. */
    executor_view near = b->within_host->ops->observe(b->within_host);
    view.progress += near.progress;
    view.blocker = view.blocker >= 0 ? view.blocker : near.blocker;
    if (!view.outstanding) {
        view.outstanding = near.outstanding;
        view.replay = near.replay;
        view.call = near.call;
    }
    return view;
}

static void unblock(executor *base)
{
    bridge *b = (bridge *)base;
    bell_ring(&b->worker_bell);
    if (b->host->ops->unblock)
        b->host->ops->unblock(b->host);
    if (b->within_host)
        b->within_host->ops->unblock(b->within_host);
}

static rdl_status synchronize(executor *base)
{
    return order_synchronize(&((bridge *)base)->order, base->roster);
}

static const char *algorithm_name(const executor *base, const call *c)
{
    const bridge *b = (const bridge *)base;
    if (tiers_rounds(&b->tiers, c) > 0)
        return "tiered";
    size_t most = rounds_stretch(c, base->roster->size, b->slot_bytes);
    call round = *c;
    round.count = c->count < most ? c->count : most;
    return b->host->ops->algorithm(b->host, &round);
}

static bool try_release(void *owner, int64_t since)
{
    bridge *b = owner;
    if (!order_is_over(&b->order) || (b->area_count > 0 && !gate_try_lock(since)))
        return false;
    for (int i = 0; i < b->area_count; i++) {
        (void)DEVICE(b, unpin, b->areas[i].base);
        (void)arena_free(b->areas[i].base);
    }
    if (b->area_count > 0)
        gate_unlock();
    if (b->scratch)
        device_executor_take_back(b->within_host);
    order_free(&b->order);
    jobs_free(b);
    (void)pthread_mutex_destroy(&b->lock);
    free(b->tables);
    free(b);
    return true;
}

/* The roster and the host executor may be gone once this returns. */
static void destroy(executor *base)
{
    bridge *b = (bridge *)base;
    worker_stop(b);
    gate_remove(&b->at_gate);
    b->remains = (remains){.try_release = try_release, .owner = b};
    linger(&b->remains);
}

static bool replays(executor *base)
{
    return order_may_be_replaying(&((bridge *)base)->order);
}

static const executor_ops ops = {
    .run = batch_run_alone,
    .submit = bridge_submit,
    .poll = bridge_poll,
    .synchronize = synchronize,
    .replays = replays,
    .algorithm = algorithm_name,
    .observe = observe,
    .unblock = unblock,
    .destroy = destroy,
};

static rdl_status equip(bridge *b)
{
    size_t control_bytes = roster_whole_pages(sizeof(control));
    TRY(order_create(&b->order, b->device, &b->worker_bell));
    if (!(b->tables = calloc(4 * (size_t)b->base.roster->size, sizeof *b->tables)))
        return error_no_memory("a communicator");
    TRY(bridge_pin(b, control_bytes + SLOTS * b->slot_bytes));
    b->control = (control *)(void *)b->areas[0].base;
    b->slots = b->areas[0].base + control_bytes;
    if (b->within_host)
        TRY(device_executor_lend(b->within_host, b->tiers.scratch_bytes, &b->scratch));
    gate_add(&b->at_gate);
    return worker_start(b);
}

rdl_status bridge_executor_create(roster *r, const settings *resolved, rdl_device *device,
                                  executor *host, executor *within_host, executor **created)
{
    const reduce_unit *unit = NULL;
    TRY(host_vector_unit(resolved, &unit));
    bridge *b = malloc(sizeof *b);
    if (!b)
        return error_no_memory("a communicator");
    size_t slot_bytes = slot_bytes_of(resolved);
    *b = (bridge){
        .base = {.ops = &ops, .roster = r},
        .host = host,
        .device = device,
        .slot_bytes = slot_bytes,
        .tiers = within_host ? tiers_of(resolved, &r->placement, slot_bytes) : (tiers){0},
        .within_host = within_host,
        .unit = unit,
        .max_blocks = (uint16_t)resolved->max_blocks,
        .key = r->key,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .pending_end = &b->pending,
        .at_gate = {.is_quiet = bridge_is_quiet, .owner = b},
    };
    *created = &b->base;
    return equip(b);
}
