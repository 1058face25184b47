/* Sends, receives and all-to-all-v: one of each pair copies, unless the leader can (routes.h).
 *
 * Within a process the receiver does, ordered by events (handover.c). Between processes the
 * exchange kernel does (exchange.c). A buffer that neither can use is bounced through device
 * memory. */
#ifndef ROUNDEL_EXEC_DEVICE_MESSAGES_H
#define ROUNDEL_EXEC_DEVICE_MESSAGES_H

#include "exec/device/team.h"

typedef struct message {
    struct message *next; /* to or from the same peer */
    uint64_t signature;   /* of an all-to-all-v, or 0 */
    size_t count;
    size_t bytes;
    rdl_type type;
    int peer;
    bool sending;
    bool bounced;
    bool routable;        /* it is empty, or the leader has mapped it */
    int export;           /* the entry that the leader has mapped, or -1 */
    uint64_t buffer;      /* the caller's */
    device_pointer where; /* of what is copied: that, or its place in the bounce memory */
} message;

typedef enum message_phase {
    MESSAGES_PLAN,
    MESSAGES_BOUNCE_IN,
    MESSAGES_MOVE,
    MESSAGES_BOUNCE_OUT
} message_phase;

enum {
    MOST_SPILLS = 48
};

typedef struct message_state {
    message_phase phase;
    message *all;
    size_t count;
    size_t capacity;
    bool pageable;
    message *queues[KERNEL_MAX_RANKS][2]; /* by peer, and by whether they are sends */

    /* Bounce memory beyond the staging slot. Each is twice the last, which may still be in use. */
    void *spills[MOST_SPILLS];
    int spill_count;
    size_t spill_bytes;

    /* handover.c */
    uint64_t offered; /* bit r: the first send to rank r is on offer */
    device_event *ready;

    /* exchange.c */
    exchange_args wave;
    uint8_t latest[KERNEL_MAX_RANKS][2]; /* in the wave, by queue */
    int next_queue;
    int wakes[KERNEL_MAX_RANKS][2]; /* that each queue's messages may need */
    bool wave_running;
} message_state;

/* The messages of an all-to-all-v, or for NULL the batch's sends and receives. */
rdl_status messages_advance(struct device_executor *x, const task *all_to_all, advance *result);

/* Fails the communicator unless the two ends of a message belong together. */
rdl_status messages_match(struct device_executor *x, const message *own, uint64_t signature,
                          rdl_type type, uint64_t count);

rdl_status handover_advance(struct device_executor *x, advance *result);

/* After a failure: returns once no other thread is using this rank's messages. */
void handover_withdraw(struct device_executor *x);

rdl_status exchange_advance(struct device_executor *x, advance *result);

#endif
