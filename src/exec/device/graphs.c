#include "exec/device/state.h"

enum {
    STALLED_LOOKS_BEFORE_FAILING = 6
};

bool graphs_are_replaying(executor *base)
{
    return order_may_be_replaying(&((device_executor *)base)->order);
}

void graphs_look(device_executor *x)
{
    graph_state *g = &x->graphs;
    bool busy = order_may_be_replaying(&x->order);
    uint64_t progress = watch_progress(x);
    bool stalled = busy && progress == g->progress;
    atomic_store(&g->stalled_looks, stalled ? atomic_load(&g->stalled_looks) + 1 : 0);
    atomic_store(&g->busy, busy);
    g->progress = progress;
}

void graphs_judge_stall(device_executor *x)
{
    roster *r = x->base.roster;
    if (atomic_load(&x->graphs.stalled_looks) < STALLED_LOOKS_BEFORE_FAILING)
        return;
    if (roster_state(r, r->rank) != MEMBER_PRESENT)
        (void)roster_fail(r, error_set(RDL_PEER_LOST,
                                       "rank %d replayed a graph after it destroyed the "
                                       "communicator",
                                       r->rank));
    for (int rank = x->origin; rank < x->origin + x->size; rank++)
        if (roster_state(r, rank) != MEMBER_PRESENT)
            (void)roster_fail_lost(r, rank);
}
