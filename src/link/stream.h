/* Messages over a wire: what link.h is to shared memory. Each direction holds one at a time, and
 * the wire whatever fits. Large payloads go from and to the caller's memory without a copy here.
 *
 * Nothing blocks. A broken stream acts as one that is blocked for good. */
#ifndef ROUNDEL_LINK_STREAM_H
#define ROUNDEL_LINK_STREAM_H

#include <stdint.h>

#include "link/wire.h"

enum {
    /* Up to here, a copy costs less than a second system call. */
    STREAM_SMALL_BYTES = 8192
};

typedef struct stream_header {
    uint64_t signature; /* as in link_header */
    uint64_t scalar;
    uint64_t bytes;
    uint64_t unused; /* keeps a payload that follows aligned */
} stream_header;

typedef struct stream {
    wire *wire;
    bool broken;      /* the error text said why when this was set */
    uint64_t traffic; /* grows with every byte moved */

    struct iovec unsent[2];
    int unsent_count;
    bool stable;
    bool flushing; /* the wire itself still has some */
    char *outbox;

    stream_header header;
    bool has_header;
    size_t payload_read;
    char *ahead; /* what was read beyond what was asked for */
    size_t ahead_start;
    size_t ahead_end;
    char *inbox; /* for a caller that has no place of its own to read into */
} stream;

/* `slot` is the most that is sent without being stable, and the size of `inbox`. */
rdl_status stream_open(stream *s, wire *w, size_t slot);

/* Leaves the wire alone. */
void stream_free(stream *s);

/* Whether the last message is on its way, so that the next may be posted. */
static inline bool stream_is_flushed(const stream *s)
{
    return s->unsent_count == 0 && !s->flushing;
}

/* The same, after moving it on. */
bool stream_flush(stream *s);

/* A `stable` payload stays as it is until stream_flush() returns true. */
void stream_post(stream *s, stream_header header, const void *payload, bool stable);

/* The next message's header, or NULL if it has not come. The caller checks `bytes`. */
const stream_header *stream_peek(stream *s);

/* Reads on into `to`, the same each time. Returns whether the payload is whole. */
bool stream_read(stream *s, void *to);

void stream_release(stream *s);

#endif
