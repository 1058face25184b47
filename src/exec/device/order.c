#include "exec/device/order.h"

#include "join/journal.h"

rdl_status order_create(stream_order *o, rdl_device *device, bell *on_capture)
{
    o->device = device;
    o->on_capture = on_capture;
    TRY(DEVICE(o, event_create, &o->link));
    TRY(DEVICE(o, event_create, &o->probe));
    return DEVICE(o, event_create, &o->end);
}

void order_free(stream_order *o)
{
    device_event *events[] = {o->link, o->probe, o->end, o->captured};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        if (events[i])
            DEVICE(o, event_destroy, events[i]);
    if (o->own_stream)
        (void)DEVICE(o, stream_destroy, o->own_stream);
}

rdl_status order_ensure_own_stream(stream_order *o)
{
    return o->own_stream ? RDL_OK : DEVICE(o, stream_create, &o->own_stream);
}

rdl_status order_follow(stream_order *o, rdl_stream earlier, rdl_stream later)
{
    if (earlier == later)
        return RDL_OK;
    TRY(DEVICE(o, event_record, o->link, earlier));
    return DEVICE(o, event_wait, o->link, later);
}

rdl_status order_drained(stream_order *o, rdl_stream stream, bool *drained)
{
    if (!o->draining)
        TRY(DEVICE(o, event_record, o->probe, stream));
    TRY(DEVICE(o, event_query, o->probe, drained));
    o->draining = !*drained;
    return RDL_OK;
}

rdl_status order_check_memory(const stream_order *o, bool pageable)
{
    if (pageable && o->state.capture)
        return error_set(RDL_INVALID_USAGE, "a graph cannot capture a call on pageable memory");
    return RDL_OK;
}

bool order_admit(stream_order *o, roster *r, task *first)
{
    task **tail = &o->tasks;
    for (task *t = first, *next = NULL; t; t = next) {
        next = t->next;
        if (t->mark.number == 0)
            t->stub = journal_begin(r, &t->call, &t->mark);
        if (call_is_empty(&t->call)) {
            ledger_end(r->ledger, t->stub);
            task_finish(t, RDL_OK);
        } else {
            *tail = t;
            tail = &t->next;
        }
    }
    *tail = NULL;
    return o->tasks != NULL;
}

static rdl_status join_streams(stream_order *o, bool inward)
{
    rdl_stream previous = o->stream;
    for (const task *t = o->tasks; t; t = t->next) {
        rdl_stream stream = t->call.stream;
        if (stream != previous)
            TRY(inward ? order_follow(o, stream, o->stream) : order_follow(o, o->stream, stream));
        previous = stream;
    }
    return RDL_OK;
}

static void graph_is_gone(void *held)
{
    atomic_fetch_sub(&((stream_order *)held)->graphs, 1);
}

/* Until now `last` may have been a borrowed event, which graphs know nothing of. */
static rdl_status prepare_for_graphs(stream_order *o)
{
    TRY(DEVICE(o, event_create, &o->captured));
    if (o->last && o->last != o->end) {
        TRY(order_ensure_own_stream(o));
        TRY(DEVICE(o, event_wait, o->last, o->own_stream));
        TRY(DEVICE(o, event_record, o->end, o->own_stream));
    }
    o->last = o->end;
    o->ever_captured = true;
    return RDL_OK;
}

static rdl_status open_captured(stream_order *o)
{
    if (o->capture == o->state.capture)
        return o->capture_stream_id == o->state.id ? RDL_OK
                                                   : DEVICE(o, event_wait, o->captured, o->stream);
    if (!o->ever_captured)
        TRY(prepare_for_graphs(o));
    TRY(DEVICE(o, graph_hold, graph_is_gone, o, o->stream));
    atomic_fetch_add(&o->graphs, 1);
    bell_ring(o->on_capture);
    return DEVICE(o, graph_wait, o->end, o->stream);
}

static rdl_status close_captured(stream_order *o)
{
    o->capture = o->state.capture;
    o->capture_stream_id = o->state.id;
    TRY(DEVICE(o, graph_record, o->end, o->stream));
    return DEVICE(o, event_record, o->captured, o->stream);
}

rdl_status order_open(stream_order *o, bool shared)
{
    o->stream = o->tasks->call.stream;
    o->draining = false;
    TRY(DEVICE(o, stream_state, o->stream, &o->state));
    if (o->state.capture)
        TRY(open_captured(o));
    else if (o->last && (o->state.id != o->last_stream_id || o->ever_captured))
        TRY(DEVICE(o, event_wait, o->last, o->stream));
    if (o->state.thread_bound && shared) {
        TRY(order_ensure_own_stream(o));
        o->stream = o->own_stream;
    }
    o->open = true;
    return join_streams(o, true);
}

static rdl_status mark_the_end(stream_order *o, bool covered)
{
    o->last_stream_id = o->state.id;
    if (o->state.capture) {
        TRY(close_captured(o));
    } else if (!covered || o->ever_captured) {
        o->last = o->end;
        TRY(DEVICE(o, event_record, o->end, o->stream));
    }
    return join_streams(o, false);
}

rdl_status order_close(stream_order *o, roster *r, rdl_status status, bool covered)
{
    if (status != RDL_OK)
        (void)roster_fail_locally(r, status);
    rdl_status closed = o->open ? mark_the_end(o, covered) : RDL_OK;
    o->open = false;
    return status == RDL_OK && closed == RDL_OK ? RDL_OK : roster_fail_locally(r, closed);
}

void order_finish(stream_order *o, roster *r, rdl_status status)
{
    for (task *t = o->tasks, *next = NULL; t; t = next) {
        next = t->next;
        if (status == RDL_OK && o->state.capture) /* a replay is no call, and is not recorded */
            ledger_end(r->ledger, t->stub);
        task_finish(t, status);
    }
}

rdl_status order_synchronize(stream_order *o, roster *r)
{
    for (waiter w = waiter_start(NULL, true); o->last; waiter_pause(&w)) {
        bool passed = false;
        TRY(roster_error(r));
        rdl_status status = DEVICE(o, event_query, o->last, &passed);
        if (status != RDL_OK)
            return roster_fail_locally(r, status);
        if (passed)
            break;
    }
    return RDL_OK;
}

static bool is_pending(stream_order *o, device_event *event)
{
    bool passed = true;
    return event && DEVICE(o, event_query, event, &passed) == RDL_OK && !passed;
}

bool order_may_be_replaying(stream_order *o)
{
    return atomic_load(&o->graphs) > 0 && is_pending(o, o->end);
}

bool order_is_over(stream_order *o)
{
    return atomic_load(&o->graphs) == 0 && !is_pending(o, o->last);
}
