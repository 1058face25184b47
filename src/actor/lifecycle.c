/* An actor from its activation to its end. Its state is read from its control block, so there is no
 * second copy to disagree with what the kernel obeys. */
#include "actor/edges.h"
#include "actor/keeper.h"
#include "actor/lease.h"
#include "actor/registry.h"
#include "base/sized.h"

/* What a kernel that is not stuck needs to notice an order, on a busy machine. Stopping is given
 * this long even when the caller's time is up, since giving up on a kernel cannot be undone. */
#define STOP_GRACE (100 * MILLISECOND)

rdl_actor_state unit_state(unit *u)
{
    lease_reap(u);
    if (atomic_load(&u->failure) != RDL_OK)
        return RDL_ACTOR_FAILED;
    if (unit_has_order(u, RDL_ORDER_STOPPED))
        return RDL_ACTOR_TERMINATED;
    if (unit_has_order(u, RDL_ORDER_ACTIVE))
        return RDL_ACTOR_ACTIVE;
    return u->was_active ? RDL_ACTOR_DEACTIVATED : RDL_ACTOR_LAUNCHED;
}

void unit_activate(unit *u)
{
    lease_reap(u);
    u->was_active = true;
    u->warm_until = u->lease.idle ? clock_deadline(u->lease.idle) : 0;
    unit_order(u, RDL_ORDER_ACTIVE, 0);
    site_schedule(site_of(u));
}

static rdl_status activate(actor *a)
{
    TRY(actor_check_live(a));
    if (actor_has_order(a, RDL_ORDER_ACTIVE))
        return error_set(RDL_INVALID_USAGE, "actor \"%s\" is active already", a->name);
    unit_activate(a->unit);
    return unit_error(a->unit);
}

/* Another thread may activate it again before this one has looked. */
static bool has_paused(unit *u)
{
    return !u->resident || unit_has_order(u, RDL_ORDER_ACTIVE);
}

static rdl_status deactivate(actor *a, int64_t timeout)
{
    TRY(check_timeout(timeout));
    TRY(actor_check_live(a));
    if (!actor_has_order(a, RDL_ORDER_ACTIVE))
        return error_set(RDL_INVALID_USAGE, "actor \"%s\" is not active", a->name);
    unit_order(a->unit, 0, RDL_ORDER_ACTIVE);
    if (site_await(a->unit, has_paused, clock_deadline(timeout)))
        return RDL_OK;
    return unit_await_departure(a->unit, 0);
}

#define AT_SITE(a, call) WITH_LOCK(&site_of((a)->unit)->lock, call)

static rdl_status activate_at_site(actor *a)
{
    AT_SITE(a, activate(a));
}

rdl_status rdl_actor_activate(rdl_actor *handle)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, activate_at_site(a));
}

static rdl_status deactivate_at_site(actor *a, int64_t timeout)
{
    AT_SITE(a, deactivate(a, timeout));
}

rdl_status rdl_actor_deactivate(rdl_actor *handle, int64_t timeout)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, deactivate_at_site(a, timeout));
}

/* A team cannot go on once any member has run out. */
static bool has_drained(unit *u)
{
    bool drained = atomic_load(&u->failure) != RDL_OK || unit_has_order(u, RDL_ORDER_STOP);
    FOR_EACH_MEMBER (a, u)
        drained = drained || actor_waiting(a) == 0;
    return drained;
}

static bool drains_no_further(unit *u)
{
    return has_drained(u) || unit_blocker(u);
}

static rdl_status drain(unit *u, int64_t deadline)
{
    if (!has_drained(u))
        unit_activate(u);
    if (site_await(u, drains_no_further, deadline))
        return has_drained(u) ? unit_error(u) : unit_check_flow(u);
    const queue *replies = &u->members->output;
    return error_set(RDL_TIMEOUT, "actor \"%s\" was stopped before it had drained its queues%s",
                     u->members->name,
                     queue_size(replies) == replies->capacity ? ", as nobody took its replies"
                                                              : "");
}

static int64_t with_grace(const unit *u, int64_t deadline)
{
    int64_t least = u->overdue ? 0 : clock_deadline(STOP_GRACE);
    return deadline > least ? deadline : least;
}

void unit_condemn(unit *u, int64_t deadline)
{
    unit_order(u, RDL_ORDER_STOP, 0);
    deadline = with_grace(u, deadline);
    if (deadline < u->last_call)
        u->last_call = deadline;
}

/* A kernel keeps the connections that it started with, and would go on sending to a unit that has
 * stopped. Recalls those that could; their next lease is without it. */
static bool senders_have_left(unit *u)
{
    bool left = true;
    FOR_EACH_MEMBER (a, u) {
        for (uint32_t i = 0; i < a->inlet_count; i++) {
            unit *sender = a->inlets[i]->from ? a->inlets[i]->from->unit : NULL;
            if (!sender)
                continue;
            lease_reap(sender);
            if (sender->resident && !sender->overdue) {
                unit_order(sender, RDL_ORDER_RECALL, 0);
                left = false;
            }
        }
    }
    return left;
}

static rdl_status stop(unit *u, int64_t deadline)
{
    unit_order(u, RDL_ORDER_STOP, 0);
    bool settled = site_await(u, lease_has_settled, with_grace(u, deadline));
    if (settled)
        (void)site_await(u, senders_have_left, clock_deadline(STOP_GRACE));
    /* Those that sent to it may be waiting for room that will never come. */
    site_schedule(site_of(u));
    if (settled)
        return RDL_OK;
    error_note("the handler of actor \"%s\" has not returned, and cannot be interrupted: it keeps "
               "its memory, and its part of the device, until it returns or the process ends",
               u->members->name);
    unit_fail(u, RDL_ABORTED, "%s", rdl_last_error());
    return RDL_TIMEOUT;
}

static rdl_status terminate(actor *a, rdl_ending ending, int64_t timeout, uint64_t *left)
{
    TRY(check_timeout(timeout));
    REQUIRE((unsigned)ending <= RDL_DISCARD, "%d is no way to end an actor", (int)ending);
    unit *u = a->unit;
    int64_t deadline = clock_deadline(timeout);
    /* After this no send is half done, so the count of what is left is exact. */
    FOR_EACH_MEMBER (member, u) {
        spin_lock(&member->sending);
        member->draining = true;
        spin_unlock(&member->sending);
    }
    site_lock(site_of(u));
    rdl_status drained = ending == RDL_DRAIN ? drain(u, deadline) : RDL_OK;
    rdl_status stopped = stop(u, deadline);
    FOR_EACH_MEMBER (member, u)
        *left += actor_waiting(member);
    site_unlock(site_of(u));
    return stopped != RDL_OK ? stopped : drained;
}

rdl_status rdl_actor_terminate(rdl_actor *handle, rdl_ending ending, int64_t timeout,
                               uint64_t *left)
{
    uint64_t unwanted;
    left = left ? left : &unwanted;
    *left = 0;
    VISIT(OBJECT_ACTOR, actor, a, handle, terminate(a, ending, timeout, left));
}

static void unlist(unit *u)
{
    runtime *r = u->runtime;
    for (topic *t = r->topics; t; t = t->next)
        FOR_EACH_MEMBER (a, u)
            topic_forget(t, a);
    site_lock(r->site);
    actor **first = &r->actors;
    while (*first != u->members)
        first = &(*first)->next;
    *first = u->members[u->size - 1].next;
    unit **at = &r->site->units;
    while (*at != u)
        at = &(*at)->next;
    *at = u->next;
    r->site->wedged |= u->unsettled;
    FOR_EACH_MEMBER (a, u) {
        r->processed_by_the_gone += word_load(&a->control->processed);
        if (u->unsettled)
            edges_abandon(a);
        else
            edges_drop(a);
    }
    site_unlock(r->site);
}

rdl_status rdl_actor_destroy(rdl_actor *handle, int64_t timeout)
{
    TRY(check_timeout(timeout));
    actor *a = object_visit(OBJECT_ACTOR, handle);
    if (!a)
        return RDL_INVALID_ARGUMENT;
    unit *u = a->unit;
    uint64_t left = 0;
    site_lock(site_of(u));
    unit_condemn(u, clock_deadline(timeout));
    site_unlock(site_of(u));
    rdl_status status = terminate(a, RDL_DISCARD, timeout, &left);
    (void)pthread_mutex_lock(&u->runtime->admin);
    bool first = !u->removed;
    u->removed = true;
    if (first)
        unlist(u);
    (void)pthread_mutex_unlock(&u->runtime->admin);
    object_leave(handle);
    /* Calls that were waiting on it have seen it stop, so its visitors are on their way out. */
    if (first)
        unit_free(u);
    return status;
}

typedef struct state_copy {
    size_t offset;
    uint64_t host;
    size_t bytes;
    bool writing;
} state_copy;

static rdl_status copy_whole(const actor *a, state_copy copy)
{
    rdl_device *device = site_of(a->unit)->device;
    uint64_t state = a->state->address + copy.offset;
    WITH_LOCK(&a->unit->runtime->copying,
              device->ops->copy_now(device, copy.writing ? state : copy.host,
                                    copy.writing ? copy.host : state, copy.bytes));
}

static rdl_status copy_state(actor *a, state_copy copy, int64_t timeout)
{
    unit *u = a->unit;
    site *s = site_of(u);
    size_t size = u->options.state_bytes;
    TRY(check_timeout(timeout));
    REQUIRE(copy.offset <= size && copy.bytes <= size - copy.offset,
            "%zu bytes at offset %zu go past the end of a state of %zu", copy.bytes, copy.offset,
            size);
    if (copy.bytes == 0)
        return RDL_OK;
    REQUIRE(copy.host, "the host address is NULL");
    site_lock(s);
    unit_hold(u);
    rdl_status status = unit_await_departure(u, clock_deadline(timeout));
    site_unlock(s);
    if (status == RDL_OK)
        status = copy_whole(a, copy);
    site_lock(s);
    unit_release(u);
    site_schedule(s);
    site_unlock(s);
    return status;
}

rdl_status rdl_actor_read_state(rdl_actor *handle, size_t offset, void *to, size_t bytes,
                                int64_t timeout)
{
    state_copy copy = {offset, (uintptr_t)to, bytes, false};
    VISIT(OBJECT_ACTOR, actor, a, handle, copy_state(a, copy, timeout));
}

rdl_status rdl_actor_write_state(rdl_actor *handle, size_t offset, const void *from, size_t bytes,
                                 int64_t timeout)
{
    state_copy copy = {offset, (uintptr_t)from, bytes, true};
    VISIT(OBJECT_ACTOR, actor, a, handle, copy_state(a, copy, timeout));
}

static rdl_status describe(actor *a, rdl_actor_info *theirs)
{
    unit *u = a->unit;
    site_lock(site_of(u));
    rdl_actor_state state = unit_state(u);
    rdl_actor_info info = {.mode = u->options.mode,
                           .state = state,
                           .resident = u->resident,
                           .handler_error = u->handler_error,
                           .rank = (uint32_t)(a - u->members),
                           .team_size = u->size,
                           .processed = word_load(&a->control->processed),
                           .waiting = actor_waiting(a),
                           .replies = queue_size(&a->output) + a->stash.count,
                           .leases = atomic_load(&u->ticket)};
    site_unlock(site_of(u));
    memcpy(info.name, a->name, sizeof info.name);
    return sized_write(theirs, &info, sizeof info, "rdl_actor_info");
}

rdl_status rdl_actor_get_info(const rdl_actor *handle, rdl_actor_info *info)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, describe(a, info));
}

rdl_status rdl_actor_error(const rdl_actor *handle)
{
    VISIT(OBJECT_ACTOR, actor, a, handle, unit_error(a->unit));
}
