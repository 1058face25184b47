/* A stream of bytes in each direction between two ranks on different hosts. Nothing here blocks,
 * and one thread at a time uses a wire. Each kind begins as a TCP connection that has proved the
 * job's secret, and keeps that socket: its end is how a dead peer shows. */
#ifndef ROUNDEL_LINK_WIRE_H
#define ROUNDEL_LINK_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <roundel/roundel.h>

enum {
    WIRE_CLOSED = -1 /* the peer has gone, or the wire is broken; the error text says how */
};

typedef struct wire wire;

typedef struct wire_ops {
    /* Returns how many bytes it is done with, which may be 0, or WIRE_CLOSED. The caller's next
     * write starts with the same bytes that were left over. With `stable` they also stay where they
     * are until then, so the wire may already be sending them from there. */
    ssize_t (*write)(wire *w, const struct iovec *parts, int count, bool stable);
    /* Moves on what the wire has taken but not yet sent. Returns 1 once the peer will get all of it
     * with no further call, else 0, or WIRE_CLOSED. NULL if that always holds. */
    int (*flush)(wire *w);
    /* Returns how many bytes it has read, which may be 0. WIRE_CLOSED comes only after all that the
     * peer flushed. */
    ssize_t (*read)(wire *w, void *to, size_t bytes);
    /* Frees the wire. It uses no memory of the caller's afterwards. */
    void (*close)(wire *w);
} wire_ops;

struct wire {
    const wire_ops *ops;
    int fd; /* the socket */
};

#endif
