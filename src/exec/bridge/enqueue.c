/* Puts a batch on a stream: a job for each collective in their order, and then one for the
 * messages. A poll enqueues one side of one round, as the same thread may have to enqueue for a
 * mate. */
#include <stdlib.h>

#include "exec/bridge/state.h"

#define ALL_ROUNDS UINT64_MAX

void bridge_submit(executor *base, task *first)
{
    bridge *b = (bridge *)base;
    if (!order_admit(&b->order, base->roster, first))
        return;
    b->passage = (passage){.collective = order_next_collective(b->order.tasks)};
    base->enqueuing = true;
    gate_enter();
}

static rdl_status open_batch(bridge *b)
{
    TRY(order_open(&b->order, false));
    if (mates_exist(b) && b->order.state.capture)
        return error_set(RDL_UNSUPPORTED, "a graph cannot capture a call across hosts from a "
                                          "process that holds several of its ranks");
    return RDL_OK;
}

static rdl_status make_job(bridge *b)
{
    job *j = NULL;
    rdl_status status = copies_prepare(b, &j);
    if (status != RDL_OK) {
        free(j);
        return status;
    }
    b->passage.ticket = (uintptr_t)j;
    jobs_add(b, j);
    return RDL_OK;
}

static rdl_status fill_slot(bridge *b, bool *moved)
{
    passage *p = &b->passage;
    advance result = ADVANCE_BLOCKED;
    TRY(copies_enqueue(b, p->raised, true, &result));
    *moved = result != ADVANCE_BLOCKED;
    if (result != ADVANCE_DONE)
        return RDL_OK;
    const slot_flags *flags = &b->control->flags[p->raised % SLOTS];
    device_signal raise[] = {{DEVICE_WRITE_32, bridge_address(b, &flags->released.value), 0},
                             {DEVICE_WRITE_64, bridge_address(b, &flags->ticket), p->ticket}};
    TRY(DEVICE(b, signal, raise, 2, b->order.stream));
    p->raised++;
    if (p->collective && b->has_mates)
        mates_tell(b, p->collective->mark.number,
                   p->raised == p->cut.count ? ALL_ROUNDS : p->raised);
    return RDL_OK;
}

/* Whether a wait for the oldest raised round could not hold up a mate that it depends on. The last
 * round of an all-to-all-v ends only after the mates' further ones. Nobody knows what a message
 * depends on, so its caller waits instead of its stream. */
static bool may_wait(bridge *b)
{
    const passage *p = &b->passage;
    if (!b->has_mates)
        return true;
    if (!p->collective)
        return !jobs_first(b, NULL);
    uint64_t number = p->collective->mark.number;
    uint64_t needed = p->emptied + 1 == p->cut.count ? ALL_ROUNDS : p->emptied + 1;
    bool met = mates_have_raised(b, number, needed);
    atomic_store_explicit(&b->meeting_call, met ? 0 : number, memory_order_relaxed);
    return met;
}

static rdl_status empty_slot(bridge *b, bool *moved)
{
    passage *p = &b->passage;
    if (!p->waits) {
        /* Peers may do their part and then fail, so the failure counts only if it came first. */
        bool had_failed = roster_has_failed(b->base.roster);
        if (!may_wait(b))
            return had_failed ? roster_error(b->base.roster) : RDL_OK;
        const kernel_flag *flag = &b->control->flags[p->emptied % SLOTS].released;
        device_signal wait = {DEVICE_WAIT_ANY_BIT, bridge_address(b, flag),
                              RELEASED | KERNEL_FLAG_ABORTED};
        TRY(DEVICE(b, signal, &wait, 1, b->order.stream));
    }
    advance result = ADVANCE_BLOCKED;
    TRY(copies_enqueue(b, p->emptied, false, &result));
    *moved = result != ADVANCE_BLOCKED;
    p->waits = result != ADVANCE_DONE;
    p->emptied += result == ADVANCE_DONE;
    return RDL_OK;
}

static bool has_messages(const task *t)
{
    while (t && !call_is_message(&t->call))
        t = t->next;
    return t != NULL;
}

/* Returns false if the batch has no more jobs. */
static bool start_next_passage(bridge *b)
{
    const task *finished = b->passage.collective;
    if (!finished)
        return false;
    b->passage = (passage){.collective = order_next_collective(finished->next)};
    return b->passage.collective || has_messages(b->order.tasks);
}

static rdl_status advance_batch(bridge *b, bool *moved, bool *done)
{
    passage *p = &b->passage;
    if (!b->order.open)
        TRY(open_batch(b));
    if (!p->ticket)
        TRY(make_job(b));
    if (p->raised < p->cut.count && p->raised < p->emptied + SLOTS)
        return fill_slot(b, moved);
    TRY(empty_slot(b, moved));
    *done = p->emptied == p->cut.count && !start_next_passage(b);
    return RDL_OK;
}

bool bridge_poll(executor *base)
{
    bridge *b = (bridge *)base;
    if (!base->enqueuing)
        return false;
    bool moved = false;
    bool done = false;
    rdl_status status = advance_batch(b, &moved, &done);
    if (status == RDL_OK && !done)
        return moved;
    status = order_close(&b->order, base->roster, status, false);
    atomic_store_explicit(&b->meeting_call, 0, memory_order_relaxed);
    base->enqueuing = false;
    gate_exit();
    order_finish(&b->order, base->roster, status);
    return true;
}
