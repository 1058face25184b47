/* Residency. While any kernel is on a GPU, the application's cudaFree(), its device synchronize and
 * its first launch of a kernel wait. So all the kernels of a site share one lease:
 *
 *     unit A   |=========|  |=========|  |====|
 *     unit B       |=====|  |==|             |=====|       B left when idle, and was woken again
 *                       gap          gap          gap
 *
 * At its end the keeper thread recalls them all, waits until the device is empty, and starts those
 * that still have work, least recently started first, for as long as there is room. */
#ifndef ROUNDEL_ACTOR_KEEPER_H
#define ROUNDEL_ACTOR_KEEPER_H

#include "actor/state.h"

/* The device's site, whose keeper runs for as long as it has a user. */
rdl_status site_join(rdl_device *device, site **joined);
void site_leave(site *s);

/* False while a handler is stuck, when a call that waits for the whole device would hang too. */
bool site_may_wait(site *s);

/* Gives unused memory back, as pool_trim() does. Both take the lock themselves. */
void site_trim(site *s, bool all);

/* With the site's lock: starts every unit that wants a lease and has room. */
void site_schedule(site *s);

/* With the site's lock, which it lets go of meanwhile: waits for `done`, or returns false at
 * the deadline or the unit's last call. */
bool site_await(unit *u, bool (*done)(unit *), int64_t deadline);
bool unit_is_away(unit *u);

/* A hold keeps a unit off the device. Both need the site's lock, and neither waits. */
void unit_hold(unit *u);
void unit_release(unit *u);

/* Waits for a held or deactivated unit to leave. The error names it. Needs the site's lock. */
rdl_status unit_await_departure(unit *u, int64_t deadline);

void actor_wake(actor *a) __attribute__((cold));

/* After a send or a receive has moved its count. That store and these loads are sequentially
 * consistent. So either this sees that the kernel has left, or the keeper, which watches for as
 * long as one is out, sees the new count afterwards. */
static inline void actor_nudge(actor *a)
{
    if (word_load(&a->control->left) == atomic_load(&a->unit->ticket))
        actor_wake(a);
}

#endif
