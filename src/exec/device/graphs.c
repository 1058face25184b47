#include "exec/device/state.h"

enum {
    STALLED_LOOKS_BEFORE_FAILING = 6
};

static void graph_is_gone(void *held)
{
    atomic_fetch_sub(&((graph_state *)held)->alive, 1);
}

/* Until now `last` may have been the site's event, which graphs know nothing of. */
static rdl_status prepare_for_graphs(device_executor *x)
{
    TRY(DEVICE(x, event_create, &x->graphs.captured));
    if (x->last && x->last != x->end) {
        TRY(own_stream_ensure(x));
        TRY(DEVICE(x, event_wait, x->last, x->own_stream));
        TRY(DEVICE(x, event_record, x->end, x->own_stream));
    }
    x->last = x->end;
    x->graphs.ever = true;
    return RDL_OK;
}

rdl_status graphs_open_batch(device_executor *x)
{
    graph_state *g = &x->graphs;
    if (g->capture == x->stream_state.capture)
        return g->stream_id == x->stream_state.id ? RDL_OK
                                                  : DEVICE(x, event_wait, g->captured, x->stream);
    if (!g->ever)
        TRY(prepare_for_graphs(x));
    TRY(DEVICE(x, graph_hold, graph_is_gone, g, x->stream));
    atomic_fetch_add(&g->alive, 1);
    bell_ring(&x->pages[x->rank].keeper_bell);
    return DEVICE(x, graph_wait, x->end, x->stream);
}

rdl_status graphs_close_batch(device_executor *x)
{
    graph_state *g = &x->graphs;
    g->capture = x->stream_state.capture;
    g->stream_id = x->stream_state.id;
    TRY(DEVICE(x, graph_record, x->end, x->stream));
    return DEVICE(x, event_record, g->captured, x->stream);
}

bool graphs_are_replaying(executor *base)
{
    device_executor *x = (device_executor *)base;
    bool passed = true;
    return atomic_load(&x->graphs.alive) > 0 && DEVICE(x, event_query, x->end, &passed) == RDL_OK &&
           !passed;
}

void graphs_look(device_executor *x)
{
    graph_state *g = &x->graphs;
    bool passed = !graphs_are_replaying(&x->base);
    uint64_t progress = watch_progress(x);
    bool stalled = !passed && progress == g->progress;
    atomic_store(&g->stalled_looks, stalled ? atomic_load(&g->stalled_looks) + 1 : 0);
    atomic_store(&g->busy, !passed);
    g->progress = progress;
}

void graphs_judge_stall(device_executor *x)
{
    roster *r = x->base.roster;
    if (atomic_load(&x->graphs.stalled_looks) < STALLED_LOOKS_BEFORE_FAILING)
        return;
    if (roster_state(r, x->rank) != MEMBER_PRESENT)
        (void)roster_fail(r, error_set(RDL_PEER_LOST,
                                       "rank %d replayed a graph after it destroyed the "
                                       "communicator",
                                       x->rank));
    for (int rank = 0; rank < x->size; rank++)
        if (roster_state(r, rank) != MEMBER_PRESENT)
            (void)roster_fail_lost(r, rank);
}
