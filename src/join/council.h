/* How the ranks that are left of a communicator agree on its successor, though more may die.
 *
 * Each rank publishes a stance with the ranks that it has given up on, a set that only grows. The
 * leader is the first rank outside that set. It watches all others and they watch it, and each
 * takes over what the other has given up on.
 *
 *   all WAITING with one set  ->  the leader, and then all, BUILDING a communicator of the rest
 *   all BUILT                 ->  the leader, and then all, MOVED_ON to it
 *
 * If the set grows on the way, all begin again. A rank keeps the candidate that it has built until
 * it builds another, as a lost leader may have told some ranks to move on. Those never wait again
 * here, so no other candidate is begun: whoever sees them follows them.
 *
 * A start-up may also fail with no rank lost, as by a reset. The leader then has all begin again, a
 * few times.
 *
 * The leader builds only if the rest is a majority, or all the others are gone for certain. Any two
 * such sets share a rank, so a cut never leaves two successors at work. */
#ifndef ROUNDEL_JOIN_COUNCIL_H
#define ROUNDEL_JOIN_COUNCIL_H

#include "base/settings.h"
#include "join/net/door.h"
#include "join/roster.h"

typedef enum council_order {
    COUNCIL_WAIT,
    COUNCIL_BUILD, /* drop the candidate, and start a communicator of the ranks outside `own.out` */
    /* Revoke the candidate, and wait. The line to the leader has broken, and if the leader has
     * moved on meanwhile, it answers at its door again only when the candidate fails. */
    COUNCIL_RECALL,
    COUNCIL_ADOPT,  /* the candidate is the successor */
    COUNCIL_GIVE_UP /* the last start-up's error is final */
} council_order;

typedef struct council {
    stance own;
    uint64_t candidate; /* the key of the communicator that this rank has built, or 0 */
    bool hopeless;      /* the caller sets this if its last start-up would only fail again */
    /* The rest belongs to council.c. */
    roster *roster;
    doorstep *doorstep; /* NULL on one host */
    log_level log;
    int64_t patience;
    int64_t opened_at;
    int64_t warn_at;
    int64_t moved_at; /* when a stance that it watches, or its own, last changed */
    uint64_t watched; /* a digest of those */
    uint32_t heard;
} council;

/* `d` is NULL on one host. `predecessor` is the key of the communicator that this one came from.
 * Close the council after a failure too. */
rdl_status council_open(council *c, roster *r, door *d, uint64_t predecessor, uint64_t candidate,
                        const settings *resolved);
void council_close(council *c);

/* Looks at the others without waiting. An error means that this rank cannot go on. */
rdl_status council_step(council *c, council_order *order);

/* The same during a start-up, which is of no use once `own.stage` is not STANCE_BUILDING. */
rdl_status council_keep_up(council *c);

/* Ends a COUNCIL_BUILD with the new communicator's key, or 0. */
void council_report(council *c, uint64_t built);

/* Sleeps until there may be news. */
void council_wait(council *c);

/* For a rank that is in no council: tells those of its host that it has moved on. */
void council_excuse(roster *r, uint64_t successor);

#endif
