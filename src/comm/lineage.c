#include "comm/lineage.h"

#include "comm/handle.h"
#include "join/council.h"
#include "join/net/reception.h"
#include "join/protocol.h"

void lineage_begin(lineage *l, const invitation *own, const heritage *inherited)
{
    l->own = *own;
    l->heritage = *inherited;
    (void)door_share(inherited->door);
}

void lineage_discard(rdl_comm *unseen)
{
    if (!unseen)
        return;
    verdict kept = verdict_of(RDL_ABORTED);
    (void)rdl_comm_revoke(unseen);
    (void)rdl_comm_destroy(unseen);
    (void)verdict_status(&kept);
}

void lineage_close_reception(lineage *l)
{
    reception_close(l->reception);
    l->reception = NULL;
    l->reception_key = 0;
}

void lineage_end(lineage *l)
{
    lineage_close_reception(l);
    lineage_discard(l->candidate);
    door_release(l->heritage.door);
}

rdl_status lineage_check_open(const lineage *l, const settings *resolved, const char *function)
{
    if (resolved->backend > BACKEND_NATIVE)
        return error_set(RDL_UNSUPPORTED, "%s needs the native back end", function);
    int state = atomic_load(&l->standing);
    if (state == STANDING_OPEN)
        return RDL_OK;
    return error_set(RDL_INVALID_USAGE, "%s: %s", function,
                     state == STANDING_SUCCEEDED
                         ? "this communicator has been shrunk or grown already; use the new one"
                         : "this rank has left the job, by an abort or a shrink that failed; "
                           "rdl_comm_revoke() ends the calls and lets it stay");
}

heritage lineage_bequeath(const lineage *l)
{
    heritage next = l->heritage;
    next.predecessor = invitation_key(&l->own);
    return next;
}

rdl_status lineage_succeed(lineage *l, const rank_set *left_out, rdl_comm **successor)
{
    int open = STANDING_OPEN;
    l->left_out = *left_out;
    /* Releases `left_out` to queries from other threads. */
    if (!atomic_compare_exchange_strong(&l->standing, &open, STANDING_SUCCEEDED))
        return error_set(RDL_ABORTED, "this rank aborted the communicator");
    *successor = l->candidate;
    l->candidate = NULL;
    return RDL_OK;
}

void lineage_drop_candidate(lineage *l)
{
    communicator *candidate = NULL;
    if (l->candidate && handle_visit(l->candidate, &candidate) == RDL_OK) {
        council_excuse(&candidate->roster, 0);
        handle_end_visit(l->candidate);
    }
    lineage_discard(l->candidate);
    l->candidate = NULL;
    l->candidate_key = 0;
}

void lineage_withdraw(lineage *l, roster *r)
{
    int open = STANDING_OPEN;
    if (!atomic_compare_exchange_strong(&l->standing, &open, STANDING_WITHDRAWN))
        return;
    atomic_store(&r->self->withdrawn, true);
    roster_wake_everyone(r);
    door_shut(l->heritage.door);
}
