/* Messages within a process. The sender offers one at a time and waits. The receiver takes it, and
 * enqueues the copy and what orders the two streams around it. Streams of one process must not
 * wait on each other's flags, as they may share a hardware queue. */
#include "exec/device/state.h"
#include "join/journal.h"

/* In an offer's place while the receiver works on it. */
static message taken;

static rdl_status copy_across(device_executor *x, const message *to, const message *from)
{
    device_executor *sender = x->neighbours[to->peer].executor;
    bool one_stream = sender->device == x->device && sender->order.stream == x->order.stream;
    TRY(messages_match(x, to, from->signature, from->type, from->count));
    if (sender->order.state.capture != x->order.state.capture)
        return error_set(RDL_UNSUPPORTED,
                         "both ends of a message within a process must be captured into one graph");
    if (!one_stream)
        TRY(DEVICE(x, event_wait, sender->messages.ready, x->order.stream));
    if (to->bytes > 0 && to->where.address != from->where.address)
        TRY(DEVICE(x, copy, to->where.address, from->where.address, to->bytes, x->order.stream));
    if (one_stream)
        return RDL_OK;
    TRY(DEVICE(x, event_record, x->order.link, x->order.stream));
    return DEVICE(sender, event_wait, x->order.link, sender->order.stream);
}

/* Each change of an offer releases its side's work, and acquires the other's. */
static rdl_status receive(device_executor *x, int peer, bool *moved)
{
    message **queue = &x->messages.queues[peer][false];
    _Atomic(message *) *place = &x->neighbours[peer].offers[x->rank];
    message *offer = *queue ? atomic_load(place) : NULL;
    if (!offer || offer == &taken || !atomic_compare_exchange_strong(place, &offer, &taken))
        return RDL_OK;
    rdl_status status = copy_across(x, *queue, offer);
    /* After a failure the sender withdraws its offer, and so learns of that. */
    atomic_store(place, status == RDL_OK ? NULL : offer);
    *queue = (*queue)->next;
    *moved = true;
    return status;
}

static void send(device_executor *x, int peer, bool *moved)
{
    message_state *s = &x->messages;
    message **queue = &s->queues[peer][true];
    _Atomic(message *) *place = &x->neighbours[x->rank].offers[peer];
    if (!*queue || atomic_load(place))
        return;
    if (s->offered & rank_bit(peer))
        *queue = (*queue)->next;
    s->offered = *queue ? s->offered | rank_bit(peer) : s->offered & ~rank_bit(peer);
    atomic_store(place, *queue);
    *moved = true;
}

rdl_status handover_advance(device_executor *x, advance *result)
{
    roster *r = x->base.roster;
    int blocker = -1;
    bool any_moved = false;
    FOR_EACH_RANK (rank, x->in_process) {
        int peer = (int)rank;
        bool gone = roster_state(r, peer) != MEMBER_PRESENT;
        bool moved = false;
        send(x, peer, &moved);
        TRY(receive(x, peer, &moved));
        any_moved |= moved;
        if (!x->messages.queues[peer][true] && !x->messages.queues[peer][false])
            continue;
        if (gone && !moved)
            return journal_fail_lost(r, peer);
        blocker = peer;
    }
    atomic_store_explicit(&x->local_blocker, blocker, memory_order_relaxed);
    *result = blocker < 0 ? ADVANCE_DONE : any_moved ? ADVANCE_MOVED : ADVANCE_BLOCKED;
    return RDL_OK;
}

void handover_withdraw(device_executor *x)
{
    FOR_EACH_RANK (peer, x->messages.offered) {
        _Atomic(message *) *place = &x->neighbours[x->rank].offers[peer];
        for (waiter w = waiter_start(NULL, true);; waiter_pause(&w)) {
            message *offer = atomic_load(place);
            if (offer != &taken && atomic_compare_exchange_strong(place, &offer, NULL))
                break;
        }
    }
    x->messages.offered = 0;
}
