/* Topics. One is only a list: each publishing port has an edge to each subscriber, and the host
 * publishes into the subscribers' own queues. */
#include <stdio.h>
#include <stdlib.h>

#include "actor/edges.h"
#include "actor/keeper.h"
#include "actor/messages.h"
#include "actor/registry.h"

static rdl_status open_locked(runtime *r, const char *name, rdl_topic **handle)
{
    topic *t = r->topics;
    while (t && strcmp(t->name, name) != 0)
        t = t->next;
    if (!t) {
        t = malloc(sizeof *t);
        if (!t)
            return error_no_memory("a topic");
        *t = (topic){.next = r->topics, .runtime = r};
        (void)snprintf(t->name, sizeof t->name, "%s", name);
        r->topics = t;
    }
    if (!t->handle)
        TRY(object_open(OBJECT_TOPIC, t, &t->handle));
    *handle = t->handle;
    return RDL_OK;
}

static rdl_status open_topic(runtime *r, const char *name, rdl_topic **handle)
{
    TRY(check_name(name, "a topic"));
    REQUIRE(handle, "rdl_topic_open: `topic` is NULL");
    WITH_LOCK(&r->admin, open_locked(r, name, handle));
}

rdl_status rdl_topic_open(rdl_runtime *handle, const char *name, rdl_topic **opened)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, open_topic(r, name, opened));
}

static size_t place_of(const topic *t, const actor *a)
{
    size_t at = 0;
    while (at < t->subscriber_count && t->subscribers[at] != a)
        at++;
    return at;
}

void topic_forget(topic *t, const actor *a)
{
    (void)pthread_mutex_lock(&t->runtime->publishing);
    size_t at = place_of(t, a);
    if (at < t->subscriber_count)
        t->subscribers[at] = t->subscribers[--t->subscriber_count];
    (void)pthread_mutex_unlock(&t->runtime->publishing);
}

/* Makes or severs the edges from every live publisher to one subscriber. */
static rdl_status wire_subscriber(topic *t, actor *to, bool linked)
{
    for (actor *from = t->runtime->actors; from; from = from->next) {
        for (uint32_t port = 0; port < RDL_ACTOR_PORTS; port++) {
            if (from->topics[port] != t || actor_has_order(from, RDL_ORDER_STOP))
                continue;
            if (linked)
                TRY(edges_link(from, port, to));
            else
                edges_sever(from, port, to);
            edges_publish(from);
        }
    }
    return RDL_OK;
}

static rdl_status add_subscriber(topic *t, actor *a)
{
    actor **grown = realloc(t->subscribers, (t->subscriber_count + 1) * sizeof *grown);
    if (!grown)
        return error_no_memory("a subscription");
    t->subscribers = grown;
    t->subscribers[t->subscriber_count++] = a;
    return RDL_OK;
}

static rdl_status list_subscriber(topic *t, actor *a)
{
    WITH_LOCK(&t->runtime->publishing, add_subscriber(t, a));
}

static rdl_status subscribe(topic *t, actor *a, int port)
{
    (void)port;
    TRY(actor_check_live(a));
    if (place_of(t, a) < t->subscriber_count)
        return error_set(RDL_INVALID_USAGE, "\"%s\" subscribes to \"%s\" already", a->name,
                         t->name);
    rdl_status status = wire_subscriber(t, a, true);
    if (status == RDL_OK)
        status = list_subscriber(t, a);
    if (status != RDL_OK)
        (void)wire_subscriber(t, a, false);
    return status;
}

static rdl_status unsubscribe(topic *t, actor *a, int port)
{
    (void)port;
    if (place_of(t, a) == t->subscriber_count)
        return error_set(RDL_INVALID_USAGE, "\"%s\" does not subscribe to \"%s\"", a->name,
                         t->name);
    topic_forget(t, a);
    return wire_subscriber(t, a, false);
}

static bool port_is_taken(const actor *a, int port)
{
    bool taken = a->topics[port] != NULL;
    site_lock(site_of(a->unit));
    for (uint32_t i = 0; i < a->outlet_count; i++)
        taken |= a->outlets[i]->port == (uint32_t)port && !a->outlets[i]->severed;
    site_unlock(site_of(a->unit));
    return taken;
}

static rdl_status add_publisher(topic *t, actor *a, int port)
{
    TRY(edges_check_port(a, port));
    if (port_is_taken(a, port))
        return error_set(RDL_INVALID_USAGE, "port %d of \"%s\" is in use", port, a->name);
    rdl_status status = RDL_OK;
    for (size_t i = 0; i < t->subscriber_count && status == RDL_OK; i++)
        if (!actor_has_order(t->subscribers[i], RDL_ORDER_STOP))
            status = edges_link(a, (uint32_t)port, t->subscribers[i]);
    for (size_t i = 0; i < t->subscriber_count && status != RDL_OK; i++)
        edges_sever(a, (uint32_t)port, t->subscribers[i]);
    site_lock(site_of(a->unit));
    a->topics[port] = status == RDL_OK ? t : NULL;
    site_unlock(site_of(a->unit));
    edges_publish(a);
    return status;
}

typedef rdl_status change(topic *t, actor *a, int port);

static rdl_status change_both(change *how, topic *t, actor *a, int port)
{
    REQUIRE(a->unit->runtime == t->runtime, "\"%s\" and \"%s\" are in different runtimes", t->name,
            a->name);
    WITH_LOCK(&t->runtime->admin, how(t, a, port));
}

static rdl_status change_topic(change *how, topic *t, rdl_actor *handle, int port)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, change_both(how, t, a, port));
}

rdl_status rdl_topic_subscribe(rdl_topic *handle, rdl_actor *subscriber)
{
    VISIT(OBJECT_TOPIC, topic, t, handle, change_topic(subscribe, t, subscriber, 0));
}

rdl_status rdl_topic_unsubscribe(rdl_topic *handle, rdl_actor *subscriber)
{
    VISIT(OBJECT_TOPIC, topic, t, handle, change_topic(unsubscribe, t, subscriber, 0));
}

rdl_status rdl_topic_add_publisher(rdl_topic *handle, rdl_actor *publisher, int port)
{
    VISIT(OBJECT_TOPIC, topic, t, handle, change_topic(add_publisher, t, publisher, port));
}

static bool is_listening(const actor *a)
{
    return !a->draining && !actor_has_order(a, RDL_ORDER_STOP);
}

static rdl_status check_subscriber(const topic *t, actor *a, const rdl_message *message)
{
    size_t room = 0;
    TRY(message_check(a, message));
    TRY(input_room(a, 1, &room));
    if (room == 0)
        return error_set(RDL_TIMEOUT, "the queue of \"%s\", a subscriber to \"%s\", is full",
                         a->name, t->name);
    return RDL_OK;
}

/* Only the holder of `publishing` ever has several `sending` locks, so their order is free. */
static rdl_status deliver_to_all(const topic *t, const rdl_message *message)
{
    rdl_status status = RDL_OK;
    for (size_t i = 0; i < t->subscriber_count; i++) {
        actor *a = t->subscribers[i];
        spin_lock(&a->sending);
        if (status == RDL_OK && is_listening(a))
            status = check_subscriber(t, a, message);
    }
    for (size_t i = 0; i < t->subscriber_count; i++) {
        actor *a = t->subscribers[i];
        if (status == RDL_OK && is_listening(a))
            input_put(a, message, 1);
        spin_unlock(&a->sending);
        actor_nudge(a);
    }
    return status;
}

static rdl_status try_publish(const topic *t, const rdl_message *message)
{
    WITH_LOCK(&t->runtime->publishing, deliver_to_all(t, message));
}

static rdl_status check_flows(const topic *t)
{
    for (size_t i = 0; i < t->subscriber_count; i++)
        if (!actor_has_order(t->subscribers[i], RDL_ORDER_STOP))
            TRY(actor_check_flow(t->subscribers[i]));
    return RDL_OK;
}

static rdl_status check_flows_of(const topic *t)
{
    WITH_LOCK(&t->runtime->publishing, check_flows(t));
}

static rdl_status publish(const topic *t, rdl_message *message, int64_t timeout)
{
    TRY(check_timeout(timeout));
    TRY(message_check(NULL, message));
    messages_label(t->runtime, message, 1);
    patience wait = patience_for(timeout);
    rdl_status status = try_publish(t, message);
    while (status == RDL_TIMEOUT && patience_lasts(&wait)) {
        if (patience_is_thin(&wait))
            TRY(check_flows_of(t));
        status = try_publish(t, message);
    }
    return status;
}

rdl_status rdl_topic_publish(rdl_topic *handle, rdl_message *message, int64_t timeout)
{
    VISIT(OBJECT_TOPIC, topic, t, handle, publish(t, message, timeout));
}
