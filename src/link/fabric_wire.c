/* The wire's operations: bytes into segments and out of them, and noticing that the peer is gone.
 */
#include "link/fabric_wire.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/wait.h"

#define LOOK_EVERY MILLISECOND
/* What the peer flushed is on this host before its socket ends, but maybe not yet in the queue. */
#define LINGER (20 * MILLISECOND)
#define RECALL_PATIENCE (100 * MILLISECOND)

enum {
    IN_PLACE_FROM = 2 * SEGMENT_BYTES, /* below this, a copy is cheaper than awaiting the send */
    QUIET_POLLS = 256                  /* a provider may do one hidden step for each poll */
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static ssize_t broken(const fabric_wire *w, int error)
{
    if (error)
        error_note("libfabric's connection to rank %d failed: %s", w->peer,
                   libfabric.strerror(error));
    else
        error_note("rank %d closed its connection", w->peer);
    return WIRE_CLOSED;
}

static bool usable(fabric_wire *w)
{
    if (w->fabric->endpoint)
        return w->buffers || traffic_start(w);
    (void)broken(w, w->fabric->halted_by);
    return false;
}

static void look_for_end(fabric_wire *w, int64_t now)
{
    fabric *f = w->fabric;
    struct fi_eq_err_entry failure = {0};
    char stray;
    if (f->events && fi_eq_readerr(f->events, &failure, 0) > 0)
        fabric_halt(f, failure.err ? abs(failure.err) : FI_EOTHER);
    if (w->error || w->socket->ops->read(w->socket, &stray, 1) != 0)
        w->ended_at = now;
    w->next_look = now + LOOK_EVERY;
}

/* For a call that got nowhere. If this returns true, all that will ever complete has done so. */
static bool has_ended(fabric_wire *w)
{
    int64_t now = clock_now();
    if (!w->ended_at && now >= w->next_look)
        look_for_end(w, now);
    if (!w->ended_at || now - w->ended_at < LINGER)
        return false;
    for (int quiet = 0; quiet < QUIET_POLLS; quiet++)
        if (traffic_poll(w->fabric))
            quiet = 0;
    return true;
}

/* Each of the next two takes some of the bytes, and returns how many. */
static size_t lend(fabric_wire *w, const char *from, size_t bytes)
{
    fabric_pin *pin = w->filled < w->sent + SEGMENTS ? fabric_pin_take(w->fabric, from) : NULL;
    if (!pin)
        return 0;
    transfer *t = &w->out[w->filled++ % SEGMENTS];
    t->bytes = smaller(smaller(bytes, SEGMENT_BYTES), (size_t)(pin->base + pin->bytes - from));
    t->pin = pin;
    t->source = from;
    t->position = w->taken;
    return t->bytes;
}

static size_t copy(fabric_wire *w, const char *from, size_t bytes)
{
    uint64_t at = (w->filled - 1) % SEGMENTS;
    if (w->filled == w->posted || w->out[at].pin || w->out[at].bytes == SEGMENT_BYTES) {
        if (w->filled == w->sent + SEGMENTS)
            return 0;
        traffic_post(w);
        at = w->filled++ % SEGMENTS;
        w->out[at].bytes = 0;
    }
    bytes = smaller(bytes, SEGMENT_BYTES - w->out[at].bytes);
    memcpy(w->buffers->out[at] + w->out[at].bytes, from, bytes);
    w->out[at].bytes += bytes;
    return bytes;
}

/* Takes the part from `offset` on. Returns false if the ring fills first. */
static bool take_part(fabric_wire *w, const struct iovec *part, size_t offset, bool stable)
{
    while (offset < part->iov_len) {
        const char *from = (const char *)part->iov_base + offset;
        size_t rest = part->iov_len - offset;
        size_t bytes = stable && part->iov_len >= IN_PLACE_FROM ? lend(w, from, rest) : 0;
        if (bytes == 0)
            bytes = copy(w, from, rest);
        if (bytes == 0)
            return false;
        offset += bytes;
        w->taken += bytes;
    }
    return true;
}

/* How much of the stream no longer needs the caller's memory. */
static uint64_t released(const fabric_wire *w)
{
    for (uint64_t n = w->sent; n < w->filled; n++)
        if (w->out[n % SEGMENTS].pin)
            return w->out[n % SEGMENTS].position;
    return w->taken;
}

static ssize_t write_parts(fabric_wire *w, const struct iovec *parts, int count, bool stable)
{
    if (!usable(w))
        return WIRE_CLOSED;
    if (w->sent < w->filled)
        (void)traffic_poll(w->fabric);
    size_t total = 0;
    bool room = !w->error && w->fabric->endpoint;
    for (int i = 0; i < count; i++) {
        /* The parts begin with what was taken before, but not reported. */
        room = room && take_part(w, &parts[i], w->taken - w->reported - total, stable);
        total += parts[i].iov_len;
    }
    traffic_post(w);
    size_t done = smaller(released(w) - w->reported, total);
    if (done == 0 && has_ended(w) && released(w) == w->reported)
        return broken(w, w->error);
    w->reported += done;
    return (ssize_t)done;
}

static int flush_sends(fabric_wire *w)
{
    if (w->sent == w->filled)
        return 1;
    if (!usable(w))
        return WIRE_CLOSED;
    (void)traffic_poll(w->fabric);
    if (w->sent < w->filled && has_ended(w) && w->sent < w->filled)
        return (int)broken(w, w->error);
    return w->sent == w->filled;
}

static bool has_arrived(const fabric_wire *w)
{
    const transfer *t = &w->in[w->consumed % SEGMENTS];
    return w->consumed < w->offered && !t->posted && !t->error && t->bytes <= SEGMENT_BYTES;
}

static ssize_t read_bytes(fabric_wire *w, void *to, size_t bytes)
{
    if (!has_arrived(w)) {
        if (!usable(w))
            return WIRE_CLOSED;
        (void)traffic_poll(w->fabric);
    }
    if (!has_arrived(w) && has_ended(w) && !has_arrived(w))
        return broken(w, w->error);
    size_t done = 0;
    while (done < bytes && has_arrived(w)) {
        uint64_t at = w->consumed % SEGMENTS;
        size_t piece = smaller(bytes - done, w->in[at].bytes - w->read_bytes);
        memcpy((char *)to + done, w->buffers->in[at] + w->read_bytes, piece);
        done += piece;
        w->read_bytes += piece;
        if (w->read_bytes == w->in[at].bytes) {
            w->read_bytes = 0;
            w->consumed++;
            traffic_post(w);
        }
    }
    return (ssize_t)done;
}

/* Makes sure that the provider reads the caller's memory no more. */
static void recall_loans(fabric_wire *w)
{
    for (; w->filled > w->posted; w->filled--) {
        transfer *t = &w->out[(w->filled - 1) % SEGMENTS];
        if (t->pin)
            t->pin->users--;
    }
    int64_t deadline = clock_deadline(RECALL_PATIENCE);
    while (released(w) < w->taken && w->fabric->endpoint) {
        if (clock_now() > deadline)
            fabric_halt(w->fabric, FI_ECANCELED);
        else if (!traffic_poll(w->fabric))
            clock_sleep(50 * MICROSECOND);
    }
}

static fabric_wire *lock(wire *base)
{
    fabric_wire *w = (fabric_wire *)base;
    (void)pthread_mutex_lock(&w->fabric->lock);
    return w;
}

static ssize_t unlock(wire *base, ssize_t result)
{
    (void)pthread_mutex_unlock(&((fabric_wire *)base)->fabric->lock);
    return result;
}

static ssize_t write_wire(wire *base, const struct iovec *parts, int count, bool stable)
{
    return unlock(base, write_parts(lock(base), parts, count, stable));
}

static int flush_wire(wire *base)
{
    return (int)unlock(base, flush_sends(lock(base)));
}

static ssize_t read_wire(wire *base, void *to, size_t bytes)
{
    return unlock(base, read_bytes(lock(base), to, bytes));
}

/* A wire that was used has operations posted, so its memory stays with the endpoint. */
static void close_wire(wire *base)
{
    fabric_wire *w = lock(base);
    w->socket->ops->close(w->socket);
    w->socket = NULL;
    recall_loans(w);
    (void)unlock(base, 0);
    if (!w->buffers)
        free(w);
}

rdl_status fabric_wire_open(fabric *f, int peer, int lane, const fabric_address *address,
                            wire *socket, wire **opened)
{
    static const wire_ops ops = {write_wire, flush_wire, read_wire, close_wire};
    fabric_wire *w = malloc(sizeof *w);
    if (!w) {
        socket->ops->close(socket);
        return error_no_memory("a connection");
    }
    *w = (fabric_wire){
        .base = {&ops, socket->fd}, .socket = socket, .fabric = f, .peer = peer, .lane = lane};
    memcpy(&w->name, address, sizeof w->name);
    if (w->name.provider != f->provider_hash) {
        close_wire(&w->base);
        return error_set(RDL_MISMATCH,
                         "rank %d uses libfabric's provider %s, and rank %d another; "
                         "FI_PROVIDER chooses one",
                         f->rank, f->info->fabric_attr->prov_name, peer);
    }
    *opened = &w->base;
    return RDL_OK;
}
