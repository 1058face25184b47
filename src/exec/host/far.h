/* Peers on other hosts. Each function does what it can without waiting. It connects on first need,
 * and fails the communicator if the connection is lost for good. */
#ifndef ROUNDEL_EXEC_HOST_FAR_H
#define ROUNDEL_EXEC_HOST_FAR_H

#include "exec/host/state.h"
#include "join/net/network.h"
#include "link/stream.h"

typedef struct far_link {
    stream stream; /* unopened until the wire is there */
    int rank;
    network_lane lane;
    uint64_t traffic_seen;
    int64_t broken_at;
    char cause[128];
    struct far_link *next_unflushed;
    bool is_listed;
} far_link;

/* `*link` is that of the peer's lane, and on TASK_DONE holds the next message's header. */
outcome far_peek(host *h, task *t, int rank, network_lane lane, far_link **link);

/* After far_peek(). Reads the payload into `to` and releases the message, or with NULL reads it
 * into the stream's inbox, where it stays until it is released. */
outcome far_read(host *h, task *t, far_link *link, void *to);

/* Posts a message once the one before has left. It may still be leaving when this is done. */
outcome far_post(host *h, task *t, int rank, network_lane lane, stream_header header,
                 const void *payload, bool stable);

outcome far_flush(host *h, task *t, far_link *link);

/* The same for all that collectives have posted. */
outcome far_flush_collectives(host *h, task *t);

void far_free(host *h);

#endif
