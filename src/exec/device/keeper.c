/* The keeper thread of exports.h. It calls the driver, which may block, so it is not the watchdog.
 */
#include "base/thread.h"
#include "exec/device/state.h"

#define FIRST_SWEEP (50 * MILLISECOND)
#define SLOWEST_SWEEP (500 * MILLISECOND)
#define IDLE_BEFORE_WITHDRAWAL (2500 * MILLISECOND)
#define RETRY_GATE (2 * MILLISECOND)
#define SLOWEST_RETRY (100 * MILLISECOND)

static void map_for_others(device_executor *x)
{
    int gpu = x->gpus.gpu_of[x->rank];
    FOR_EACH_RANK (rank, x->everyone & ~x->in_process) {
        rank_page *page = &x->pages[rank];
        for (int entry = 0; entry < (int)atomic_load(&page->export_count); entry++) {
            export_entry *e = &page->exports[entry];
            _Atomic uint64_t *view = view_of(x, gpu, (int)rank, entry);
            if (!(atomic_load(&e->wanted_by) >> gpu & 1) || atomic_load(view) ||
                atomic_load(&e->state) != EXPORT_LIVE)
                continue;
            uint64_t base = 0;
            bool mapped = imports_open(x, (int)rank, entry, &base) == RDL_OK;
            atomic_store(view, mapped ? base : EXPORT_REFUSED);
        }
    }
}

/* Returns how long to wait before trying again. `since` is 0 while there is nothing to do. */
static int64_t unmap_retired(device_executor *x, int64_t *since)
{
    if (!imports_any_retired(x)) {
        *since = 0;
        return FOREVER;
    }
    *since = *since ? *since : clock_now();
    if (!gate_try_lock(*since))
        return clock_now() - *since < 2 * SECOND ? RETRY_GATE : SLOWEST_RETRY;
    imports_close(x, false);
    gate_unlock();
    *since = 0;
    return FOREVER;
}

typedef struct lull {
    uint64_t batches;
    int64_t since;
} lull;

static void withdraw_if_idle(device_executor *x, lull *l)
{
    uint64_t batches = atomic_load(&x->batches);
    if (batches != l->batches || batches % 2 == 1 || atomic_load(&x->order.graphs) > 0 ||
        !watch_is_quiet(x, false))
        *l = (lull){batches, clock_now()};
    else if (clock_now() - l->since > IDLE_BEFORE_WITHDRAWAL)
        exports_withdraw(x, batches);
}

static void *keep(void *argument)
{
    device_executor *x = argument;
    bell *own = &x->pages[x->rank].keeper_bell;
    int64_t period = FIRST_SWEEP;
    int64_t retired_since = 0;
    lull idle = {0, 0};
    for (uint32_t heard = bell_listen(own); !atomic_load(&x->exports.stopping);) {
        if (x->rank == x->leader)
            map_for_others(x);
        graphs_look(x);
        withdraw_if_idle(x, &idle);
        int64_t sweep = exports_sweep(x) > 0 ? period : FOREVER;
        if (atomic_load(&x->order.graphs) > 0)
            sweep = GRAPHS_LOOK_EVERY;
        int64_t retry = unmap_retired(x, &retired_since);
        bell_sleep(own, heard, sweep < retry ? sweep : retry);
        uint32_t before = heard;
        heard = bell_listen(own);
        period = heard != before ? FIRST_SWEEP : 2 * period;
        period = period < SLOWEST_SWEEP ? period : SLOWEST_SWEEP;
    }
    return NULL;
}

rdl_status keeper_start(device_executor *x)
{
    TRY(thread_start(&x->exports.keeper, "roundel-keeper", keep, x));
    x->exports.has_keeper = true;
    return RDL_OK;
}

void keeper_stop(device_executor *x)
{
    if (!x->exports.has_keeper)
        return;
    atomic_store(&x->exports.stopping, true);
    bell_ring(&x->pages[x->rank].keeper_bell);
    (void)pthread_join(x->exports.keeper, NULL);
}
