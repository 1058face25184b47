#include "exec/device/release.h"

#include <stdlib.h>

#include "exec/device/state.h"

static void destroy_event(device_executor *x, device_event *event)
{
    if (event)
        DEVICE(x, event_destroy, event);
}

static void give_back_memory(device_executor *x)
{
    if (x->exports.imports)
        imports_close(x, true);
    if (x->workspace)
        (void)DEVICE(x, free, (void *)(uintptr_t)x->workspace);
    if (x->loan)
        (void)DEVICE(x, free, x->loan);
    for (int i = 0; i < x->messages.spill_count; i++)
        (void)DEVICE(x, free, x->messages.spills[i]);
    if (x->relays_address)
        (void)DEVICE(x, unpin, x->shared + x->layout.relays);
    if (x->peers.views_address)
        (void)DEVICE(x, unpin, view_of(x, x->gpus.gpu_of[x->rank], 0, 0));
    if (x->control_address)
        (void)DEVICE(x, unpin, x->shared);
}

static void free_the_rest(device_executor *x)
{
    site *here = &x->neighbours[first_rank(x->in_site)].site;
    if (atomic_fetch_sub(&here->users, 1) == 1)
        destroy_event(x, atomic_exchange(&here->done, NULL));
    destroy_event(x, x->messages.ready);
    order_free(&x->order);
    roster_close(&x->former_roster);
    free(x->exports.imports);
    free(x->messages.all);
    free(x);
}

static bool try_release(void *owner, int64_t since)
{
    device_executor *x = owner;
    if (atomic_load(&x->order.graphs) > 0)
        return false;
    exports_withdraw(x, atomic_load(&x->batches));
    if (!order_is_over(&x->order) || !peers_let_go(x) || atomic_load(&x->is_lending))
        return false;
    if (x->workspace || x->loan || x->control_address || x->messages.spill_count > 0) {
        if (!gate_try_lock(since))
            return false;
        give_back_memory(x);
        gate_unlock();
    }
    free_the_rest(x);
    return true;
}

/* The watchdog is gone, and a graph may still be replayed. */
static void look_at_replays(void *owner)
{
    device_executor *x = owner;
    graphs_look(x);
    if (has_other_sites(x))
        graphs_judge_stall(x);
    if (roster_has_failed(&x->former_roster))
        watch_unblock(&x->base);
}

void release_executor(executor *base)
{
    device_executor *x = (device_executor *)base;
    keeper_stop(x);
    gate_remove(&x->at_gate);
    roster_copy(base->roster, &x->former_roster);
    base->roster = &x->former_roster;
    x->remains = (remains){try_release, look_at_replays, x};
    linger(&x->remains);
}
