/* Receiving on the host. A thread that waits for one reply claims its id. Whoever finds a reply
 * that is not for it at the front of the queue moves it to the stash, where all look first. */
#include <stdlib.h>

#include "actor/keeper.h"
#include "actor/messages.h"

enum {
    POLLS_BETWEEN_NUDGES = 16
};

typedef struct claim {
    struct claim *next;
    uint64_t id;
} claim;

typedef struct wish {
    const claim *only; /* NULL takes any reply that is not claimed */
    rdl_message *replies;
    size_t count;
    size_t received;
} wish;

static size_t record_bytes(const actor *a)
{
    return (size_t)a->output.slot_cells * RDL_CELL_BYTES;
}

rdl_status stash_reserve(actor *a)
{
    if (!a->stash.records)
        a->stash.records = malloc(a->output.capacity * record_bytes(a));
    return a->stash.records ? RDL_OK : error_no_memory("replies that are out of turn");
}

void *stash_at(const actor *a, uint32_t index)
{
    return a->stash.records + (a->stash.first + index) % a->output.capacity * record_bytes(a);
}

void stash_add(actor *a, const record *reply)
{
    memcpy(stash_at(a, a->stash.count), reply, record_bytes(a));
    a->stash.count++;
}

static void stash_remove(actor *a, uint32_t index)
{
    for (; index > 0; index--)
        memcpy(stash_at(a, index), stash_at(a, index - 1), record_bytes(a));
    a->stash.first++;
    a->stash.count--;
}

static bool is_wished(const actor *a, const wish *w, uint64_t id)
{
    if (w->only)
        return id == w->only->id;
    const claim *c = a->claims;
    while (c && c->id != id)
        c = c->next;
    return !c;
}

/* The payload follows the envelope. */
static rdl_status deliver(actor *a, wish *w, const rdl_envelope *envelope)
{
    rdl_message *reply = &w->replies[w->received];
    if (envelope->flags & RDL_MESSAGE_REFERENCE) {
        rdl_reference reference;
        memcpy(&reference, envelope + 1, sizeof reference);
        reply->data = (void *)reference.address;
        reply->bytes = reference.bytes;
        /* So that a later receive into this message cannot take the device's memory for a buffer.
         */
        reply->capacity = 0;
    } else {
        reply->bytes = envelope->bytes;
        size_t capacity = reply->data ? reply->capacity : 0;
        REQUIRE(reply->bytes <= capacity, "the reply has %zu bytes, and `capacity` is %zu",
                reply->bytes, capacity);
        if (reply->bytes > 0)
            memcpy(reply->data, envelope + 1, reply->bytes);
    }
    reply->id = envelope->id;
    reply->stamp = envelope->stamp;
    reply->tag = envelope->tag;
    reply->flags = envelope->flags;
    if (envelope->stamp)
        (void)runtime_tick(a->unit->runtime, envelope->stamp);
    w->received++;
    return RDL_OK;
}

static rdl_status take_from_stash(actor *a, wish *w)
{
    for (uint32_t i = 0; i < a->stash.count && w->received < w->count;) {
        const rdl_envelope *envelope = stash_at(a, i);
        if (is_wished(a, w, envelope->id)) {
            TRY(deliver(a, w, envelope));
            stash_remove(a, i);
        } else {
            i++;
        }
    }
    return RDL_OK;
}

static rdl_status take_from_queue(actor *a, wish *w, uint64_t *tail)
{
    record reply;
    for (; w->received < w->count && queue_get(&a->output, *tail, &reply); ++*tail) {
        if (is_wished(a, w, reply.envelope.id)) {
            TRY(deliver(a, w, (const rdl_envelope *)&reply));
        } else if (a->stash.count < a->output.capacity) {
            TRY(stash_reserve(a));
            stash_add(a, &reply);
        } else {
            break;
        }
    }
    return RDL_OK;
}

/* A reply that cannot be delivered is an error only when it is the first. */
static rdl_status take(actor *a, wish *w)
{
    spin_lock(&a->receiving);
    uint64_t before = word_load(a->output.tail.word);
    uint64_t tail = before;
    rdl_status status = take_from_stash(a, w);
    if (status == RDL_OK)
        status = take_from_queue(a, w, &tail);
    if (tail != before)
        word_store(a->output.tail.word, tail);
    spin_unlock(&a->receiving);
    /* The actor may have left for want of room. */
    if (tail != before)
        actor_nudge(a);
    return w->received > 0 ? RDL_OK : status;
}

static rdl_status give_up(const actor *a, bool ended)
{
    TRY(unit_error(a->unit));
    if (ended)
        return error_set(RDL_INVALID_USAGE,
                         "actor \"%s\" has been terminated, and has no such reply", a->name);
    return error_set(RDL_TIMEOUT, "no reply has come from actor \"%s\"%s", a->name,
                     !actor_has_order(a, RDL_ORDER_ACTIVE)  ? ", which is not active"
                     : a->stash.count == a->output.capacity ? ", as too many others wait before it"
                                                            : "");
}

static rdl_status await(actor *a, wish *w, patience *wait)
{
    for (uint32_t polls = 1;; polls++) {
        /* Read first: an actor's last replies come before the news of its end. */
        bool ended =
            atomic_load(&a->unit->failure) != RDL_OK || actor_has_order(a, RDL_ORDER_STOPPED);
        rdl_status flow = patience_is_thin(wait) ? actor_check_flow(a) : RDL_OK;
        /* Polling takes no lock, so a reply on its way to the stash is only seen next time. */
        bool hopeful = a->stash.count > 0 || queue_has(&a->output, word_load(a->output.tail.word));
        if (hopeful || ended || flow != RDL_OK)
            TRY(take(a, w));
        if (w->received > 0)
            return RDL_OK;
        TRY(flow);
        if (ended || !patience_lasts(wait))
            return give_up(a, ended);
        if (polls % POLLS_BETWEEN_NUDGES == 0)
            actor_nudge(a);
    }
}

static void set_claim(actor *a, claim *c, bool claimed)
{
    spin_lock(&a->receiving);
    claim **at = &a->claims;
    while (*at && *at != c)
        at = &(*at)->next;
    *at = claimed ? c : c->next;
    spin_unlock(&a->receiving);
}

/* `request` may be NULL. The claim comes first, or another thread could take a quick reply. */
static rdl_status exchange(actor *a, rdl_message *request, uint64_t id, rdl_message *reply,
                           int64_t timeout)
{
    TRY(check_timeout(timeout));
    REQUIRE(reply, "`reply` is NULL");
    claim mine = {.id = id};
    patience wait = patience_for(timeout);
    size_t sent = 0;
    set_claim(a, &mine, true);
    rdl_status status = request ? input_send(a, request, 1, &wait, &sent) : RDL_OK;
    if (status == RDL_OK)
        status = await(a, &(wish){.only = &mine, .replies = reply, .count = 1}, &wait);
    else
        request->id = 0;
    set_claim(a, &mine, false);
    return status;
}

static rdl_status call(actor *a, rdl_message *request, rdl_message *reply, int64_t timeout)
{
    TRY(message_check(a, request));
    messages_label(a->unit->runtime, request, 1);
    return exchange(a, request, request->id, reply, timeout);
}

rdl_status rdl_actor_call(rdl_actor *handle, rdl_message *request, rdl_message *reply,
                          int64_t timeout)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, call(a, request, reply, timeout));
}

rdl_status rdl_actor_receive_reply(rdl_actor *handle, uint64_t id, rdl_message *reply,
                                   int64_t timeout)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, exchange(a, NULL, id, reply, timeout));
}

static rdl_status receive_batch(actor *a, rdl_message *replies, size_t count, int64_t timeout,
                                size_t *received)
{
    TRY(check_timeout(timeout));
    REQUIRE(replies && count > 0, "there is no place for a reply");
    wish w = {.replies = replies, .count = count};
    patience wait = patience_for(timeout);
    rdl_status status = await(a, &w, &wait);
    *received = w.received;
    return status;
}

rdl_status rdl_actor_receive_batch(rdl_actor *handle, rdl_message *replies, size_t count,
                                   int64_t timeout, size_t *received)
{
    REQUIRE(received, "rdl_actor_receive_batch: `received` is NULL");
    *received = 0;
    VISIT(OBJECT_ACTOR, actor, a, handle, receive_batch(a, replies, count, timeout, received));
}

rdl_status rdl_actor_receive(rdl_actor *handle, rdl_message *reply, int64_t timeout)
{
    size_t received;
    return rdl_actor_receive_batch(handle, reply, 1, timeout, &received);
}
