#include "link/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/wait.h"

enum {
    AHEAD_BYTES = sizeof(stream_header) + STREAM_SMALL_BYTES
};

/* Pages that no message reaches are never touched, and so cost nothing. */
rdl_status stream_open(stream *s, wire *w, size_t slot)
{
    size_t box = (AHEAD_BYTES + slot) / CACHE_LINE * CACHE_LINE + CACHE_LINE;
    char *memory = aligned_alloc(CACHE_LINE, 3 * box);
    if (!memory)
        return error_no_memory("a connection's buffers");
    *s = (stream){.wire = w, .outbox = memory, .inbox = memory + box, .ahead = memory + 2 * box};
    return RDL_OK;
}

void stream_free(stream *s)
{
    free(s->outbox);
}

static size_t moved_by(stream *s, ssize_t outcome)
{
    s->broken |= outcome == WIRE_CLOSED;
    s->traffic += outcome > 0 ? (uint64_t)outcome : 0;
    return outcome > 0 ? (size_t)outcome : 0;
}

static void write_unsent(stream *s)
{
    size_t moved = moved_by(s, s->wire->ops->write(s->wire, s->unsent, s->unsent_count, s->stable));
    while (s->unsent_count > 0 && moved >= s->unsent[0].iov_len) {
        moved -= s->unsent[0].iov_len;
        s->unsent[0] = s->unsent[1];
        s->unsent_count--;
    }
    if (s->unsent_count > 0)
        s->unsent[0] =
            (struct iovec){(char *)s->unsent[0].iov_base + moved, s->unsent[0].iov_len - moved};
}

bool stream_flush(stream *s)
{
    if (s->unsent_count > 0 && !s->broken)
        write_unsent(s);
    if (s->flushing && !s->broken) {
        int flushed = s->wire->ops->flush(s->wire);
        s->broken |= flushed == WIRE_CLOSED;
        s->flushing = s->unsent_count > 0 || flushed != 1;
    }
    return stream_is_flushed(s);
}

void stream_post(stream *s, stream_header header, const void *payload, bool stable)
{
    bool small = header.bytes <= STREAM_SMALL_BYTES;
    memcpy(s->outbox, &header, sizeof header);
    if (small && header.bytes > 0)
        memcpy(s->outbox + sizeof header, payload, header.bytes);
    s->unsent[0] = (struct iovec){s->outbox, sizeof header + (small ? header.bytes : 0)};
    s->unsent[1] = (struct iovec){(void *)payload, header.bytes};
    s->unsent_count = small ? 1 : 2;
    s->stable = stable;
    s->flushing = s->wire->ops->flush != NULL;
    if (!s->broken)
        write_unsent(s);
    if (s->unsent_count > 0 && !small && !stable) {
        struct iovec *rest = &s->unsent[s->unsent_count - 1];
        rest->iov_base = memcpy(s->outbox + sizeof header, rest->iov_base, rest->iov_len);
    }
}

/* What came before a break can still be read, so the wire is asked regardless. */
static size_t read_wire(stream *s, char *to, size_t bytes)
{
    return moved_by(s, s->wire->ops->read(s->wire, to, bytes));
}

const stream_header *stream_peek(stream *s)
{
    if (s->has_header)
        return &s->header;
    size_t held = s->ahead_end - s->ahead_start;
    if (held < sizeof s->header) {
        memmove(s->ahead, s->ahead + s->ahead_start, held);
        s->ahead_start = 0;
        s->ahead_end = held + read_wire(s, s->ahead + held, AHEAD_BYTES - held);
        if (s->ahead_end < sizeof s->header)
            return NULL;
    }
    memcpy(&s->header, s->ahead + s->ahead_start, sizeof s->header);
    s->ahead_start += sizeof s->header;
    s->has_header = true;
    s->payload_read = 0;
    return &s->header;
}

bool stream_read(stream *s, void *to)
{
    size_t held = s->ahead_end - s->ahead_start;
    size_t wanted = s->header.bytes - s->payload_read;
    size_t moved = held < wanted ? held : wanted;
    if (moved > 0)
        memcpy((char *)to + s->payload_read, s->ahead + s->ahead_start, moved);
    s->ahead_start += moved;
    for (s->payload_read += moved; s->payload_read < s->header.bytes; s->payload_read += moved) {
        moved = read_wire(s, (char *)to + s->payload_read, s->header.bytes - s->payload_read);
        if (moved == 0)
            return false;
    }
    return true;
}

void stream_release(stream *s)
{
    s->has_header = false;
}
