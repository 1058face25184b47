/* A unit's side of residency: whether it wants a lease, starting one, and taking note of its end.
 * The caller holds the site's lock. keeper.h decides when. */
#ifndef ROUNDEL_ACTOR_LEASE_H
#define ROUNDEL_ACTOR_LEASE_H

#include "actor/state.h"

/* Sets and clears orders in every member's control block. */
void unit_order(unit *u, uint64_t set, uint64_t clear);
bool unit_has_order(const unit *u, uint64_t orders);

/* Only the first failure counts. */
void unit_fail(unit *u, rdl_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Messages that wait for the actor, from the host and from other actors. */
uint64_t actor_waiting(const actor *a);

bool lease_is_wanted(unit *u, int64_t now);
void lease_start(unit *u, int64_t span);

/* Notices that the kernel has left, and that a unit which was told to stop has done so. */
void lease_reap(unit *u);

/* Whether the unit's kernel has ended altogether. This is also how a fault comes to light. */
bool lease_has_settled(unit *u);

/* The failed unit, if any, that keeps this one from its next message: itself, or one at the end of
 * a run of full connections. The second gives its failure as this one's error. */
const unit *unit_blocker(unit *u);
rdl_status unit_check_flow(unit *u);

#endif
