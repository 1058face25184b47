/* A runtime's lists: what the files that make and end its objects need of each other. */
#ifndef ROUNDEL_ACTOR_REGISTRY_H
#define ROUNDEL_ACTOR_REGISTRY_H

#include "actor/state.h"

/* With the runtime's `admin` lock or the site's. NULL if there is none. */
actor *runtime_find(const runtime *r, const char *name);

/* With the `admin` lock. Takes the actor off the list of subscribers, if it is on it. */
void topic_forget(topic *t, const actor *a);

/* Frees a unit that is in no list, however much of it was made. */
void unit_free(unit *u);

/* With the site's lock. Activates, and returns without waiting for the kernel. */
void unit_activate(unit *u);

/* With the site's lock. Orders it to stop, and ends the waits of all threads for it by the
 * deadline, since it cannot be freed before they have gone. */
void unit_condemn(unit *u, int64_t deadline);

/* With the site's lock. */
rdl_actor_state unit_state(unit *u);

#endif
