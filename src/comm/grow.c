/* Admitting newcomers, as the job's ranks see it (join/net/reception.h). */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "comm/group.h"
#include "comm/handle.h"
#include "join/council.h"
#include "join/net/network.h"
#include "join/net/reception.h"

#define TIME_BETWEEN_COUNTS (10 * MILLISECOND)
#define TIME_FOR_A_RANK (10 * MILLISECOND) /* in start-up, beyond the setting heartbeat */
/* Until a rank has called in, it has nobody to tell that it gives up. */
#define TIME_TO_CALL_IN (50 * MILLISECOND)

typedef struct proposal {
    int32_t least;
    int32_t most;
    int32_t has_id;
    rdl_unique_id id;
} proposal;

typedef struct tally {
    int32_t waiting;
    int32_t expired;
} tally;

/* Rank 0's word on the grown communicator. */
typedef struct plan {
    uint64_t salt;
    address host;
} plan;

typedef struct growth {
    communicator *comm;
    settings settings;
    proposal terms;
    heritage heritage;
    invitation job;
    int32_t keys[RECEPTION_MOST_WAITING];
    tally *tallies; /* by rank */
    int waiting;    /* at all hosts */
    int64_t deadline;
    int64_t admitted_at;
} growth;

static rdl_status gather(growth *g, const void *own, size_t bytes, void **all)
{
    *all = calloc((size_t)g->comm->roster.size, bytes); /* the caller frees it in any case */
    if (!*all)
        return roster_fail_locally(&g->comm->roster, error_no_memory("growth"));
    return communicator_gather(g->comm, CALL_FOR_GROWTH, own, *all, bytes);
}

static rdl_status compare_terms(growth *g, const proposal *all)
{
    roster *r = &g->comm->roster;
    for (int rank = r->size - 1; rank >= 0; rank--) {
        const proposal *p = &all[rank];
        if (p->least != all->least || p->most != all->most)
            return roster_fail(r, error_set(RDL_MISMATCH,
                                            "the number of newcomers differs: rank 0 takes %d to "
                                            "%d, but rank %d takes %d to %d",
                                            all->least, all->most, rank, p->least, p->most));
        if (p->has_id) {
            g->heritage.origin = ORIGIN_ID;
            g->heritage.id = p->id;
        }
    }
    REQUIRE(g->heritage.origin != ORIGIN_NONE,
            "this communicator has no address for newcomers, so a rank must give a unique id");
    return RDL_OK;
}

static rdl_status agree_on_terms(growth *g)
{
    void *all = NULL;
    rdl_status status = gather(g, &g->terms, sizeof g->terms, &all);
    if (status == RDL_OK)
        status = compare_terms(g, all);
    free(all);
    return status;
}

static bool is_first_at_its_address(const roster *r)
{
    if (!r->network)
        return r->rank == 0;
    address own = network_address_of(r->network, r->rank);
    for (int rank = 0; rank < r->rank; rank++)
        if (memcmp(network_address_of(r->network, rank).ip, own.ip, sizeof own.ip) == 0)
            return false;
    return true;
}

static rdl_status find_job(growth *g)
{
    const rdl_unique_id *id = g->heritage.origin == ORIGIN_ID ? &g->heritage.id : NULL;
    return invitation_for_newcomers(id, &g->settings, false, &g->job);
}

/* It stays open from call to call, so a poll asks no name server and turns no newcomer away. */
static rdl_status open_reception(growth *g)
{
    lineage *l = &g->comm->lineage;
    uint64_t key = g->heritage.origin;
    for (size_t i = 0; i < sizeof g->heritage.id.bytes; i++)
        key = hash_add(key, g->heritage.id.bytes[i]);
    if (key == l->reception_key)
        return RDL_OK;
    lineage_close_reception(l);
    TRY(find_job(g));
    if (is_first_at_its_address(&g->comm->roster)) {
        rdl_status status = reception_open(&g->job, &g->settings, &l->heritage.home,
                                           g->comm->roster.rank == 0, &l->reception);
        if (status != RDL_OK)
            return roster_fail_locally(&g->comm->roster, status);
    }
    l->reception_key = key;
    return RDL_OK;
}

static rdl_status count_newcomers(growth *g, int64_t pause, bool *expired)
{
    roster *r = &g->comm->roster;
    reception *desk = g->comm->lineage.reception;
    tally own = {.expired = clock_now() > g->deadline};
    rdl_status status = desk ? reception_poll(desk, pause, g->keys, &own.waiting) : RDL_OK;
    if (status != RDL_OK)
        return roster_fail_locally(r, status);
    free(g->tallies);
    TRY(gather(g, &own, sizeof own, (void **)&g->tallies));
    g->waiting = 0;
    for (int rank = 0; rank < r->size; rank++) {
        g->waiting += g->tallies[rank].waiting;
        *expired |= g->tallies[rank].expired;
    }
    return RDL_OK;
}

static rdl_status await_newcomers(growth *g)
{
    int64_t hook_ran_at = clock_now();
    int64_t warn_at = g->comm->roster.rank == 0 ? clock_deadline(g->settings.warn_after) : FOREVER;
    for (int64_t pause = 0;; pause = TIME_BETWEEN_COUNTS) {
        bool expired = false;
        TRY(count_newcomers(g, pause, &expired));
        if (g->waiting >= g->terms.least && !(expired && g->admitted_at))
            return RDL_OK;
        if (expired)
            return error_set(RDL_TIMEOUT, "growth timed out: %d of %d newcomers have come",
                             g->waiting, g->terms.least);
        if (clock_now() > warn_at) {
            warn_at = FOREVER;
            log_line(g->settings.log, LOG_WARN, 0, "growth is still waiting: %d of %d have come",
                     g->waiting, g->terms.least);
        }
        wait_run_hook(&hook_ran_at);
    }
}

/* A job that has had one host learns only now how others reach it. */
static rdl_status draft_plan(const growth *g, plan *own)
{
    own->host = g->heritage.home;
    TRY(invitation_random(&own->salt, sizeof own->salt));
    if (!address_is_any(&own->host) && !address_is_loopback(&own->host))
        return RDL_OK;
    if (!g->job.exact)
        return address_choose(g->settings.interface, &own->host);
    own->host = g->job.hosts[0];
    return RDL_OK;
}

static rdl_status agree_on_plan(growth *g, plan *agreed)
{
    void *all = NULL;
    memset(agreed, 0, sizeof *agreed);
    rdl_status status = find_job(g);
    if (status == RDL_OK && g->comm->roster.rank == 0)
        status = draft_plan(g, agreed);
    if (status == RDL_OK)
        status = gather(g, agreed, sizeof *agreed, &all);
    if (status == RDL_OK)
        memcpy(agreed, all, sizeof *agreed);
    free(all);
    return status;
}

/* How many go before this rank's newcomer `index`: by key, then by host, then by arrival. */
static int place_of(const growth *g, const int32_t *keys, int stride, int index)
{
    const roster *r = &g->comm->roster;
    const int32_t *own = &keys[r->rank * stride + index];
    int place = 0;
    for (int rank = 0; rank < r->size; rank++)
        for (int i = 0; i < g->tallies[rank].waiting; i++) {
            const int32_t *other = &keys[rank * stride + i];
            place += *other < *own || (*other == *own && other < own);
        }
    return place;
}

static rdl_status admit(growth *g, const plan *agreed, int size)
{
    const roster *r = &g->comm->roster;
    int stride = 0;
    for (int rank = 0; rank < r->size; rank++)
        stride = g->tallies[rank].waiting > stride ? g->tallies[rank].waiting : stride;
    void *keys = NULL;
    rdl_status status = gather(g, g->keys, (size_t)stride * sizeof *g->keys, &keys);
    for (int i = 0; status == RDL_OK && i < g->tallies[r->rank].waiting; i++) {
        admission a = {
            agreed->salt, size, r->size + place_of(g, keys, stride, i), agreed->host, {0}};
        if (a.rank < size)
            reception_admit(g->comm->lineage.reception, i, &a);
    }
    free(keys);
    return status;
}

static rdl_status error_of_old_or_new_ranks(void *context)
{
    const growth *g = context;
    reception *desk = g->comm->lineage.reception;
    TRY(roster_error(&g->comm->roster));
    return desk && clock_now() - g->admitted_at > TIME_TO_CALL_IN ? reception_check(desk) : RDL_OK;
}

/* A start-up that fails leaves no candidate, and is no error yet. */
static rdl_status build_candidate(growth *g)
{
    communicator *comm = g->comm;
    roster *r = &comm->roster;
    int room =
        ROSTER_MAX_RANKS - r->size < g->terms.most ? ROSTER_MAX_RANKS - r->size : g->terms.most;
    communicator_request request = {.rank = r->rank,
                                    .size = r->size + (g->waiting < room ? g->waiting : room),
                                    .device = comm->device,
                                    .settings = &g->settings,
                                    .parent = r,
                                    .heritage = g->heritage,
                                    .interrupted = error_of_old_or_new_ranks,
                                    .context = g};
    request.start_timeout = g->settings.heartbeat + request.size * TIME_FOR_A_RANK;
    plan agreed;
    TRY(agree_on_plan(g, &agreed));
    TRY(invitation_derive(&g->job, agreed.salt, agreed.host, &g->settings, false,
                          &request.invitation));
    TRY(admit(g, &agreed, request.size));
    g->admitted_at = clock_now();
    if (communicator_create(&request, &comm->lineage.candidate) == RDL_OK)
        comm->lineage.candidate_key = invitation_key(&request.invitation);
    else if (r->rank == 0 && !roster_has_failed(r))
        log_line(g->settings.log, LOG_WARN, 0, "newcomers could not join: %s", rdl_last_error());
    return RDL_OK;
}

static rdl_status meet(growth *g, bool *all_have_built)
{
    char built[ROSTER_MAX_RANKS];
    char own = g->comm->lineage.candidate ? 1 : 0;
    TRY(communicator_gather(g->comm, CALL_FOR_GROWTH, &own, built, 1));
    *all_have_built = !memchr(built, 0, (size_t)g->comm->roster.size);
    return RDL_OK;
}

/* Past the first meeting, this rank knows whether all have the candidate, and if so takes it. A
 * rank that fails in that meeting keeps it for its shrink, which follows those that got past
 * (join/council.h). Past the second, all have taken it, and only then may newcomers count on it. */
static rdl_status take_in(growth *g, rdl_comm **grown)
{
    lineage *l = &g->comm->lineage;
    bool built = false;
    rdl_status status = build_candidate(g);
    if (status == RDL_OK)
        status = meet(g, &built);
    if (status == RDL_OK && !built) {
        lineage_drop_candidate(l);
        if (l->reception)
            reception_dismiss(l->reception);
        return RDL_OK;
    }
    if (status == RDL_OK) {
        council_excuse(&g->comm->roster, l->candidate_key);
        status = lineage_succeed(l, &(rank_set){{0}}, grown);
    }
    if (status == RDL_OK && meet(g, &built) == RDL_OK && l->reception)
        reception_confirm(l->reception);
    lineage_close_reception(l);
    if (status == RDL_OK)
        return RDL_OK;
    status = roster_fail_locally(&g->comm->roster, status);
    if (l->candidate)
        (void)rdl_comm_revoke(l->candidate);
    return roster_fail(&g->comm->roster, status);
}

static rdl_status grow(growth *g, const rdl_unique_id *id, const rdl_config *config,
                       rdl_comm **grown)
{
    communicator *comm = g->comm;
    REQUIRE(g->terms.least >= 0 && g->terms.most >= g->terms.least && g->terms.most > 0,
            "rdl_comm_grow: cannot admit at least %d and at most %d newcomers", g->terms.least,
            g->terms.most);
    REQUIRE(comm->roster.size + (g->terms.least > 0 ? (int64_t)g->terms.least : 1) <=
                ROSTER_MAX_RANKS,
            "a communicator has at most %d ranks", ROSTER_MAX_RANKS);
    TRY(roster_error(&comm->roster));
    TRY(lineage_check_open(&comm->lineage, &comm->settings, "rdl_comm_grow"));
    if (network_absence())
        return error_set(RDL_UNSUPPORTED, "this Roundel cannot grow: %s", network_absence());
    TRY(communicator_inherit_settings(comm, config, &g->settings));
    if (id) {
        TRY(invitation_from_id(id, &g->settings, false, &g->job));
        g->terms.has_id = true;
        g->terms.id = *id;
    }
    g->heritage = lineage_bequeath(&comm->lineage);
    TRY(agree_on_terms(g));
    TRY(open_reception(g));
    g->deadline = clock_deadline(g->settings.timeout);
    do {
        TRY(await_newcomers(g));
        if (g->waiting > 0)
            TRY(take_in(g, grown));
    } while (!*grown && g->terms.least > 0);
    return RDL_OK;
}

rdl_status rdl_comm_grow(rdl_comm *comm, const rdl_unique_id *id, int least, int most,
                         const rdl_config *config, rdl_comm **grown)
{
    growth g = {.terms = {.least = least, .most = most}};
    REQUIRE(grown, "rdl_comm_grow: `grown` is NULL");
    *grown = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter(comm, &g.comm));
    rdl_status status = grow(&g, id, config, grown);
    free(g.tallies);
    return handle_exit(comm, status);
}
