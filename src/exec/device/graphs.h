/* Watching the replays of captured graphs, which make no call. The rank's `end` event (order.h)
 * shows whether one is under way. */
#ifndef ROUNDEL_EXEC_DEVICE_GRAPHS_H
#define ROUNDEL_EXEC_DEVICE_GRAPHS_H

#include "exec/device/shared.h"
#include "exec/executor.h"

#define GRAPHS_LOOK_EVERY (50 * MILLISECOND)

struct device_executor;

typedef struct graph_state {
    _Atomic bool busy; /* as of the latest graphs_look() */
    _Atomic int stalled_looks;
    uint64_t progress;
} graph_state;

bool graphs_are_replaying(executor *base);

/* Calls the driver, so it is for the keeper, and after destroy for the thread that follows it. */
void graphs_look(struct device_executor *x);

/* Fails the communicator if work has long stood still while a rank is gone. No count of calls can
 * tell whether a replay needs that rank. */
void graphs_judge_stall(struct device_executor *x);

#endif
