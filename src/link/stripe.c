#include "link/stripe.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/error.h"

enum {
    STRIPE_BYTES = 128 * 1024 /* the stream is dealt to the wires in runs of this length */
};

typedef struct striped {
    wire base;
    wire *wires[STRIPE_MOST_WIRES];
    int count;
    uint64_t written;
    uint64_t read;
} striped;

/* The wire that carries the byte at `position`. Cuts `bytes` off at the end of its run. */
static wire *wire_at(striped *s, uint64_t position, size_t *bytes)
{
    size_t left = STRIPE_BYTES - position % STRIPE_BYTES;
    wire *w = s->wires[position / STRIPE_BYTES % (uint64_t)s->count];
    *bytes = *bytes < left ? *bytes : left;
    s->base.fd = w->fd;
    return w;
}

static ssize_t write_parts(wire *base, const struct iovec *parts, int count, bool stable)
{
    striped *s = (striped *)base;
    uint64_t start = s->written;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        for (size_t done = 0; done < part->iov_len;) {
            struct iovec run = {(char *)part->iov_base + done, part->iov_len - done};
            wire *w = wire_at(s, s->written, &run.iov_len);
            ssize_t moved = w->ops->write(w, &run, 1, stable);
            if (moved <= 0)
                return moved == 0 ? (ssize_t)(s->written - start) : WIRE_CLOSED;
            done += (size_t)moved;
            s->written += (uint64_t)moved;
        }
    }
    return (ssize_t)(s->written - start);
}

static ssize_t read_some(wire *base, void *to, size_t bytes)
{
    striped *s = (striped *)base;
    wire *w = wire_at(s, s->read, &bytes);
    ssize_t moved = w->ops->read(w, to, bytes);
    s->read += moved > 0 ? (uint64_t)moved : 0;
    return moved;
}

static void close_wire(wire *base)
{
    striped *s = (striped *)base;
    for (int i = 0; i < s->count; i++)
        s->wires[i]->ops->close(s->wires[i]);
    free(s);
}

static const wire_ops ops = {.write = write_parts, .read = read_some, .close = close_wire};

rdl_status stripe_wire_open(wire *const *wires, int count, wire **opened)
{
    striped *s = calloc(1, sizeof *s);
    if (!s)
        return error_no_memory("a connection");
    s->base = (wire){&ops, wires[0]->fd};
    for (s->count = 0; s->count < count; s->count++)
        s->wires[s->count] = wires[s->count];
    *opened = &s->base;
    return RDL_OK;
}
