/* All-to-all-v among processes that share a GPU. The leader's kernel copies the blocks, so that the
 * GPU need not switch contexts.
 *
 * Each block is a message whose two ends agree as usual (exchange.c). If the leader has mapped the
 * first end's buffer, that end offers a route, and leaves the rest to the second:
 *
 *   first end     second end    who copies
 *   mapped        mapped        the leader
 *   mapped        not mapped    the second, once the first is SEAT_OFFERING
 *   not mapped    either        as for any message
 *
 * A rank arrives at the leader's round after its own copies, so that round ends them all. */
#ifndef ROUNDEL_EXEC_DEVICE_ROUTES_H
#define ROUNDEL_EXEC_DEVICE_ROUTES_H

#include "exec/device/messages.h"

typedef struct route_state {
    bool possible; /* the same on every rank */
    bool in_use;   /* for the messages in hand */
    uint64_t takes_from;
    /* By peer, and by whether they are sends: this call's ends, and what the stream last wrote. */
    route_end ends[KERNEL_MAX_RANKS][2];
    route_end written[KERNEL_MAX_RANKS][2];
} route_state;

/* Once the ranks are connected. */
void routes_survey(struct device_executor *x);

/* Settles whether the message is `routable`. It may wait a moment for the leader to map it. */
void routes_find(struct device_executor *x, message *m);

/* Once the messages are queued. */
void routes_begin(struct device_executor *x);

/* Leaves this end of a message to the leader. */
void routes_add(struct device_executor *x, const message *m);

/* Before the rank's own copies: offers its buffers, and waits for those that it takes from. */
rdl_status routes_open(struct device_executor *x);

/* After them: the rank's side of the leader's round. */
rdl_status routes_close(struct device_executor *x, const task *all_to_all);

#endif
