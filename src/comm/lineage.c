#include "comm/lineage.h"

#include <stdlib.h>

#include "comm/handle.h"
#include "join/council.h"
#include "join/net/reception.h"
#include "join/protocol.h"

typedef struct subset_count {
    uint64_t list;
    uint64_t count;
    struct subset_count *next;
} subset_count;

void lineage_begin(lineage *l, const invitation *own, const heritage *inherited)
{
    l->own = *own;
    l->heritage = *inherited;
    (void)door_share(inherited->door);
    (void)door_share(inherited->ancestors_door);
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
    door_release(l->heritage.ancestors_door);
    for (subset_count *s = l->subsets, *next = NULL; s; s = next) {
        next = s->next;
        free(s);
    }
}

uint64_t *lineage_subset_count(lineage *l, uint64_t list)
{
    subset_count **at = &l->subsets;
    while (*at && (*at)->list != list)
        at = &(*at)->next;
    if (!*at)
        *at = calloc(1, sizeof **at);
    if (!*at)
        return NULL;
    (*at)->list = list;
    return &(*at)->count;
}

rdl_status lineage_check_open(const lineage *l, const settings *resolved, const char *function)
{
    if (resolved->backend == BACKEND_FEDERATED)
        return error_set(RDL_UNSUPPORTED, "%s needs the native back end, or nccl", function);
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

heritage lineage_share_with_part(const lineage *l)
{
    const heritage *own = &l->heritage;
    return (heritage){.home = own->home,
                      .ancestors_door = own->ancestors_door ? own->ancestors_door : own->door};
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
