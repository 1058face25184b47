#include "exec/device/release.h"

#include <stdlib.h>

#include "base/thread.h"
#include "exec/device/gate.h"
#include "exec/device/state.h"

#define TRY_IN_CALLER (50 * MILLISECOND)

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
    for (int i = 0; i < x->messages.spill_count; i++)
        (void)DEVICE(x, free, x->messages.spills[i]);
    if (x->relays_address)
        (void)DEVICE(x, unpin, x->shared + x->layout.relays);
    if (x->control_address)
        (void)DEVICE(x, unpin, x->shared);
}

static void free_the_rest(device_executor *x)
{
    site *here = &x->neighbours[first_rank(x->in_site)].site;
    if (atomic_fetch_sub(&here->users, 1) == 1)
        destroy_event(x, atomic_exchange(&here->done, NULL));
    destroy_event(x, x->link);
    destroy_event(x, x->probe);
    destroy_event(x, x->end);
    destroy_event(x, x->graphs.captured);
    destroy_event(x, x->messages.ready);
    if (x->own_stream)
        (void)DEVICE(x, stream_destroy, x->own_stream);
    segment_release(x->segment);
    free(x->exports.imports);
    free(x->messages.all);
    free(x);
}

static bool try_release(device_executor *x, int64_t since)
{
    bool passed = true;
    if (atomic_load(&x->graphs.alive) > 0)
        return false;
    exports_withdraw(x, atomic_load(&x->batches));
    if (x->last && DEVICE(x, event_query, x->last, &passed) == RDL_OK && !passed)
        return false;
    if (x->workspace || x->control_address || x->messages.spill_count > 0) {
        if (!gate_try_lock(since))
            return false;
        give_back_memory(x);
        gate_unlock();
    }
    free_the_rest(x);
    return true;
}

static void *release_later(void *argument)
{
    device_executor *x = argument;
    for (int64_t since = clock_now(); !try_release(x, since); clock_sleep(GRAPHS_LOOK_EVERY)) {
        /* The watchdog is gone, and a graph may still be replayed. */
        graphs_look(x);
        if (has_other_sites(x))
            graphs_judge_stall(x);
        if (roster_has_failed(&x->former_roster))
            watch_unblock(&x->base);
    }
    return NULL;
}

void release_executor(executor *base)
{
    device_executor *x = (device_executor *)base;
    keeper_stop(x);
    gate_remove(x);
    x->former_roster = *base->roster;
    base->roster = &x->former_roster;
    int64_t since = clock_now();
    for (waiter w = waiter_start(NULL, true); clock_now() - since < TRY_IN_CALLER; waiter_pause(&w))
        if (try_release(x, since))
            return;
    pthread_t thread;
    if (thread_start(&thread, "roundel-release", release_later, x) == RDL_OK)
        (void)pthread_detach(thread);
    else
        (void)release_later(x);
}
