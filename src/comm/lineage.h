/* What ties a communicator to the one that it has shrunk or grown from, and to its own successor.
 * It has one at most. */
#ifndef ROUNDEL_COMM_LINEAGE_H
#define ROUNDEL_COMM_LINEAGE_H

#include "join/invitation.h"
#include "join/net/door.h"
#include "join/roster.h"

/* Where newcomers call. */
typedef enum origin {
    ORIGIN_NONE,
    ORIGIN_ID,
    ORIGIN_LAUNCHER
} origin;

/* What a successor takes over. */
typedef struct heritage {
    origin origin;
    rdl_unique_id id;
    address home;         /* where other hosts reach this rank; zeros if none ever has */
    door *door;           /* NULL if the job has never spanned hosts */
    door *ancestors_door; /* of the job that this is a part of, which must not pass for dead */
    uint64_t predecessor; /* its key, or 0 */
} heritage;

typedef enum standing {
    STANDING_OPEN,
    STANDING_SUCCEEDED,
    STANDING_WITHDRAWN
} standing;

typedef struct lineage {
    invitation own;
    heritage heritage;
    _Atomic int standing;
    rank_set left_out; /* by the successor */
    /* A successor that this rank has built, and does not know the others to have taken. */
    rdl_comm *candidate;
    uint64_t candidate_key;
    struct reception *reception; /* open from the first call to grow */
    uint64_t reception_key;
    struct subset_count *subsets; /* how often each list has been made a communicator */
} lineage;

void lineage_begin(lineage *l, const invitation *own, const heritage *inherited);
void lineage_end(lineage *l);

/* Refuses if there can be no successor any more. */
rdl_status lineage_check_open(const lineage *l, const settings *resolved, const char *function);
heritage lineage_bequeath(const lineage *l);
heritage lineage_share_with_part(const lineage *l);

/* Hands the candidate over as the successor, unless this rank has withdrawn meanwhile. */
rdl_status lineage_succeed(lineage *l, const rank_set *left_out, rdl_comm **successor);

/* For a rank that goes on without it: whoever has taken it must not count this rank as dead. */
void lineage_drop_candidate(lineage *l);

/* From any thread. Does nothing once there is a successor. */
void lineage_withdraw(lineage *l, roster *r);

/* The count for the list with this hash, which starts at 0; NULL if memory has run out. */
uint64_t *lineage_subset_count(lineage *l, uint64_t list);

void lineage_close_reception(lineage *l);

/* Revokes and destroys a communicator that no user has seen, and leaves the error text alone. */
void lineage_discard(rdl_comm *unseen);

#endif
