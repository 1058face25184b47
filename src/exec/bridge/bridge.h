/* Puts a host executor behind a device's streams. Calls go through pinned slots, in rounds:
 *
 *   stream   copy 0 in, raise 0, copy 1 in, raise 1, wait 0, copy 0 out, copy 2 in, raise 2, ...
 *   worker                       host call on round 0, release 0, host call on round 1, ...
 *
 * Large calls may also do part of their work within each host, on the stream (tiers.h).
 *
 * The worker never calls the driver, and nothing runs on any stream but the caller's. So no copy
 * can be stuck behind the wait that it is meant to end. */
#ifndef ROUNDEL_EXEC_BRIDGE_BRIDGE_H
#define ROUNDEL_EXEC_BRIDGE_BRIDGE_H

#include "device/device.h"
#include "exec/executor.h"

/* Whether the job's bridges need a device executor for the ranks of their host (tiers.h). If so,
 * `within_host` gets its settings. */
bool bridge_has_tiers(const settings *resolved, const placement *where, settings *within_host);

/* The bridge is the only user of `host` and `within_host`, which may be NULL, until it is
 * destroyed, and destroys neither. If this fails after it has set `created`, the caller destroys
 * that. */
rdl_status bridge_executor_create(roster *r, const settings *resolved, rdl_device *device,
                                  executor *host, executor *within_host, executor **created);

#endif
