/* The host's ends of an actor's queues, as topics and checkpoints need them. */
#ifndef ROUNDEL_ACTOR_MESSAGES_H
#define ROUNDEL_ACTOR_MESSAGES_H

#include "actor/state.h"

/* A wait that reads no clock until it has spun for a while. */
typedef struct patience {
    waiter waiter;
    int64_t timeout;
    int64_t deadline; /* 0 until it is needed */
} patience;

static inline patience patience_for(int64_t timeout)
{
    return (patience){.waiter = {.spins = timeout < 50 * MICROSECOND ? 0 : 512},
                      .timeout = timeout};
}

/* Pauses, or returns false once the time is up. */
static inline bool patience_lasts(patience *p)
{
    if (p->waiter.pauses >= p->waiter.spins && p->timeout != RDL_FOREVER) {
        if (!p->deadline)
            p->deadline = clock_deadline(p->timeout);
        if (p->timeout == 0 || clock_now() >= p->deadline)
            return false;
    }
    waiter_pause(&p->waiter);
    return true;
}

/* Whether the wait has been long enough for a look under the site's lock. */
static inline bool patience_is_thin(const patience *p)
{
    return p->waiter.nap > 0;
}

/* ---- send.c --------------------------------------------------------------------------------- */

rdl_status message_check(const actor *a, const rdl_message *message);

/* An error if the actor has messages that it cannot take, because one further on has failed. */
rdl_status actor_check_flow(actor *a);

/* Gives each its id, and its stamp if it asks for one. */
void messages_label(runtime *r, rdl_message *messages, size_t count);

/* Moves the runtime's hybrid logical clock past `seen`, and returns its time. */
uint64_t runtime_tick(runtime *r, uint64_t seen);

/* With the actor's `sending` lock. The room is 0 for an error, and at most `wanted`. */
rdl_status input_room(actor *a, size_t wanted, size_t *room);
void input_put(actor *a, const rdl_message *messages, size_t count);

/* Sends messages that have been checked and labelled. */
rdl_status input_send(actor *a, const rdl_message *messages, size_t count, patience *wait,
                      size_t *sent);

/* ---- receive.c: these need the actor's `receiving` lock ------------------------------------- */

/* A stash holds as many replies as the queue. Only the slot's part of a record is there. */
rdl_status stash_reserve(actor *a);
void *stash_at(const actor *a, uint32_t index);
void stash_add(actor *a, const record *reply);

#endif
