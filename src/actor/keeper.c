#include "actor/keeper.h"

#include <sched.h>
#include <stdlib.h>

#include "actor/lease.h"
#include "actor/runner.h"
#include "base/thread.h"

/* How soon the keeper wakes an actor that only another actor has sent to. */
#define WATCH (100 * MICROSECOND)
/* How long after the lease a kernel leaves by its own clock, should no recall come. */
#define SLACK (500 * MICROSECOND)
/* How long the gap waits for a slow handler. */
#define GRACE (10 * MILLISECOND)

/* The other half of the device stays with the application, unless one unit needs more by itself.
 * The least share keeps the number of kernels well within what a GPU runs at once. */
#define ROOM 0.5
#define LEAST_SHARE (ROOM / 64)

static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;
static site *sites;

static double share_of(const unit *u)
{
    return u->share < LEAST_SHARE ? LEAST_SHARE : u->share;
}

static void open_lease(site *s, int64_t now)
{
    int64_t shortest = FOREVER;
    for (const unit *u = s->units; u; u = u->next)
        if (u->runtime->options.lease_ns < shortest)
            shortest = u->runtime->options.lease_ns;
    s->lease_end = now + shortest;
}

/* Those that start go to the end of the line. Nobody passes one that does not fit, or it might
 * never get its turn. */
static void admit(site *s, double taken)
{
    int64_t now = clock_now();
    unit *started = NULL;
    unit **last = &started;
    unit **at = &s->units;
    for (unit *u; (u = *at);) {
        if (!lease_is_wanted(u, now)) {
            at = &u->next;
            continue;
        }
        if (taken > 0 && taken + share_of(u) > ROOM)
            break;
        if (!s->lease_end)
            open_lease(s, now);
        lease_start(u, s->lease_end - now + SLACK);
        if (!u->resident)
            continue;
        taken += share_of(u);
        *at = u->next;
        u->next = NULL;
        *last = u;
        last = &u->next;
    }
    while (*at)
        at = &(*at)->next;
    *at = started;
    /* A fault that came to light meanwhile could not reach those that were out of the line. */
    for (unit *u = started; u && *s->fault; u = u->next)
        (void)lease_has_settled(u);
}

void site_schedule(site *s)
{
    double taken = 0;
    for (unit *u = s->units; u; u = u->next) {
        lease_reap(u);
        if (u->resident && !u->overdue)
            taken += share_of(u);
    }
    if (!s->recalling)
        admit(s, taken);
    if (s->dozing && s->lease_end) {
        s->dozing = false;
        bell_ring(&s->bell);
    }
}

void actor_wake(actor *a)
{
    site *s = site_of(a->unit);
    if ((word_load(&a->control->orders) & ~(uint64_t)RDL_ORDER_RECALL) != RDL_ORDER_ACTIVE)
        return;
    /* Launching from here saves a thread's waking. But a send must not wait for the lock. */
    if (pthread_mutex_trylock(&s->lock) == 0) {
        site_schedule(s);
        site_unlock(s);
    } else {
        bell_ring(&s->bell);
    }
}

static bool all_have_settled(site *s)
{
    for (unit *u = s->units; u; u = u->next) {
        lease_reap(u);
        if (!u->overdue && (u->resident || !lease_has_settled(u)))
            return false;
    }
    return true;
}

static void end_lease(site *s)
{
    s->recalling = true;
    for (unit *u = s->units; u; u = u->next)
        if (u->resident)
            unit_order(u, RDL_ORDER_RECALL, 0);
    int64_t deadline = clock_deadline(GRACE);
    while (!all_have_settled(s) && clock_now() < deadline) {
        site_unlock(s);
        (void)sched_yield();
        site_lock(s);
    }
    for (unit *u = s->units; u; u = u->next)
        u->overdue = !lease_has_settled(u) && u->resident;
    s->recalling = false;
    s->lease_end = 0;
}

static int64_t time_to_sleep(site *s)
{
    int64_t sleep = FOREVER;
    for (unit *u = s->units; u; u = u->next)
        if (u->overdue && u->resident) {
            (void)lease_has_settled(u);
            sleep = MILLISECOND;
        }
    if (!s->lease_end)
        return sleep;
    sleep = s->lease_end - clock_now();
    return sleep < WATCH ? sleep : WATCH;
}

static void *keep(void *argument)
{
    site *s = argument;
    site_lock(s);
    while (!s->closing) {
        uint32_t heard = bell_listen(&s->bell);
        s->dozing = false;
        if (s->lease_end && clock_now() >= s->lease_end)
            end_lease(s);
        site_schedule(s);
        int64_t sleep = time_to_sleep(s);
        s->dozing = !s->lease_end;
        site_unlock(s);
        if (sleep > 0)
            bell_sleep(&s->bell, heard, sleep);
        site_lock(s);
    }
    site_unlock(s);
    return NULL;
}

bool unit_is_away(unit *u)
{
    return !u->resident;
}

bool site_await(unit *u, bool (*done)(unit *), int64_t deadline)
{
    site *s = site_of(u);
    waiter w = {.spins = 64};
    for (lease_reap(u); !done(u); lease_reap(u)) {
        int64_t now = clock_now();
        if (now >= deadline || now >= u->last_call)
            return false;
        site_unlock(s);
        waiter_pause(&w);
        site_lock(s);
    }
    return true;
}

void unit_hold(unit *u)
{
    u->holds++;
    unit_order(u, RDL_ORDER_HOLD, 0);
}

void unit_release(unit *u)
{
    if (--u->holds == 0)
        unit_order(u, 0, RDL_ORDER_HOLD);
}

rdl_status unit_await_departure(unit *u, int64_t deadline)
{
    if (site_await(u, unit_is_away, deadline))
        return RDL_OK;
    return error_set(RDL_TIMEOUT, "the handler of actor \"%s\" has not returned in time",
                     u->members->name);
}

/* Sites last as long as the process, like their devices. */
static rdl_status find_site(rdl_device *device, site **found)
{
    site *s = sites;
    while (s && s->device != device)
        s = s->next;
    if (!s) {
        s = malloc(sizeof *s);
        if (!s)
            return error_no_memory("a runtime");
        *s = (site){.next = sites,
                    .device = device,
                    .runner = device->ops->kernel_launch ? &gpu_runner : &cpu_runner,
                    .pinned = {device, true, PTHREAD_MUTEX_INITIALIZER, NULL},
                    .memory = {device, false, PTHREAD_MUTEX_INITIALIZER, NULL},
                    .lock = PTHREAD_MUTEX_INITIALIZER};
        sites = s;
    }
    *found = s;
    return RDL_OK;
}

static rdl_status join_locked(rdl_device *device, site **joined)
{
    TRY(find_site(device, joined));
    site *s = *joined;
    site_lock(s);
    rdl_status status = *s->fault ? error_set(RDL_DEVICE_ERROR, "%s", s->fault) : RDL_OK;
    s->closing = false;
    site_unlock(s);
    TRY(status);
    if (s->runtimes == 0) {
        /* The first chunks are paid for now, and not by the first launch. */
        pool *pools[] = {&s->pinned, &s->memory};
        for (int i = 0; i < 2; i++) {
            piece *first = NULL;
            TRY(pool_take(pools[i], 1, &first));
            pool_give(first);
        }
        TRY(thread_start(&s->keeper, "roundel-leases", keep, s));
    }
    s->runtimes++;
    return RDL_OK;
}

static void lock_sites(void)
{
    (void)pthread_mutex_lock(&sites_lock);
}

static void unlock_sites(void)
{
    (void)pthread_mutex_unlock(&sites_lock);
}

/* The child has neither the keepers nor the queues. */
static void forget_sites(void)
{
    sites = NULL;
    sites_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void forget_sites_across_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_sites);
}

rdl_status site_join(rdl_device *device, site **joined)
{
    TRY(device->ops->activate(device));
    lock_sites();
    rdl_status status = join_locked(device, joined);
    unlock_sites();
    return status;
}

void site_leave(site *s)
{
    lock_sites();
    if (--s->runtimes == 0) {
        site_lock(s);
        s->closing = true;
        s->lease_end = 0;
        site_unlock(s);
        bell_ring(&s->bell);
        (void)pthread_join(s->keeper, NULL);
        site_trim(s, true);
    }
    unlock_sites();
}

bool site_may_wait(site *s)
{
    site_lock(s);
    bool may = !s->wedged;
    for (const unit *u = s->units; u; u = u->next)
        may = may && !u->overdue;
    site_unlock(s);
    return may;
}

void site_trim(site *s, bool all)
{
    if (!site_may_wait(s))
        return;
    pool_trim(&s->pinned, all);
    pool_trim(&s->memory, all);
}
