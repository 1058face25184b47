/* Puts a batch on a stream: first its collectives in their order, and then all of its messages. */
#include "exec/device/state.h"

static void count_batch(device_executor *x)
{
    uint64_t batches = atomic_load_explicit(&x->batches, memory_order_relaxed);
    atomic_store_explicit(&x->batches, batches + 1, memory_order_relaxed);
}

void enqueue_submit(executor *base, task *first)
{
    device_executor *x = (device_executor *)base;
    if (!order_admit(&x->order, base->roster, first))
        return;
    x->stage = STAGE_OPEN;
    base->enqueuing = true;
    count_batch(x);
    if (has_other_sites(x))
        gate_enter();
}

static rdl_status open_batch(device_executor *x)
{
    x->current = x->order.tasks;
    x->stage = STAGE_COLLECTIVES;
    return order_open(&x->order, x->in_process != rank_bit(x->rank));
}

static void finish_batch(device_executor *x, rdl_status status, bool covered)
{
    roster *r = x->base.roster;
    status = order_close(&x->order, r, status, covered);
    atomic_store_explicit(&x->pages[x->rank].enqueued, r->mark.number, memory_order_relaxed);
    x->base.enqueuing = false;
    count_batch(x);
    if (has_other_sites(x))
        gate_exit();
    if (status == RDL_OK)
        watch_defer_ends(x);
    order_finish(&x->order, r, status);
}

static bool ends_with_team(const task *t)
{
    for (; t->next; t = t->next)
        if (call_is_message(&t->call))
            return false;
    return !call_is_message(&t->call) && t->call.kind != RDL_ALL_TO_ALL_V;
}

static rdl_status advance_batch(device_executor *x, advance *result)
{
    if (x->stage == STAGE_OPEN)
        TRY(open_batch(x));
    if (x->stage == STAGE_COLLECTIVES && (x->current = order_next_collective(x->current))) {
        const task *t = x->current;
        TRY(t->call.kind == RDL_ALL_TO_ALL_V ? messages_advance(x, t, result)
                                             : team_advance(x, t, result));
        if (*result != ADVANCE_DONE)
            return RDL_OK;
        x->current = order_next_collective(t->next);
        *result = x->current || !ends_with_team(x->order.tasks) ? ADVANCE_MOVED : ADVANCE_DONE;
        return RDL_OK;
    }
    x->stage = STAGE_MESSAGES;
    return messages_advance(x, NULL, result);
}

bool enqueue_poll(executor *base)
{
    device_executor *x = (device_executor *)base;
    if (!base->enqueuing)
        return false;
    advance result = ADVANCE_BLOCKED;
    rdl_status status = advance_batch(x, &result);
    if (status != RDL_OK || result == ADVANCE_DONE)
        finish_batch(x, status, status == RDL_OK && x->stage == STAGE_COLLECTIVES);
    return status != RDL_OK || result != ADVANCE_BLOCKED;
}

rdl_status enqueue_synchronize(executor *base)
{
    device_executor *x = (device_executor *)base;
    TRY(order_synchronize(&x->order, base->roster));
    watch_settle_ends(x);
    return RDL_OK;
}
