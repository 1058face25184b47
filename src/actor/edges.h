/* Queues from actor to actor. Their cells are in device memory. Their counts are in host memory,
 * where the keeper can see that an actor which is away has something to do. */
#ifndef ROUNDEL_ACTOR_EDGES_H
#define ROUNDEL_ACTOR_EDGES_H

#include "actor/state.h"

/* These need the runtime's `admin` lock, and take the site's. */
rdl_status edges_check_port(const actor *from, int port);
rdl_status edges_link(actor *from, uint32_t port, actor *to);
void edges_sever(actor *from, uint32_t port, actor *to);

/* Returns when the actor's next message will go by its present edges. */
void edges_publish(actor *from);

/* These need the site's lock, and the actor's kernel away. The first lets go of outlets that lead
 * nowhere and of inlets that have run dry, and the second of all. */
void edges_prune(actor *a);
void edges_drop(actor *a);

/* For an actor whose kernel will not leave: cuts it off, and leaks what the kernel still uses. */
void edges_abandon(actor *a);

#endif
