/* Sending from the host. The lock is held to copy, and never to wait. */
#include <time.h>

#include "actor/keeper.h"
#include "actor/lease.h"
#include "actor/messages.h"

enum {
    KNOWN_FLAGS = RDL_MESSAGE_REFERENCE | RDL_MESSAGE_STAMPED,
    COUNTER_BITS = 16,
    LOOK_AHEAD = 8,
    LONGEST_RUN = 256 /* messages of a batch that go under one taking of the lock */
};

rdl_status message_check(const actor *a, const rdl_message *message)
{
    REQUIRE(message, "the message is NULL");
    REQUIRE(message->data || message->bytes == 0, "the message has %zu bytes at NULL",
            message->bytes);
    REQUIRE(!(message->flags & ~KNOWN_FLAGS), "the message has unknown flags, 0x%x",
            message->flags);
    if (!(message->flags & RDL_MESSAGE_REFERENCE)) {
        REQUIRE(!a || message->bytes <= a->unit->options.message_bytes,
                "the message has %zu bytes, and actor \"%s\" takes at most %u; raise "
                "`message_bytes`, or send it by reference",
                message->bytes, a->name, a->unit->options.message_bytes);
        return RDL_OK;
    }
    if (!a || message->bytes == 0)
        return RDL_OK;
    /* A wrong address here would be a fault there, and cost the process its GPU. */
    rdl_device *device = site_of(a->unit)->device;
    device_pointer where;
    device->ops->describe(device, message->data, &where);
    REQUIRE((where.kind == DEVICE_MEMORY_OWN || where.kind == DEVICE_MEMORY_PINNED) &&
                where.address == (uintptr_t)message->data,
            "the message refers to %p, which the device of actor \"%s\" cannot reach",
            message->data, a->name);
    REQUIRE(where.bytes == 0 || message->bytes <= where.base + where.bytes - where.address,
            "the message refers to %zu bytes, which go past the end of their buffer",
            message->bytes);
    return RDL_OK;
}

rdl_status actor_check_flow(actor *a)
{
    WITH_LOCK(&site_of(a->unit)->lock, actor_waiting(a) > 0 ? unit_check_flow(a->unit) : RDL_OK);
}

uint64_t runtime_tick(runtime *r, uint64_t seen)
{
    uint64_t least = (uint64_t)clock_read(CLOCK_REALTIME) >> COUNTER_BITS << COUNTER_BITS;
    if (least <= seen)
        least = seen + 1;
    /* Relaxed: the clock orders its own values, and no other memory. */
    uint64_t last = atomic_load_explicit(&r->clock, memory_order_relaxed);
    for (;;) {
        uint64_t next = last < least ? least : last + 1;
        if (atomic_compare_exchange_weak_explicit(&r->clock, &last, next, memory_order_relaxed,
                                                  memory_order_relaxed))
            return next;
    }
}

void messages_label(runtime *r, rdl_message *messages, size_t count)
{
    uint64_t id = atomic_fetch_add_explicit(&r->last_id, count, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        messages[i].id = ++id;
        messages[i].stamp = messages[i].flags & RDL_MESSAGE_STAMPED ? runtime_tick(r, 0) : 0;
    }
}

rdl_status input_room(actor *a, size_t wanted, size_t *room)
{
    *room = 0;
    TRY(actor_check_live(a));
    if (a->draining)
        return error_set(RDL_INVALID_USAGE, "actor \"%s\" is being terminated", a->name);
    /* The actor writes the tail after every batch, so reading it is a cache miss. */
    uint64_t head = word_load(a->input.head.word);
    if (count_between(head, a->input_limit) < wanted)
        a->input_limit = word_load(a->input.tail.word) + a->input.capacity;
    *room = a->input_limit - head < wanted ? a->input_limit - head : wanted;
    return RDL_OK;
}

static void pack(const rdl_message *message, size_t slot_bytes, record *packed)
{
    rdl_reference reference = {(uintptr_t)message->data, message->bytes};
    bool refers = message->flags & RDL_MESSAGE_REFERENCE;
    size_t bytes = refers ? sizeof reference : message->bytes;
    packed->envelope = (rdl_envelope){.id = message->id,
                                      .stamp = message->stamp,
                                      .bytes = (uint32_t)bytes,
                                      .tag = message->tag,
                                      .flags = message->flags};
    if (bytes > 0)
        memcpy(packed->payload, refers ? &reference : message->data, bytes);
    if (sizeof packed->envelope + bytes < slot_bytes)
        memset(packed->payload + bytes, 0, slot_bytes - sizeof packed->envelope - bytes);
}

void input_put(actor *a, const rdl_message *messages, size_t count)
{
    uint64_t head = word_load(a->input.head.word);
    queue_expect(&a->input, head);
    for (size_t i = 0; i < count; i++) {
        record packed;
        /* The reader had these lines last, so each is a miss. */
        if (i + LOOK_AHEAD < count)
            queue_expect(&a->input, head + i + LOOK_AHEAD);
        pack(&messages[i], (size_t)a->input.slot_cells * RDL_CELL_BYTES, &packed);
        queue_put(&a->input, head + i, &packed);
    }
    word_store(a->input.head.word, head + count);
}

rdl_status input_send(actor *a, const rdl_message *messages, size_t count, patience *wait,
                      size_t *sent)
{
    for (*sent = 0; *sent < count;) {
        size_t room = 0;
        spin_lock(&a->sending);
        rdl_status status =
            input_room(a, count - *sent < LONGEST_RUN ? count - *sent : LONGEST_RUN, &room);
        if (room > 0)
            input_put(a, messages + *sent, room);
        spin_unlock(&a->sending);
        TRY(status);
        actor_nudge(a);
        *sent += room;
        if (room > 0)
            waiter_reset(&wait->waiter);
        else if (!patience_lasts(wait))
            return error_set(RDL_TIMEOUT, "the queue of actor \"%s\" is full", a->name);
        else if (patience_is_thin(wait))
            TRY(actor_check_flow(a));
    }
    return RDL_OK;
}

static rdl_status send_batch(actor *a, rdl_message *messages, size_t count, int64_t timeout,
                             size_t *sent)
{
    TRY(check_timeout(timeout));
    REQUIRE(messages || count == 0, "the message is NULL");
    for (size_t i = 0; i < count; i++)
        TRY(message_check(a, &messages[i]));
    messages_label(a->unit->runtime, messages, count);
    patience wait = patience_for(timeout);
    return input_send(a, messages, count, &wait, sent);
}

rdl_status rdl_actor_send_batch(rdl_actor *handle, rdl_message *messages, size_t count,
                                int64_t timeout, size_t *sent)
{
    size_t unwanted;
    sent = sent ? sent : &unwanted;
    *sent = 0;
    VISIT(OBJECT_ACTOR, actor, a, handle, send_batch(a, messages, count, timeout, sent));
}

rdl_status rdl_actor_send(rdl_actor *handle, rdl_message *message, int64_t timeout)
{
    return rdl_actor_send_batch(handle, message, 1, timeout, NULL);
}
