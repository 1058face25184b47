/* Posts the wires' sends and receives, and takes their completions. */
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "link/fabric_wire.h"

enum {
    CREDIT = SEGMENTS, /* the place in a tag that follows the segments' */
    RECEIVES = SEGMENTS + 1,
    BATCH = 16
};

/* A provider may keep the highest bits for itself. */
static uint64_t tag_of(const fabric_wire *w, int sender, uint64_t place)
{
    uint64_t format = w->fabric->info->ep_attr->mem_tag_format;
    uint64_t usable = format ? UINT64_MAX >> __builtin_clzll(format) : UINT64_MAX;
    return (w->fabric->key ^ ((uint64_t)sender << 12 | (uint64_t)w->lane << 4 | place)) & usable;
}

static bool note_posting(fabric_wire *w, transfer *t, ssize_t result)
{
    if (result == -FI_EAGAIN)
        w->fabric->refused = true;
    else if (result != 0)
        w->error = (int)-result;
    t->posted = result == 0;
    return t->posted;
}

static bool post_send(fabric_wire *w, transfer *t, const void *from, uint64_t place)
{
    void *descriptor = fi_mr_desc(t->pin ? t->pin->region : w->region);
    struct iovec part = {(void *)from, t->bytes};
    struct fi_msg_tagged message = {.msg_iov = &part,
                                    .desc = &descriptor,
                                    .iov_count = 1,
                                    .addr = w->destination,
                                    .tag = tag_of(w, w->fabric->rank, place),
                                    .context = t};
    return note_posting(
        w, t, fi_tsendmsg(w->fabric->endpoint, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE));
}

static bool post_receive(fabric_wire *w, transfer *t, void *to, size_t bytes, uint64_t place)
{
    return note_posting(w, t,
                        fi_trecv(w->fabric->endpoint, to, bytes, fi_mr_desc(w->region),
                                 FI_ADDR_UNSPEC, tag_of(w, w->peer, place), 0, t));
}

static void post_receives(fabric_wire *w)
{
    for (; w->offered < w->consumed + SEGMENTS; w->offered++) {
        uint64_t at = w->offered % SEGMENTS;
        if (!post_receive(w, &w->in[at], w->buffers->in[at], SEGMENT_BYTES, at))
            return;
    }
    if (!w->credit_in.posted)
        (void)post_receive(w, &w->credit_in, &w->buffers->credit_in, sizeof(uint64_t), CREDIT);
}

static void post_sends(fabric_wire *w)
{
    if (w->offered >= w->announced + SEGMENTS / 2 && !w->credit_out.posted) {
        w->buffers->credit_out = w->offered;
        w->credit_out.bytes = sizeof(uint64_t);
        if (post_send(w, &w->credit_out, &w->buffers->credit_out, CREDIT))
            w->announced = w->offered;
    }
    for (; w->posted < w->filled && w->posted < w->allowed; w->posted++) {
        uint64_t at = w->posted % SEGMENTS;
        transfer *t = &w->out[at];
        if (!post_send(w, t, t->pin ? t->source : w->buffers->out[at], at))
            return;
    }
}

void traffic_post(fabric_wire *w)
{
    if (w->error || !w->socket || !w->fabric->endpoint)
        return;
    post_receives(w);
    post_sends(w);
}

static void take_credit(fabric_wire *w)
{
    uint64_t offered = w->buffers->credit_in;
    if (w->credit_in.bytes != sizeof offered || offered > w->posted + SEGMENTS)
        w->error = FI_EINVAL;
    else if (offered > w->allowed)
        w->allowed = offered;
}

/* `bytes` means something only for a receive. */
static void complete(transfer *t, size_t bytes, int error)
{
    fabric_wire *w = t->owner;
    t->posted = false;
    t->bytes = bytes;
    t->error = error;
    if (t->pin)
        t->pin->users--;
    t->pin = NULL;
    if (error)
        w->error = error;
    else if (t == &w->credit_in)
        take_credit(w);
    while (w->sent < w->posted && !w->out[w->sent % SEGMENTS].posted &&
           !w->out[w->sent % SEGMENTS].error)
        w->sent++;
    traffic_post(w);
}

static void take_failure(fabric *f)
{
    struct fi_cq_err_entry failure = {0};
    if (fi_cq_readerr(f->completions, &failure, 0) != 1)
        return;
    int error = failure.err ? abs(failure.err) : FI_EOTHER;
    if (failure.op_context)
        complete(failure.op_context, 0, error);
    else
        fabric_halt(f, error);
}

bool traffic_poll(fabric *f)
{
    if (!f->endpoint)
        return false;
    struct fi_cq_msg_entry done[BATCH];
    ssize_t count = fi_cq_read(f->completions, done, BATCH);
    for (ssize_t i = 0; i < count; i++)
        complete(done[i].op_context, done[i].len, 0);
    if (count == -FI_EAVAIL)
        take_failure(f);
    else if (count < 0 && count != -FI_EAGAIN)
        fabric_halt(f, (int)-count);
    if (f->refused) {
        f->refused = false;
        for (fabric_wire *w = f->wires; w; w = w->next)
            traffic_post(w);
    }
    return count > 0 || count == -FI_EAVAIL;
}

static rdl_status find_destination(fabric_wire *w)
{
    fabric *f = w->fabric;
    size_t wires = 1;
    bool known = false;
    for (const fabric_wire *other = f->wires; other; other = other->next, wires++) {
        if (other->peer == w->peer) {
            w->destination = other->destination;
            known = true;
        }
    }
    /* A receive that finds no room would wait for ever behind those of idle wires. */
    if (wires * RECEIVES > f->info->rx_attr->size)
        return error_set(RDL_SYSTEM_ERROR,
                         "libfabric's queue of %zu receives is too short for %zu connections; "
                         "raise FI_OFI_RXM_RX_SIZE or FI_EFA_RX_SIZE",
                         f->info->rx_attr->size, wires);
    if (!known && fi_av_insert(f->addresses, w->name.endpoint, 1, &w->destination, 0, NULL) != 1)
        return error_set(RDL_SYSTEM_ERROR, "libfabric refuses the address of rank %d", w->peer);
    return RDL_OK;
}

/* Whole pages of their own: a card's driver may keep registered ones from a forked child. */
static rdl_status take_buffers(fabric_wire *w)
{
    wire_buffers *buffers =
        mmap(NULL, sizeof *buffers, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffers == MAP_FAILED)
        return error_no_memory("a connection's buffers");
    (void)madvise(buffers, sizeof *buffers, MADV_DONTFORK);
    int result =
        fabric_register(w->fabric, buffers, sizeof *buffers, FI_SEND | FI_RECV, &w->region);
    if (result != 0) {
        (void)munmap(buffers, sizeof *buffers);
        return error_set(RDL_SYSTEM_ERROR,
                         "libfabric cannot register %zu bytes (%s); `ulimit -l` may be too low",
                         sizeof *buffers, libfabric.strerror(-result));
    }
    w->buffers = buffers;
    return RDL_OK;
}

bool traffic_start(fabric_wire *w)
{
    if (find_destination(w) != RDL_OK || take_buffers(w) != RDL_OK)
        return false;
    for (int i = 0; i < SEGMENTS; i++)
        w->out[i].owner = w->in[i].owner = w;
    w->credit_out.owner = w->credit_in.owner = w;
    w->allowed = w->announced = SEGMENTS;
    w->next = w->fabric->wires;
    w->fabric->wires = w;
    traffic_post(w);
    return true;
}

void fabric_wires_free(fabric *f)
{
    while (f->wires) {
        fabric_wire *w = f->wires;
        f->wires = w->next;
        (void)fi_close(&w->region->fid);
        (void)munmap(w->buffers, sizeof *w->buffers);
        free(w);
    }
}
