/* Runs the calls in their order. Whoever holds `lock` moves the session on: a caller that waits, so
 * that no thread stands between it and the socket, or else the client's own thread. That one also
 * hears of failures, and mends the connection, while the rank is busy with other things. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "federated/client.h"
#include "federated/client/plan.h"
#include "federated/client/start.h"
#include "join/socket.h"

/* A waiting caller looks this often whether another thread has failed the communicator. */
#define GLANCE (20 * MILLISECOND)
/* While calls follow each other, the thread keeps away from the socket for this long at a time. */
#define REST (50 * MILLISECOND)

enum {
    PLAIN_SERVERS_PAYLOAD = 4 << 20 /* bounds what a rank gathers in order to reduce it */
};

typedef struct client {
    executor base;
    pthread_mutex_t lock;
    session session;
    plan plan;
    char terms[TERMS_BYTES];
    task *head, *tail;
    bool head_has_begun;
    uint64_t calls_made;
    uint64_t notices_heard;

    pthread_t thread;
    bool has_thread;
    bool thread_watches;
    int alarm;
    _Atomic bool closing;

    /* For the watchdog. */
    _Atomic size_t queued;
    _Atomic uint64_t progress;
    _Atomic uint64_t current_call;
    const char *_Atomic obstacle;
} client;

const char *federated_absence(void)
{
    return NULL;
}

static void finish_head(client *c, rdl_status status)
{
    task *t = c->head;
    c->head = t->next;
    c->head_has_begun = false;
    plan_end(&c->plan);
    if (status == RDL_OK)
        ledger_end(c->base.roster->ledger, t->stub);
    atomic_fetch_sub(&c->queued, 1);
    task_finish(t, status);
}

static rdl_status begin_head(client *c)
{
    const session *s = &c->session;
    c->head_has_begun = true;
    atomic_store_explicit(&c->current_call, c->head->mark.number, memory_order_relaxed);
    return plan_begin(&c->plan, &c->head->call, c->head->mark,
                      s->plain ? PLAIN_SERVERS_PAYLOAD : s->notice.max_payload, !s->plain);
}

static void serve_queue(client *c)
{
    roster *r = c->base.roster;
    while (c->head && (c->head_has_begun ? c->session.answered : !roster_has_failed(r))) {
        bool done = false;
        rdl_status status = c->head_has_begun ? plan_continue(&c->plan, &done) : begin_head(c);
        if (status != RDL_OK) {
            (void)roster_fail_locally(r, status);
            c->session.answered = false;
        } else if (done) {
            finish_head(c, RDL_OK);
        } else {
            session_start_exchange(&c->session, &c->plan.exchange);
        }
    }
}

/* The watchdog names the ranks whose mirrors lack the call, so the server's word goes there. */
static const char *find_obstacle(client *c)
{
    const session *s = &c->session;
    roster *r = c->base.roster;
    if (!c->head)
        return "this rank's stream has not got there";
    if (!s->attached)
        return "the federated server cannot be reached";
    if (s->plain)
        return "XGBoost's server does not say which ranks are missing";
    if (s->notice.sequence != s->sequence)
        return "the federated server has not answered";
    int missing = 0;
    for (int rank = 0; rank < r->size; rank++) {
        if (rank == r->rank)
            continue;
        missing += s->notice.awaited[rank];
        if (c->notices_heard != s->notices)
            atomic_store(&r->members[rank]->calls, c->head->mark.number - s->notice.awaited[rank]);
    }
    c->notices_heard = s->notices;
    return missing ? NULL : "the federated server has not answered";
}

/* With the lock. Returns whether it got anywhere. */
static bool advance(client *c, bool readable)
{
    session *s = &c->session;
    uint64_t traffic = s->traffic;
    if (readable)
        session_receive(s);
    do {
        serve_queue(c);
        session_send(s);
    } while (c->head && c->head_has_begun && s->answered);
    /* The session lets go of the caller's buffers as it leaves. */
    while (c->head && s->leaving)
        finish_head(c, roster_error(c->base.roster));
    atomic_store_explicit(&c->obstacle, find_obstacle(c), memory_order_relaxed);
    atomic_store_explicit(&c->progress, s->traffic, memory_order_relaxed);
    return s->traffic != traffic;
}

static void wake_thread(executor *x)
{
    (void)eventfd_write(((client *)x)->alarm, 1);
}

static void submit(executor *x, task *first)
{
    client *c = (client *)x;
    (void)pthread_mutex_lock(&c->lock);
    *(c->head ? &c->tail->next : &c->head) = first;
    for (task *t = first; t; t = t->next) {
        if (t->call.scalar_address)
            memcpy(&t->call.scalar, t->call.scalar_address, reduce_types[t->call.type].size);
        if (t->mark.number == 0)
            t->stub = journal_begin(x->roster, &t->call, &t->mark);
        ledger_linger(x->roster->ledger, t->stub);
        atomic_fetch_add(&c->queued, 1);
        c->tail = t;
    }
    c->calls_made++;
    if (c->thread_watches)
        wake_thread(x);
    c->thread_watches = false;
    (void)pthread_mutex_unlock(&c->lock);
}

static bool poll_once(executor *x)
{
    client *c = (client *)x;
    if (pthread_mutex_trylock(&c->lock) != 0)
        return false;
    bool moved = c->head && advance(c, true);
    (void)pthread_mutex_unlock(&c->lock);
    return moved;
}

static void hand_off(executor *x)
{
    if (atomic_load(&((client *)x)->queued) > 0 || roster_has_failed(x->roster))
        wake_thread(x);
}

/* The caller counts as a driver. */
static void drain(client *c)
{
    (void)pthread_mutex_lock(&c->lock);
    if (c->head)
        (void)advance(c, false);
    for (int64_t hook_ran_at = clock_now(); c->head;) {
        struct pollfd awaited;
        int64_t next = session_next_event(&c->session, &awaited);
        int64_t glance = clock_deadline(GLANCE);
        (void)pthread_mutex_unlock(&c->lock);
        (void)poll(&awaited, 1, socket_poll_timeout(next < glance ? next : glance));
        wait_run_hook(&hook_ran_at);
        (void)pthread_mutex_lock(&c->lock);
        (void)advance(c, true);
    }
    (void)pthread_mutex_unlock(&c->lock);
}

static rdl_status run(executor *x, task *t)
{
    batch alone;
    batch_of_one(&alone, t);
    atomic_fetch_add(&x->drivers, 1);
    submit(x, t);
    drain((client *)x);
    atomic_fetch_sub(&x->drivers, 1);
    t->batch = NULL;
    return batch_result(&alone);
}

static rdl_status synchronize(executor *x)
{
    atomic_fetch_add(&x->drivers, 1);
    drain((client *)x);
    atomic_fetch_sub(&x->drivers, 1);
    return RDL_OK;
}

static void *keep_in_touch(void *argument)
{
    client *c = argument;
    for (uint64_t calls_seen = 0; !atomic_load(&c->closing);) {
        struct pollfd awaited[2] = {{.fd = c->alarm, .events = POLLIN}, {.fd = -1}};
        int64_t until = clock_deadline(REST);
        eventfd_t rings = 0;
        (void)pthread_mutex_lock(&c->lock);
        bool is_needed =
            c->head || c->calls_made == calls_seen || roster_has_failed(c->base.roster);
        calls_seen = c->calls_made;
        c->thread_watches = is_needed && atomic_load(&c->base.drivers) == 0;
        if (c->thread_watches) {
            (void)advance(c, true);
            until = session_next_event(&c->session, &awaited[1]);
        }
        (void)pthread_mutex_unlock(&c->lock);
        if (poll(awaited, 2, socket_poll_timeout(until)) > 0 && awaited[0].revents)
            (void)eventfd_read(c->alarm, &rings);
    }
    return NULL;
}

static const char *algorithm_name(const executor *x, const call *c)
{
    (void)x, (void)c;
    return "star";
}

static executor_view observe(executor *x)
{
    client *c = (client *)x;
    bool outstanding = atomic_load(&c->queued) > 0;
    return (executor_view){
        .outstanding = outstanding,
        .progress = atomic_load_explicit(&c->progress, memory_order_relaxed),
        .call = outstanding ? atomic_load_explicit(&c->current_call, memory_order_relaxed) : 0,
        .blocker = -1,
        .obstacle = atomic_load_explicit(&c->obstacle, memory_order_relaxed),
    };
}

static void destroy(executor *x)
{
    client *c = (client *)x;
    if (c->has_thread) {
        atomic_store(&c->closing, true);
        wake_thread(x);
        (void)pthread_join(c->thread, NULL);
    }
    end_session(&c->session);
    plan_free(&c->plan);
    if (c->alarm >= 0)
        (void)close(c->alarm);
    (void)pthread_mutex_destroy(&c->lock);
    free(c);
}

static const executor_ops ops = {
    .run = run,
    .submit = submit,
    .poll = poll_once,
    .hand_off = hand_off,
    .synchronize = synchronize,
    .algorithm = algorithm_name,
    .observe = observe,
    .unblock = wake_thread,
    .destroy = destroy,
};

rdl_status federated_client_create(roster *r, const settings *resolved, const reduce_unit *unit,
                                   executor **created)
{
    REQUIRE(r->size <= FEDERATED_MAX_RANKS, "a federated communicator has 1 to %d ranks, not %d",
            FEDERATED_MAX_RANKS, r->size);
    client *c = calloc(1, sizeof *c);
    if (!c)
        return error_no_memory("a communicator");
    c->base = (executor){.ops = &ops, .roster = r};
    c->alarm = -1;
    (void)pthread_mutex_init(&c->lock, NULL);
    *created = &c->base;
    TRY(session_open(&c->session, r, resolved));
    if ((c->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_from_errno("cannot make an eventfd");
    return plan_create(&c->plan, r, unit);
}

rdl_status federated_client_join(executor *x, const char *terms, int64_t timeout)
{
    client *c = (client *)x;
    (void)snprintf(c->terms, sizeof c->terms, "%s", terms);
    TRY(start_session(&c->session, c->terms, timeout));
    TRY(thread_start(&c->thread, "roundel-client", keep_in_touch, c));
    c->has_thread = true;
    return RDL_OK;
}
