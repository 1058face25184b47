/* Sends and receives. A message is one loan, or else as many pieces as it fills slots. To another
 * host it is always one piece. */
#include "exec/host/far.h"
#include "exec/host/parcel.h"
#include "join/journal.h"

/* A task's `pieces_done` once its whole buffer is out on loan. */
#define LENT SIZE_MAX

static size_t piece_bytes(const host *h, const task *t)
{
    size_t left = call_bytes(&t->call, t->call.count) - t->pieces_done * h->slot;
    return left < h->slot ? left : h->slot;
}

static outcome finish_piece(host *h, task *t)
{
    host_count_move(h);
    return ++t->pieces_done * h->slot < call_bytes(&t->call, t->call.count) ? TASK_PAUSED
                                                                            : TASK_DONE;
}

static outcome send_far(host *h, task *t)
{
    const call *c = &t->call;
    if (t->pieces_done == 0) {
        stream_header header = {
            .signature = c->type, .scalar = c->count, .bytes = call_bytes(c, c->count)};
        outcome posted = far_post(h, t, c->root, LANE_MESSAGES, header, c->send, true);
        if (posted != TASK_DONE)
            return posted;
        t->pieces_done = LENT;
    }
    return far_flush(h, t, h->peers[c->root].far[1]);
}

outcome send_advance(host *h, task *t)
{
    const call *c = &t->call;
    peer *p = &h->peers[c->root];
    if (p->is_far)
        return send_far(h, t);
    if (t->pieces_done == LENT)
        return link_consumed(&p->out, p->out.sent) ? TASK_DONE : task_block(t, c->root);
    link_mailbox *m = link_outbox(&p->out);
    if (!m || roster_state(h->base.roster, c->root) != MEMBER_PRESENT)
        return task_block(t, c->root);
    link_header header = {.signature = c->type, .scalar = c->count};
    if (t->pieces_done == 0) {
        loan whole = loan_of(c->send, call_bytes(c, c->count));
        header.place = loan_place(&whole, p->local, c->send, call_bytes(c, c->count));
    }
    bool lends = header.place != 0;
    size_t bytes = lends ? 0 : piece_bytes(h, t);
    trays_collect(&p->trays, m);
    if (bytes > MESSAGE_MAILBOX_BYTES)
        header.place = trays_take(&p->trays);
    if (bytes > 0)
        link_copy(&p->out, header.place ? shared_at(h, header.place) : link_outlet(m, bytes),
                  c->send + t->pieces_done * h->slot, bytes);
    link_post(&p->out, header, bytes, false);
    if (!lends)
        return finish_piece(h, t);
    t->pieces_done = LENT;
    return TASK_PAUSED;
}

static bool ends_agree(host *h, journal_end sender, const call *receive)
{
    roster *r = h->base.roster;
    if (sender.type == receive->type && sender.count == receive->count)
        return true;
    (void)journal_fail_message(r, "a message", sender,
                               (journal_end){r->rank, receive->type, receive->count});
    return false;
}

static outcome receive_far(host *h, task *t)
{
    const call *c = &t->call;
    far_link *link = NULL;
    outcome arrival = far_peek(h, t, c->root, LANE_MESSAGES, &link);
    if (arrival != TASK_DONE)
        return arrival;
    const stream_header *header = &link->stream.header;
    if (header->signature >= REDUCE_TYPE_COUNT ||
        header->bytes != header->scalar * reduce_types[header->signature].size) {
        (void)journal_fail_mismatch(h->base.roster, c->root);
        return TASK_FAILED;
    }
    if (!ends_agree(h, (journal_end){c->root, (rdl_type)header->signature, header->scalar}, c))
        return TASK_FAILED;
    return far_read(h, t, link, c->count > 0 ? c->recv : h->wire);
}

outcome receive_advance(host *h, task *t)
{
    const call *c = &t->call;
    if (h->peers[c->root].is_far)
        return receive_far(h, t);
    link_end *link = &h->peers[c->root].in;
    link_mailbox *m = link_inbox(link);
    if (!m)
        return task_block(t, c->root);
    if (!ends_agree(h, (journal_end){c->root, (rdl_type)m->header.signature, m->header.scalar}, c))
        return TASK_FAILED;
    bool on_tray = place_is_shared(m->header.place);
    bool lent = m->header.place != 0 && !on_tray;
    size_t bytes = lent ? call_bytes(c, c->count) : piece_bytes(h, t);
    const char *payload = parcel_open(h, c->root, m, bytes);
    if (on_tray) /* a board's place includes the skew, but a tray is known by its start */
        payload += link_form_of(m, bytes).skew;
    if (payload && bytes > 0)
        host_copy(h, c->recv + t->pieces_done * h->slot, payload, bytes,
                  call_bytes(c, c->count) > h->streaming_bytes);
    if (!parcel_close(h))
        return TASK_FAILED;
    if (on_tray)
        trays_release(&h->peers[c->root].trays, link, shared_at(h, m->header.place), bytes);
    else
        link_release(link, bytes, false);
    return lent ? TASK_DONE : finish_piece(h, t);
}

outcome message_to_self(host *h, const task *send, const task *receive)
{
    const call *c = &send->call;
    if (!ends_agree(h, (journal_end){c->root, c->type, c->count}, &receive->call))
        return TASK_FAILED;
    if (c->count > 0)
        memmove(receive->call.recv, c->send, call_bytes(c, c->count));
    return TASK_DONE;
}
