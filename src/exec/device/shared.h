/* What the ranks of a device communicator share on the host. Private to this folder.
 *
 *   control   team tables, exchange desks and sheets; pinned, for streams and kernels
 *   pages     one for each rank: how far it is, and the allocations that it exports
 *   logs      one for each ordered pair: the messages that either end has posted
 *   views     one for each leader: where it has mapped each export; pinned if it has peers
 *   relays    one for each rank; pinned only if some rank cannot share device memory */
#ifndef ROUNDEL_EXEC_DEVICE_SHARED_H
#define ROUNDEL_EXEC_DEVICE_SHARED_H

#include <stdalign.h>

#include "base/wait.h"
#include "device/device.h"
#include "device/kernels/peers.h"

enum {
    MOST_EXPORTS = PEER_VIEWS - 1,
    WORKSPACE_VIEW = MOST_EXPORTS,
    LOG_DEPTH = 256
};

typedef enum export_state {
    EXPORT_UNUSED,
    EXPORT_LIVE,
    EXPORT_RETIRED /* its owner has freed it; the entry is unused once nobody holds it */
} export_state;

/* A view of an export that the leader could not map. */
#define EXPORT_REFUSED UINT64_C(1)

typedef struct export_entry {
    _Atomic uint32_t state;     /* export_state */
    _Atomic uint32_t wanted_by; /* bit g: the leader of GPU g is to map it */
    _Atomic uint64_t holders;   /* bit r: rank r has mapped it, or is about to */
    device_handle handle;
} export_entry;

typedef enum reach {
    REACH_UNKNOWN,
    REACH_DEVICE, /* the leader's kernels reach the rank's device memory */
    REACH_RELAY   /* its data goes through its relay in host memory */
} reach;

typedef struct rank_page {
    /* Start-up: the rank writes the first three, and then its leader the others. */
    alignas(CACHE_LINE) device_handle workspace;
    bool has_workspace;
    uint64_t workspace_address; /* in its own process */
    uint64_t staging_view;      /* what the leader's kernels call the rank's staging slot */
    _Atomic uint32_t reach;

    /* These belong to peer_start.c, and only a leader writes them. */
    _Atomic uint32_t peer_steps;
    _Atomic uint32_t troubled_step;
    char trouble[256];
    uint16_t share_blocks;
    _Atomic bool holds_peers;
    _Atomic bool may_replay;

    /* Numbers of calls: the latest whose buffers it has looked at, the latest that it staged, and
     * the latest that is wholly on its stream. */
    alignas(CACHE_LINE) _Atomic uint64_t decided;
    _Atomic uint64_t staged;
    _Atomic uint64_t enqueued;

    /* For whoever frees the streams after a failure. */
    _Atomic uint64_t most_bytes; /* of any collective or batch of messages so far */
    _Atomic uint64_t intrusion;  /* the serial of its latest exchange that uses a peer's buffer */

    /* Only for the other sites of its own process. */
    _Atomic uint64_t launched; /* as `enqueued`, but collective by collective */
    _Atomic uint32_t strides;  /* that a leader's site has taken: see peers_are_abreast() */
    _Atomic uintptr_t stream;  /* of the call that it has `decided` */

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
    bool routed;    /* it offers a route (routes.h) */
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
