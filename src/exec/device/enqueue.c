/* Puts a batch on a stream: first its collectives in their order, and then all of its messages.
 *
 * A rank's batches run one after another, whatever their streams, because they share its flags and
 * its staging slot. A batch with several streams joins them all. */
#include "exec/device/gate.h"
#include "exec/device/state.h"
#include "join/journal.h"

rdl_status own_stream_ensure(device_executor *x)
{
    return x->own_stream ? RDL_OK : DEVICE(x, stream_create, &x->own_stream);
}

rdl_status stream_follow(device_executor *x, rdl_stream earlier, rdl_stream later)
{
    if (earlier == later)
        return RDL_OK;
    TRY(DEVICE(x, event_record, x->link, earlier));
    return DEVICE(x, event_wait, x->link, later);
}

rdl_status stream_drained(device_executor *x, rdl_stream stream, bool *drained)
{
    if (!x->draining)
        TRY(DEVICE(x, event_record, x->probe, stream));
    TRY(DEVICE(x, event_query, x->probe, drained));
    x->draining = !*drained;
    return RDL_OK;
}

static void count_batch(device_executor *x)
{
    uint64_t batches = atomic_load_explicit(&x->batches, memory_order_relaxed);
    atomic_store_explicit(&x->batches, batches + 1, memory_order_relaxed);
}

void enqueue_submit(executor *base, task *first)
{
    device_executor *x = (device_executor *)base;
    task **tail = &x->tasks;
    for (task *t = first, *next = NULL; t; t = next) {
        next = t->next;
        t->mark =
            call_is_message(&t->call) ? (journal_mark){0} : journal_note(base->roster, &t->call);
        if (call_is_empty(&t->call)) {
            task_finish(t, RDL_OK);
        } else {
            *tail = t;
            tail = &t->next;
        }
    }
    *tail = NULL;
    if (!x->tasks)
        return;
    x->stage = STAGE_OPEN;
    base->enqueuing = true;
    count_batch(x);
    if (has_other_sites(x))
        gate_enter();
}

static rdl_status join_streams(device_executor *x, bool inward)
{
    rdl_stream previous = x->stream;
    for (const task *t = x->tasks; t; t = t->next) {
        rdl_stream stream = t->call.stream;
        if (stream != previous)
            TRY(inward ? stream_follow(x, stream, x->stream) : stream_follow(x, x->stream, stream));
        previous = stream;
    }
    return RDL_OK;
}

static rdl_status open_batch(device_executor *x)
{
    x->stream = x->tasks->call.stream;
    x->draining = false;
    TRY(DEVICE(x, stream_state, x->stream, &x->stream_state));
    if (x->stream_state.capture)
        TRY(graphs_open_batch(x));
    else if (x->last && (x->stream_state.id != x->last_stream_id || x->graphs.ever))
        TRY(DEVICE(x, event_wait, x->last, x->stream));
    /* Another thread may enqueue for this rank. */
    if (x->stream_state.thread_bound && x->in_process != rank_bit(x->rank)) {
        TRY(own_stream_ensure(x));
        x->stream = x->own_stream;
    }
    x->current = x->tasks;
    x->stage = STAGE_COLLECTIVES;
    return join_streams(x, true);
}

/* `covered` says that `last` passes only after all that the batch enqueued. */
static rdl_status close_batch(device_executor *x, bool covered)
{
    x->last_stream_id = x->stream_state.id;
    if (x->stream_state.capture) {
        TRY(graphs_close_batch(x));
    } else if (!covered || x->graphs.ever) {
        x->last = x->end;
        TRY(DEVICE(x, event_record, x->end, x->stream));
    }
    return join_streams(x, false);
}

static void finish_batch(device_executor *x, rdl_status status, bool covered)
{
    roster *r = x->base.roster;
    if (status != RDL_OK)
        (void)roster_fail_locally(r, status);
    rdl_status closed = x->stage == STAGE_OPEN ? RDL_OK : close_batch(x, covered);
    if (status != RDL_OK || closed != RDL_OK)
        status = roster_fail_locally(r, closed);
    atomic_store_explicit(&x->pages[x->rank].enqueued, r->mark.number, memory_order_relaxed);
    x->base.enqueuing = false;
    count_batch(x);
    if (has_other_sites(x))
        gate_exit();
    for (task *t = x->tasks, *next = NULL; t; t = next) {
        next = t->next;
        task_finish(t, status);
    }
}

static task *next_collective(task *t)
{
    while (t && call_is_message(&t->call))
        t = t->next;
    return t;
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
    if (x->stage == STAGE_COLLECTIVES && (x->current = next_collective(x->current))) {
        const task *t = x->current;
        TRY(t->call.kind == RDL_ALL_TO_ALL_V ? messages_advance(x, t, result)
                                             : team_advance(x, t, result));
        if (*result != ADVANCE_DONE)
            return RDL_OK;
        x->current = next_collective(t->next);
        *result = x->current || !ends_with_team(x->tasks) ? ADVANCE_MOVED : ADVANCE_DONE;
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
    for (waiter w = waiter_start(NULL, true); x->last; waiter_pause(&w)) {
        bool passed = false;
        TRY(roster_error(base->roster));
        rdl_status status = DEVICE(x, event_query, x->last, &passed);
        if (status != RDL_OK)
            return roster_fail_locally(base->roster, status);
        if (passed)
            break;
    }
    return RDL_OK;
}
