/* Puts a host executor behind a device's streams. Calls go through pinned slots, in rounds:
 *
 *   stream   copy 0 in, raise 0, copy 1 in, raise 1, wait 0, copy 0 out, copy 2 in, raise 2, ...
 *   worker                       host call on round 0, release 0, host call on round 1, ...
 *
 * The worker never calls the driver, and nothing runs on any stream but the caller's. So no copy
 * can be stuck behind the wait that it is meant to end. */
#ifndef ROUNDEL_EXEC_BRIDGE_BRIDGE_H
#define ROUNDEL_EXEC_BRIDGE_BRIDGE_H

#include "device/device.h"
#include "exec/executor.h"

/* The bridge is the only user of `host` until it is destroyed, and does not destroy it. If this
 * fails after it has set `created`, the caller destroys that. */
rdl_status bridge_executor_create(roster *r, const settings *resolved, rdl_device *device,
                                  executor *host, executor **created);

#endif
