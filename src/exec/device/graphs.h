/* Captured graphs. A replay repeats the flags, tags and addresses of its capture and makes no call,
 * so three things are arranged here.
 *
 *   - Order. A graph waits for the rank's `end` event and records it, as calls then always do.
 *   - Lifetime. A graph holds the executor, with its memory and its exports, even after destroy.
 *   - Watching. That same event shows whether a replay is under way. */
#ifndef ROUNDEL_EXEC_DEVICE_GRAPHS_H
#define ROUNDEL_EXEC_DEVICE_GRAPHS_H

#include "exec/device/shared.h"
#include "exec/executor.h"

#define GRAPHS_LOOK_EVERY (50 * MILLISECOND)

struct device_executor;

typedef struct graph_state {
    bool ever;
    uint64_t capture; /* the latest that the rank had a batch in, */
    uint64_t stream_id;
    device_event *captured; /* and the end of that batch within it */
    _Atomic int alive;
    _Atomic bool busy; /* as of the latest graphs_look() */
    _Atomic int stalled_looks;
    uint64_t progress;
} graph_state;

/* Around a batch whose stream is being captured. */
rdl_status graphs_open_batch(struct device_executor *x);
rdl_status graphs_close_batch(struct device_executor *x);

bool graphs_are_replaying(executor *base);

/* Calls the driver, so it is for the keeper, and after destroy for the thread that follows it. */
void graphs_look(struct device_executor *x);

/* Fails the communicator if work has long stood still while a rank is gone. No count of calls can
 * tell whether a replay needs that rank. */
void graphs_judge_stall(struct device_executor *x);

#endif
