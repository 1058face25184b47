/* Keeps one rank's batches in order on their streams, for any executor that works on a device.
 *
 * A rank's batches run one after another, whatever their streams, because they share its flags and
 * its slots. A batch with several streams joins them all.
 *
 * A replay of a graph repeats the flags, tags and addresses of its capture and makes no call. So a
 * graph waits for the rank's `end` event and records it, as calls then always do, and it holds the
 * executor, with its memory, even after destroy. */
#ifndef ROUNDEL_EXEC_DEVICE_ORDER_H
#define ROUNDEL_EXEC_DEVICE_ORDER_H

#include "device/device.h"
#include "exec/executor.h"

/* Calls one of the operations of `x`'s device. */
#define DEVICE(x, operation, ...) (x)->device->ops->operation((x)->device, __VA_ARGS__)

/* How far one call of poll() got with a piece of work. */
typedef enum advance {
    ADVANCE_BLOCKED,
    ADVANCE_MOVED,
    ADVANCE_DONE
} advance;

typedef struct stream_order {
    rdl_device *device;
    bell *on_capture; /* rung when a graph takes hold */

    /* The batch that is being enqueued: all of it goes on `stream`. */
    task *tasks;
    rdl_stream stream;
    device_stream_state state;
    bool open;
    bool draining;

    rdl_stream own_stream;
    device_event *link;  /* orders one stream behind another; waited for at once */
    device_event *probe; /* see order_drained() */
    device_event *end;
    device_event
        *last; /* passes when the rank's work is complete: `end`, a borrowed one, or NULL */
    uint64_t last_stream_id;

    bool ever_captured;
    uint64_t capture; /* the latest that the rank had a batch in, */
    uint64_t capture_stream_id;
    device_event *captured; /* and the end of that batch within it */
    _Atomic int graphs;     /* that are alive */
} stream_order;

/* `o` starts as zeros, and is freed also if this fails. */
rdl_status order_create(stream_order *o, rdl_device *device, bell *on_capture);
void order_free(stream_order *o);

rdl_status order_ensure_own_stream(stream_order *o);

/* Notes the calls that have no mark, and finishes the empty ones. Returns whether any are left. */
bool order_admit(stream_order *o, roster *r, task *first);

/* Before a batch's work. `shared` says that other threads may enqueue some of it. */
rdl_status order_open(stream_order *o, bool shared);

/* After it, or after a failure, which this makes the communicator's. `covered` says that `last`
 * passes only after all that the batch enqueued. Returns the status for order_finish(). */
rdl_status order_close(stream_order *o, roster *r, rdl_status status, bool covered);
void order_finish(stream_order *o, roster *r, rdl_status status);

/* Makes `later` wait for all that is on `earlier` now. */
rdl_status order_follow(stream_order *o, rdl_stream earlier, rdl_stream later);

/* Whether all that was on `stream` at the first asking is complete. A copy with pageable memory
 * waits for its stream inside the driver, where no abort can end it, so this comes first. */
rdl_status order_drained(stream_order *o, rdl_stream stream, bool *drained);

/* Refuses pageable memory under capture. */
rdl_status order_check_memory(const stream_order *o, bool pageable);

rdl_status order_synchronize(stream_order *o, roster *r);

/* These two come from any thread, and call the driver. */
bool order_may_be_replaying(stream_order *o);
/* Whether nothing uses the rank's memory, nor can. Only once there are no more calls. */
bool order_is_over(stream_order *o);

/* The first of the tasks from `t` on that is no message, or NULL. */
static inline task *order_next_collective(task *t)
{
    while (t && call_is_message(&t->call))
        t = t->next;
    return t;
}

#endif
