#include "recorded_wire.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

static ssize_t write_parts(wire *base, const struct iovec *parts, int count, bool stable)
{
    recorded_wire *w = (recorded_wire *)base;
    size_t bytes = 0;
    (void)stable;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        CHECK(!w->copy || part->iov_len == 0 || fwrite(part->iov_base, part->iov_len, 1, w->copy));
        bytes += part->iov_len;
    }
    return (ssize_t)bytes;
}

static ssize_t read_some(wire *base, void *to, size_t bytes)
{
    recorded_wire *w = (recorded_wire *)base;
    w->pauses = !w->pauses;
    if (w->pauses)
        return 0;
    if (w->rest.size == 0) {
        error_note("the connection was closed");
        errno = 0;
        return WIRE_CLOSED;
    }
    bytes = bytes < w->rest.size ? bytes : w->rest.size;
    bytes = bytes < w->longest_read ? bytes : w->longest_read;
    memcpy(to, w->rest.bytes, bytes);
    w->rest = (input){w->rest.bytes + bytes, w->rest.size - bytes};
    return (ssize_t)bytes;
}

static void close_wire(wire *w)
{
    (void)w;
}

recorded_wire recorded_wire_of(input in, size_t longest_read)
{
    static const wire_ops ops = {.write = write_parts, .read = read_some, .close = close_wire};
    return (recorded_wire){{&ops, -1}, in, longest_read, false, NULL};
}
