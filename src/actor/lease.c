#include "actor/lease.h"

#include <stdarg.h>
#include <stdio.h>

#include "actor/edges.h"
#include "actor/runner.h"

void unit_order(unit *u, uint64_t set, uint64_t clear)
{
    FOR_EACH_MEMBER (a, u) {
        if (set)
            __atomic_fetch_or(&a->control->orders, set, __ATOMIC_SEQ_CST);
        if (clear)
            __atomic_fetch_and(&a->control->orders, ~clear, __ATOMIC_SEQ_CST);
    }
}

bool unit_has_order(const unit *u, uint64_t orders)
{
    return actor_has_order(u->members, orders);
}

void unit_fail(unit *u, rdl_status status, const char *format, ...)
{
    if (atomic_load(&u->failure) != RDL_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(u->failure_text, sizeof u->failure_text, format, arguments);
    va_end(arguments);
    atomic_store(&u->failure, status);
}

uint64_t actor_waiting(const actor *a)
{
    uint64_t waiting = queue_size(&a->input);
    for (uint32_t i = 0; i < a->inlet_count; i++)
        waiting += queue_size(&a->inlets[i]->queue);
    return waiting;
}

static bool is_full(const actor *sender, const edge *e)
{
    return queue_size(&e->queue) + sender->unit->options.max_sends > e->queue.capacity;
}

static const unit *find_blocker(unit *u, uint64_t search)
{
    if (u->last_search == search || unit_has_order(u, RDL_ORDER_STOP))
        return NULL;
    u->last_search = search;
    if (atomic_load(&u->failure) != RDL_OK)
        return u;
    const unit *found = NULL;
    FOR_EACH_MEMBER (a, u)
        for (uint32_t i = 0; i < a->outlet_count && !found && !u->resident; i++) {
            const edge *e = a->outlets[i];
            if (e->to && !e->severed && is_full(a, e))
                found = find_blocker(e->to->unit, search);
        }
    return found;
}

const unit *unit_blocker(unit *u)
{
    return find_blocker(u, ++site_of(u)->searches);
}

rdl_status unit_check_flow(unit *u)
{
    const unit *blocker = unit_blocker(u);
    if (!blocker || blocker == u)
        return unit_error(u);
    return error_set(atomic_load(&blocker->failure), "actor \"%s\" is held up, as %s",
                     u->members->name, blocker->failure_text);
}

static bool can_take_a_message(const actor *a)
{
    bool can = actor_waiting(a) > 0 && queue_size(&a->output) < a->output.capacity;
    for (uint32_t i = 0; i < a->outlet_count && can; i++)
        can = !is_full(a, a->outlets[i]);
    return can;
}

bool lease_is_wanted(unit *u, int64_t now)
{
    if (u->resident || u->holds > 0 || atomic_load(&u->failure) != RDL_OK)
        return false;
    bool ready = true;
    FOR_EACH_MEMBER (a, u) {
        edges_prune(a);
        ready = ready && can_take_a_message(a);
    }
    uint64_t orders = word_load(&u->members->control->orders) & ~(uint64_t)RDL_ORDER_RECALL;
    return orders == RDL_ORDER_ACTIVE && (ready || now < u->warm_until);
}

static rdl_channel channel_of(const queue *q, bool writing, uint32_t port)
{
    const counter *mine = writing ? &q->head : &q->tail;
    return (rdl_channel){.cells = q->address,
                         .mine = mine->address,
                         .theirs = writing ? q->tail.address : q->head.address,
                         .position = word_load(mine->word),
                         .limit = word_load(q->tail.word) + q->capacity,
                         .slot_cells = q->slot_cells,
                         .capacity = q->capacity,
                         .lap_shift = (uint32_t)__builtin_ctz(q->capacity),
                         .port = port};
}

/* Returns how many words of the plan are in use. */
static uint32_t write_plan(const actor *a, rdl_plan *plan)
{
    plan->control = a->mailbox->address;
    plan->state = a->state ? a->state->address : 0;
    plan->processed = word_load(&a->control->processed);
    plan->clock = word_load(&a->control->clock);
    plan->rounds = (uint32_t)word_load(&a->control->rounds);
    plan->inlets = 1 + a->inlet_count;
    plan->outlets = 1 + a->outlet_count;
    plan->open_ports = 0;
    for (int port = 0; port < RDL_ACTOR_PORTS; port++)
        plan->open_ports |= (uint32_t)(a->topics[port] != NULL) << port;

    rdl_channel *next = plan->channels;
    *next++ = channel_of(&a->input, false, 0);
    for (uint32_t i = 0; i < a->inlet_count; i++)
        *next++ = channel_of(&a->inlets[i]->queue, false, 0);
    *next++ = channel_of(&a->output, true, RDL_HOST_PORT);
    for (uint32_t i = 0; i < a->outlet_count; i++) {
        *next++ = channel_of(&a->outlets[i]->queue, true, a->outlets[i]->port);
        plan->open_ports |= 1u << a->outlets[i]->port;
    }
    return (uint32_t)(((char *)next - (char *)plan) / sizeof(uint64_t));
}

void lease_start(unit *u, int64_t span)
{
    u->lease.plan_words = 0;
    for (uint32_t rank = 0; rank < u->size; rank++) {
        uint32_t words = write_plan(&u->members[rank], (rdl_plan *)u->plans->host + rank);
        if (words > u->lease.plan_words)
            u->lease.plan_words = words;
    }
    u->processed_before = word_load(&u->members->control->processed);
    u->lease.span = span;
    u->lease.ticket++;
    unit_order(u, 0, RDL_ORDER_RECALL);
    u->unsettled = true;
    rdl_status status = site_of(u)->runner->start(u);
    if (status != RDL_OK) {
        char cause[ERROR_TEXT_BYTES];
        (void)snprintf(cause, sizeof cause, "%s", rdl_last_error());
        (void)lease_has_settled(u);
        unit_fail(u, status, "actor \"%s\": %s", u->members->name, cause);
        return;
    }
    atomic_store(&u->ticket, u->lease.ticket);
    u->resident = true;
    u->runtime->leases++;
}

static void report_failure(unit *u, const actor *a, uint64_t failure)
{
    int figure = (int)(uint32_t)failure;
    char text[160];
    switch (failure >> 32) {
    case RDL_CAUSE_HANDLER:
        u->handler_error = figure;
        (void)snprintf(text, sizeof text, "returned %d", figure);
        break;
    case RDL_CAUSE_TOO_LARGE:
        (void)snprintf(text, sizeof text, "sent %u bytes, and `message_bytes` is %u",
                       (unsigned)figure, u->options.message_bytes);
        break;
    case RDL_CAUSE_TOO_MANY:
        (void)snprintf(text, sizeof text,
                       figure == RDL_HOST_PORT ? "replied twice to one message"
                                               : "made more sends than `max_sends`, which is %u",
                       u->options.max_sends);
        break;
    case RDL_CAUSE_NO_ROUTE:
        (void)snprintf(text, sizeof text, "sent on port %d, which leads to no live actor or topic",
                       figure);
        break;
    case RDL_CAUSE_BAD_REFERENCE:
        (void)snprintf(text, sizeof text,
                       "sent a reference to a message, its scratch or its state");
        break;
    case RDL_CAUSE_BAD_COLLECTIVE:
        (void)snprintf(text, sizeof text, "gave a collective a bad type, operator or root");
        break;
    default:
        (void)snprintf(text, sizeof text,
                       "and its peers made different collective calls, or different numbers");
    }
    unit_fail(u, failure >> 32 == RDL_CAUSE_MISMATCH ? RDL_MISMATCH : RDL_HANDLER_FAILED,
              "actor \"%s\" has failed: its handler %s", a->name, text);
}

static void note_departure(unit *u)
{
    const actor *culprit = NULL;
    uint64_t least = UINT64_MAX;
    FOR_EACH_MEMBER (a, u) {
        uint64_t failure = word_load(&a->control->failure);
        if (failure && failure < least) {
            least = failure;
            culprit = a;
        }
    }
    if (culprit && atomic_load(&u->failure) == RDL_OK)
        report_failure(u, culprit, least);
    u->resident = false;
    u->overdue = false;
    /* Being idle spans leases. A kernel that nobody sent away has been idle for long enough. */
    if (!unit_has_order(u, RDL_ORDER_RECALL | RDL_ORDER_HOLD))
        u->warm_until = 0;
    else if (word_load(&u->members->control->processed) != u->processed_before)
        u->warm_until = clock_deadline(u->lease.idle);
}

void lease_reap(unit *u)
{
    bool left = u->resident;
    FOR_EACH_MEMBER (a, u)
        left = left && word_load(&a->control->left) == u->lease.ticket;
    if (left)
        note_departure(u);
    if (!u->resident && unit_has_order(u, RDL_ORDER_STOP) && !unit_has_order(u, RDL_ORDER_STOPPED))
        unit_order(u, RDL_ORDER_STOPPED, RDL_ORDER_ACTIVE);
}

/* A fault ends every kernel in the context, and the driver refuses all work from then on. */
static void note_fault(site *s)
{
    (void)snprintf(s->fault, sizeof s->fault,
                   "the GPU has faulted, which fails all its actors; restart the process (%.400s)",
                   rdl_last_error());
    for (unit *u = s->units; u; u = u->next) {
        unit_fail(u, RDL_DEVICE_ERROR, "%s", s->fault);
        u->resident = false;
        u->unsettled = false;
    }
}

bool lease_has_settled(unit *u)
{
    bool idle = false;
    if (u->unsettled && site_of(u)->runner->query(u, &idle) != RDL_OK)
        note_fault(site_of(u));
    if (idle)
        u->unsettled = false;
    lease_reap(u);
    return !u->unsettled;
}
