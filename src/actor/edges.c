#include "actor/edges.h"

#include <stdlib.h>

#include "actor/keeper.h"
#include "actor/lease.h"

enum {
    TAIL_AT = 128 /* the two counts have different writers */
};

static void free_if_unused(edge *e)
{
    if (e->from || e->to)
        return;
    pool_give(e->cells);
    pool_give(e->counts);
    free(e);
}

static void drop_outlet(actor *a, uint32_t index)
{
    edge *e = a->outlets[index];
    a->outlets[index] = a->outlets[--a->outlet_count];
    e->from = NULL;
    e->severed = true;
    free_if_unused(e);
}

static void drop_inlet(actor *a, uint32_t index)
{
    edge *e = a->inlets[index];
    a->inlets[index] = a->inlets[--a->inlet_count];
    e->to = NULL;
    free_if_unused(e);
}

void edges_prune(actor *a)
{
    for (uint32_t i = a->outlet_count; i-- > 0;) {
        const edge *e = a->outlets[i];
        if (e->severed || !e->to || actor_has_order(e->to, RDL_ORDER_STOP))
            drop_outlet(a, i);
    }
    for (uint32_t i = a->inlet_count; i-- > 0;)
        if (!a->inlets[i]->from && queue_size(&a->inlets[i]->queue) == 0)
            drop_inlet(a, i);
}

void edges_drop(actor *a)
{
    while (a->outlet_count)
        drop_outlet(a, 0);
    while (a->inlet_count)
        drop_inlet(a, 0);
}

void edges_abandon(actor *a)
{
    for (uint32_t i = 0; i < a->inlet_count + a->outlet_count; i++) {
        edge *e = i < a->inlet_count ? a->inlets[i] : a->outlets[i - a->inlet_count];
        e->cells = NULL;
        e->counts = NULL;
    }
    edges_drop(a);
}

static rdl_status make_edge(actor *from, uint32_t port, const actor *to, edge **made)
{
    site *s = site_of(to->unit);
    edge *e = *made = calloc(1, sizeof *e);
    if (!e)
        return error_no_memory("a connection");
    e->port = port;
    memcpy(e->from_name, from->name, sizeof e->from_name);
    e->queue = (queue){.slot_cells = from->input.slot_cells, .capacity = to->input.capacity};
    TRY(pool_take(&s->memory, queue_bytes(&e->queue), &e->cells));
    TRY(pool_take(&s->pinned, TAIL_AT + sizeof(uint64_t), &e->counts));
    e->queue.address = e->cells->address;
    e->queue.head = (counter){(uint64_t *)e->counts->host, e->counts->address};
    e->queue.tail =
        (counter){(uint64_t *)(e->counts->host + TAIL_AT), e->counts->address + TAIL_AT};
    return RDL_OK;
}

static edge *find_inlet(const actor *from, uint32_t port, const actor *to)
{
    for (uint32_t i = 0; i < to->inlet_count; i++) {
        edge *e = to->inlets[i];
        /* One that has lost its cells to an abandoned sender takes no other. */
        if (e->port == port && strcmp(e->from_name, from->name) == 0 &&
            (e->from == from || (e->cells && e->queue.slot_cells == from->input.slot_cells)))
            return e;
    }
    return NULL;
}

/* A severed edge that still holds messages is used again, so that new ones stay behind them. */
static rdl_status attach(actor *from, actor *to, edge *fresh)
{
    edge *old = find_inlet(from, fresh->port, to);
    edge *e = old ? old : fresh;
    if (old && !old->severed)
        return error_set(RDL_INVALID_USAGE, "port %u of \"%s\" leads to \"%s\" already", e->port,
                         from->name, to->name);
    bool senders_full = !e->from && from->outlet_count == RDL_ACTOR_MAX_CONNECTIONS;
    REQUIRE(!senders_full && (e->to || to->inlet_count < RDL_ACTOR_MAX_CONNECTIONS),
            "actor \"%s\" has %d connections %s, which is the limit",
            senders_full ? from->name : to->name, RDL_ACTOR_MAX_CONNECTIONS,
            senders_full ? "out" : "in");
    if (!e->from)
        from->outlets[from->outlet_count++] = e;
    if (!e->to)
        to->inlets[to->inlet_count++] = e;
    e->from = from;
    e->to = to;
    e->severed = false;
    unit_order(to->unit, RDL_ORDER_RECALL, 0);
    return RDL_OK;
}

rdl_status edges_check_port(const actor *from, int port)
{
    REQUIRE(port >= 0 && port < RDL_ACTOR_PORTS, "there is no port %d: they are 0 to %d", port,
            RDL_ACTOR_PORTS - 1);
    return actor_check_live(from);
}

rdl_status edges_link(actor *from, uint32_t port, actor *to)
{
    const rdl_actor_options *sender = &from->unit->options;
    const rdl_actor_options *receiver = &to->unit->options;
    TRY(actor_check_live(to));
    REQUIRE(sender->message_bytes <= receiver->message_bytes,
            "\"%s\" sends up to %u bytes, and \"%s\" takes only %u", from->name,
            sender->message_bytes, to->name, receiver->message_bytes);
    REQUIRE(sender->max_sends <= receiver->queue_capacity,
            "\"%s\" makes up to %u sends at once, and the queues of \"%s\" hold only %u",
            from->name, sender->max_sends, to->name, receiver->queue_capacity);
    edge *fresh = NULL;
    rdl_status status = make_edge(from, port, to, &fresh);
    site_lock(site_of(to->unit));
    if (status == RDL_OK)
        status = attach(from, to, fresh);
    if (fresh)
        free_if_unused(fresh);
    site_unlock(site_of(to->unit));
    return status;
}

void edges_sever(actor *from, uint32_t port, actor *to)
{
    site_lock(site_of(to->unit));
    edge *e = find_inlet(from, port, to);
    if (e)
        e->severed = true;
    site_unlock(site_of(to->unit));
}

/* A kernel that has not left in this time is in a handler, and reads its orders before it takes
 * another batch. */
#define PUBLISH_PATIENCE SECOND

void edges_publish(actor *from)
{
    unit *u = from->unit;
    site_lock(site_of(u));
    unit_hold(u);
    (void)site_await(u, unit_is_away, clock_deadline(PUBLISH_PATIENCE));
    unit_order(u, RDL_ORDER_RECALL, 0);
    unit_release(u);
    site_schedule(site_of(u));
    site_unlock(site_of(u));
}

static rdl_status connect_locked(actor *from, int port, actor *to)
{
    TRY(edges_check_port(from, port));
    if (from->topics[port])
        return error_set(RDL_INVALID_USAGE, "port %d of \"%s\" publishes to the topic \"%s\"", port,
                         from->name, from->topics[port]->name);
    TRY(edges_link(from, (uint32_t)port, to));
    edges_publish(from);
    return RDL_OK;
}

static rdl_status connect_actors(actor *from, int port, actor *to)
{
    runtime *r = from->unit->runtime;
    REQUIRE(to->unit->runtime == r, "\"%s\" and \"%s\" are in different runtimes", from->name,
            to->name);
    WITH_LOCK(&r->admin, connect_locked(from, port, to));
}

static rdl_status connect_from(actor *from, int port, rdl_actor *handle)
{
    VISIT(OBJECT_ACTOR, actor, to, handle, connect_actors(from, port, to));
}

rdl_status rdl_actor_connect(rdl_actor *from, int port, rdl_actor *to)
{
    VISIT(OBJECT_ACTOR, actor, sender, from, connect_from(sender, port, to));
}
