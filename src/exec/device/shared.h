/* What the ranks of a device communicator share on the host. Private to this folder.
 *
 *   control   the team table, exchange desks and channels; pinned, for streams and kernels
 *   pages     one for each rank: how far it is, and the allocations that it exports
 *   logs      one for each ordered pair: the messages that either end has posted
 *   relays    one for each rank; pinned only if some rank cannot share device memory */
#ifndef ROUNDEL_EXEC_DEVICE_SHARED_H
#define ROUNDEL_EXEC_DEVICE_SHARED_H

#include <stdalign.h>

#include "base/wait.h"
#include "device/device.h"

enum {
    LEADER = 0,
    MOST_EXPORTS = 1024,
    LOG_DEPTH = 256
};

typedef enum export_state {
    EXPORT_UNUSED,
    EXPORT_LIVE,
    EXPORT_RETIRED /* its owner has freed it; the entry is unused once nobody holds it */
} export_state;

/* An export's `leader_view` if the leader could not map it. */
#define EXPORT_REFUSED UINT64_C(1)

typedef struct export_entry {
    _Atomic uint32_t state; /* export_state */
    _Atomic bool leader_wants;
    _Atomic uint64_t holders; /* bit r: rank r has mapped it, or is about to */
    _Atomic uint64_t leader_view;
    device_handle handle;
} export_entry;

typedef enum reach {
    REACH_UNKNOWN,
    REACH_DEVICE, /* the leader's kernels reach the rank's device memory */
    REACH_RELAY   /* its data goes through its relay in host memory */
} reach;

typedef struct rank_page {
    /* Start-up: the rank writes the first two, and then the leader the others. */
    alignas(CACHE_LINE) device_handle workspace;
    bool has_workspace;
    uint64_t staging_view; /* what the leader's kernels call the rank's staging slot */
    _Atomic uint32_t reach;

    /* Numbers of calls: the latest whose buffers it has looked at, the latest that it staged, and
     * the latest that is wholly on its stream. */
    alignas(CACHE_LINE) _Atomic uint64_t decided;
    _Atomic uint64_t staged;
    _Atomic uint64_t enqueued;

    alignas(CACHE_LINE) bell keeper_bell;
    _Atomic uint32_t export_count; /* entries that were ever used */
    export_entry exports[MOST_EXPORTS];
} rank_page;

/* What one end says of a message. */
typedef struct log_end {
    uint64_t signature; /* of an all-to-all-v, or 0 */
    uint64_t count;
    uint64_t offset;
    int32_t type;
    int32_t export; /* the entry that holds its buffer at `offset`, if it offers that; else -1 */
} log_end;

typedef struct log_entry {
    _Atomic uint64_t claimed; /* 1 + the message's number, once either end has written its half */
    log_end ends[2];          /* by whether it is the sender's */
} log_entry;

typedef struct channel_log {
    alignas(CACHE_LINE) _Atomic uint64_t posted[2];
    log_entry entries[LOG_DEPTH];
} channel_log;

#endif
