/* Going on with fewer ranks: those that agree in a council, or those that the caller lists. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "comm/group.h"
#include "comm/handle.h"
#include "join/council.h"
#include "join/net/network.h"
#include "join/protocol.h"

/* A listed rank that has left the parent may only be quicker, and have its subset already. */
#define TIME_TO_CATCH_UP (500 * MILLISECOND)

enum {
    /* So that a shrink and a subset of the same ranks never meet. */
    SALT_OF_A_SHRINK = 1,
    SALT_OF_A_SUBSET
};

rdl_status rdl_comm_revoke(rdl_comm *comm)
{
    communicator *self = NULL;
    TRY(handle_visit(comm, &self));
    communicator_end_by(self, RDL_REVOKED, "revoked");
    handle_end_visit(comm);
    return RDL_OK;
}

typedef rdl_status rank_finder(communicator *comm, rank_set *found);

static rdl_status find_failed(communicator *comm, rank_set *found)
{
    roster *r = &comm->roster;
    (void)roster_find_dead(r);
    for (int rank = 0; rank < r->size; rank++)
        if (roster_state(r, rank) == MEMBER_DEAD || roster_lost(r) == rank)
            rank_set_add(found, rank);
    return RDL_OK;
}

static rdl_status find_excluded(communicator *comm, rank_set *found)
{
    if (atomic_load(&comm->lineage.standing) != STANDING_SUCCEEDED)
        return error_set(RDL_INVALID_USAGE, "the communicator has not been shrunk");
    *found = comm->lineage.left_out;
    return RDL_OK;
}

static rdl_status list_ranks(rdl_comm *comm, rank_finder *find, int *ranks, int capacity,
                             int *count)
{
    communicator *self = NULL;
    rank_set found = {{0}};
    REQUIRE(count && capacity >= 0 && (ranks || capacity == 0),
            "`ranks` or `count` is NULL, or `capacity` is negative");
    TRY(handle_visit(comm, &self));
    rdl_status status = find(self, &found);
    *count = 0;
    for (int rank = 0; rank < self->roster.size; rank++) {
        if (!rank_set_has(&found, rank))
            continue;
        if (*count < capacity)
            ranks[*count] = rank;
        ++*count;
    }
    handle_end_visit(comm);
    return status;
}

rdl_status rdl_comm_failed_ranks(rdl_comm *comm, int *ranks, int capacity, int *count)
{
    return list_ranks(comm, find_failed, ranks, capacity, count);
}

rdl_status rdl_comm_excluded_ranks(rdl_comm *comm, int *ranks, int capacity, int *count)
{
    return list_ranks(comm, find_excluded, ranks, capacity, count);
}

/* Fills in all that follows from the members, who include this rank. */
static rdl_status plan_for(const communicator *comm, const int *ranks, int count, uint64_t salt,
                           communicator_request *request)
{
    const roster *r = &comm->roster;
    bool one_host = true;
    for (int i = 0; i < count; i++) {
        salt = hash_add(salt, (uint64_t)ranks[i]);
        one_host &= roster_is_near(r, ranks[i]);
        request->rank = ranks[i] == r->rank ? i : request->rank;
    }
    request->size = count;
    request->device = comm->device;
    request->parent = r;
    address first = r->network ? network_address_of(r->network, ranks[0]) : (address){.port = 0};
    return invitation_derive(&comm->lineage.own, salt, first, request->settings, one_host,
                             &request->invitation);
}

typedef struct shrinking {
    communicator *comm;
    settings settings;
    council council;
    verdict dismissal; /* the council's error, if it came during a start-up */
    verdict setback;   /* of the last start-up */
    int ranks[ROSTER_MAX_RANKS];
    rank_set left_out; /* by the candidate */
} shrinking;

static rdl_status keep_up(void *context)
{
    shrinking *s = context;
    if (s->dismissal.status == RDL_OK)
        s->dismissal = verdict_of(council_keep_up(&s->council));
    if (s->dismissal.status == RDL_OK && s->council.own.stage == STANCE_BUILDING)
        return RDL_OK;
    return error_set(RDL_PEER_LOST, "a rank was lost during the shrink");
}

/* The council minds the time, as it alone can tell whom to give up on. */
static rdl_status build_candidate(shrinking *s)
{
    lineage *l = &s->comm->lineage;
    communicator_request request = {.settings = &s->settings,
                                    .start_timeout = FOREVER,
                                    .heritage = lineage_bequeath(l),
                                    .interrupted = keep_up,
                                    .context = s};
    int count = 0;
    s->left_out = s->council.own.out;
    for (int rank = 0; rank < s->comm->roster.size; rank++)
        if (!rank_set_has(&s->left_out, rank))
            s->ranks[count++] = rank;
    lineage_drop_candidate(l);
    TRY(plan_for(s->comm, s->ranks, count, hash_add(SALT_OF_A_SHRINK, s->council.own.retries),
                 &request));
    s->setback = verdict_of(communicator_create(&request, &l->candidate));
    l->candidate_key = l->candidate ? invitation_key(&request.invitation) : 0;
    TRY(verdict_status(&s->dismissal));
    s->council.hopeless = s->setback.status != RDL_OK && s->setback.status != RDL_PEER_LOST &&
                          s->setback.status != RDL_SYSTEM_ERROR;
    council_report(&s->council, l->candidate_key);
    return RDL_OK;
}

static rdl_status sit_in_council(shrinking *s, rdl_comm **rest)
{
    for (int64_t hook_ran_at = clock_now();;) {
        council_order order = COUNCIL_WAIT;
        TRY(council_step(&s->council, &order));
        if (order == COUNCIL_RECALL)
            (void)rdl_comm_revoke(s->comm->lineage.candidate);
        switch (order) {
        case COUNCIL_RECALL:
        case COUNCIL_WAIT:
            council_wait(&s->council);
            wait_run_hook(&hook_ran_at);
            break;
        case COUNCIL_BUILD:
            TRY(build_candidate(s));
            break;
        case COUNCIL_ADOPT:
            return lineage_succeed(&s->comm->lineage, &s->left_out, rest);
        case COUNCIL_GIVE_UP:
            TRY(verdict_status(&s->setback));
            return error_set(RDL_PEER_LOST, "another rank could not start the new communicator");
        }
    }
}

static rdl_status shrink(shrinking *s, const rdl_config *config, rdl_comm **rest)
{
    communicator *comm = s->comm;
    lineage *l = &comm->lineage;
    TRY(lineage_check_open(l, &comm->settings, "rdl_comm_shrink"));
    TRY(communicator_inherit_settings(comm, config, &s->settings));
    communicator_end_by(comm, RDL_REVOKED, "revoked");
    lineage_close_reception(l);
    rdl_status status = council_open(&s->council, &comm->roster, l->heritage.door,
                                     l->heritage.predecessor, l->candidate_key, &s->settings);
    if (status == RDL_OK)
        status = sit_in_council(s, rest);
    verdict outcome = verdict_of(status);
    council_close(&s->council);
    if (status != RDL_OK) {
        lineage_withdraw(l, &comm->roster);
        lineage_discard(l->candidate);
        l->candidate = NULL;
    }
    return verdict_status(&outcome);
}

rdl_status rdl_comm_shrink(rdl_comm *comm, const rdl_config *config, rdl_comm **rest)
{
    communicator *self = NULL;
    REQUIRE(rest, "rdl_comm_shrink: `rest` is NULL");
    *rest = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter_when_free(comm, &self));
    shrinking *s = calloc(1, sizeof *s);
    if (!s)
        return handle_exit(comm, error_no_memory("a shrink"));
    s->comm = self;
    rdl_status status = shrink(s, config, rest);
    free(s);
    return handle_exit(comm, status);
}

typedef struct selection {
    roster *parent;
    rank_set listed;
    uint64_t hash;
    int64_t one_left_at; /* 0 if none has */
} selection;

static rdl_status select_ranks(selection *s, const int *ranks, int count)
{
    const roster *r = s->parent;
    REQUIRE(ranks && count >= 1, "rdl_comm_subset: the list of ranks is NULL or empty");
    for (int i = 0; i < count; i++) {
        REQUIRE(ranks[i] >= 0 && ranks[i] < r->size, "there is no rank %d among %d", ranks[i],
                r->size);
        REQUIRE(!rank_set_has(&s->listed, ranks[i]), "rank %d is listed twice", ranks[i]);
        rank_set_add(&s->listed, ranks[i]);
        s->hash = hash_add(s->hash + 1, (uint64_t)ranks[i]);
    }
    REQUIRE(rank_set_has(&s->listed, r->rank), "rank %d is not in the list, so it must not call",
            r->rank);
    return RDL_OK;
}

static rdl_status error_of_selection(void *context)
{
    selection *s = context;
    roster *r = s->parent;
    int left = -1;
    (void)roster_find_dead(r);
    for (int rank = 0; rank < r->size; rank++) {
        if (!rank_set_has(&s->listed, rank))
            continue;
        if (roster_state(r, rank) == MEMBER_DEAD)
            return error_set(RDL_PEER_LOST, "rank %d of the old communicator has died", rank);
        if (roster_state(r, rank) == MEMBER_LEFT || atomic_load(&r->members[rank]->withdrawn))
            left = rank;
    }
    if (atomic_load(&r->self->withdrawn))
        return error_set(RDL_ABORTED, "rank %d aborted the communicator", r->rank);
    if (left >= 0 && s->one_left_at == 0)
        s->one_left_at = clock_now();
    if (left >= 0 && clock_now() - s->one_left_at > TIME_TO_CATCH_UP)
        return error_set(RDL_PEER_LOST, "rank %d of the old communicator has left it", left);
    return RDL_OK;
}

static rdl_status make_subset(communicator *comm, const int *ranks, int count,
                              const rdl_config *config, rdl_comm **part)
{
    selection s = {.parent = &comm->roster};
    settings resolved;
    if (comm->settings.backend == BACKEND_FEDERATED)
        return error_set(RDL_UNSUPPORTED, "rdl_comm_subset needs the native back end, or nccl");
    TRY(select_ranks(&s, ranks, count));
    TRY(communicator_inherit_settings(comm, config, &resolved));
    communicator_request request = {.settings = &resolved,
                                    .start_timeout = resolved.timeout,
                                    .heritage = lineage_share_with_part(&comm->lineage),
                                    .interrupted = error_of_selection,
                                    .context = &s};
    uint64_t *made = lineage_subset_count(&comm->lineage, s.hash);
    if (!made)
        return error_no_memory("a subset");
    TRY(plan_for(comm, ranks, count, SALT_OF_A_SUBSET + *made, &request));
    TRY(error_of_selection(&s));
    rdl_status status = communicator_create(&request, part);
    *made += status == RDL_OK;
    if (status == RDL_OK || strstr(rdl_last_error(), "of the old communicator"))
        return status;
    return error_set(status, "numbering the listed ranks from 0: %s", rdl_last_error());
}

rdl_status rdl_comm_subset(rdl_comm *comm, const int *ranks, int count, const rdl_config *config,
                           rdl_comm **part)
{
    communicator *self = NULL;
    REQUIRE(part, "rdl_comm_subset: `part` is NULL");
    *part = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter_when_free(comm, &self));
    return handle_exit(comm, make_subset(self, ranks, count, config, part));
}
