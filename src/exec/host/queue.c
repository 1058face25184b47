/* Who runs the tasks. A lone blocking call or a small group runs on its caller's stack, without a
 * lock. The rest go into lanes, which whoever holds `lock` serves in turn: a waiting caller if
 * there is one, or else a worker thread that starts with the first request. */
#include "base/thread.h"
#include "exec/host/parcel.h"
#include "join/journal.h"

enum {
    /* Either is some 10 us of waiting, beside which a reading of the clock is nothing. */
    SPINS_OF_A_LONG_CALL = 256,
    YIELDS_OF_A_LONG_CALL = 16,
    FEW_TASKS = 16
};

static outcome advance(host *h, task *t)
{
    if (t->call.kind == RDL_SEND)
        return send_advance(h, t);
    return t->call.kind == RDL_RECV ? receive_advance(h, t) : collective_advance(h, t);
}

static uint64_t moves_of(const host *h)
{
    return atomic_load_explicit(&h->moves, memory_order_relaxed);
}

/* A peer may do its part and then leave or fail, so a task gives up only if it is still blocked
 * after that news. */
static outcome judge_blocked(host *h, task *t)
{
    roster *r = h->base.roster;
    int awaited = t->awaited;
    atomic_store_explicit(&h->blocked_peer, awaited, memory_order_relaxed);
    atomic_store_explicit(&h->blocked_call, t->mark.number, memory_order_relaxed);
    /* What a far peer sent may still be on its way after it has gone. Its wire knows. */
    bool gone = !h->peers[awaited].is_far && roster_state(r, awaited) != MEMBER_PRESENT;
    if (!gone && !roster_has_failed(r))
        return TASK_BLOCKED;
    (void)roster_error(r); /* acquires what was sent before the failure */
    uint64_t moves = moves_of(h);
    outcome again = advance(h, t);
    if (again != TASK_BLOCKED || t->awaited != awaited || moves_of(h) != moves)
        return again;
    (void)journal_fail_lost(r, awaited);
    return TASK_FAILED;
}

/* A task pauses only after a whole slice. */
static void note_delay(const roster *r, task *t, outcome result)
{
    t->delay += result == TASK_PAUSED      ? SPINS_OF_A_LONG_CALL
                : r->crowded || r->network ? SPINS_OF_A_LONG_CALL / YIELDS_OF_A_LONG_CALL
                                           : 1;
    if (t->delay >= SPINS_OF_A_LONG_CALL)
        ledger_linger(r->ledger, t->stub);
}

static inline outcome attempt(host *h, task *t)
{
    outcome result = advance(h, t);
    if (result != TASK_DONE && t->delay < SPINS_OF_A_LONG_CALL)
        note_delay(h->base.roster, t, result);
    return result == TASK_BLOCKED ? judge_blocked(h, t) : result;
}

static rdl_status give_up(host *h)
{
    parcel_recall(h);
    return roster_error(h->base.roster);
}

/* Returns false if the call has nothing more to it. */
static inline bool admit(host *h, task *t)
{
    t->pieces_done = 0;
    if (t->call.scalar_address)
        memcpy(&t->call.scalar, t->call.scalar_address, reduce_types[t->call.type].size);
    if (t->mark.number == 0 && !t->stub.span)
        t->stub = journal_begin(h->base.roster, &t->call, &t->mark);
    if (!call_is_empty(&t->call))
        return true;
    ledger_end(h->base.roster->ledger, t->stub);
    return false;
}

static bool is_empty(const host *h)
{
    /* Acquire: the links are the caller's once the last task is off the queue. */
    return atomic_load_explicit(&h->queued, memory_order_acquire) == 0;
}

rdl_status queue_run(executor *x, task *t)
{
    host *h = (host *)x;
    if (!is_empty(h))
        return batch_run_alone(x, t);
    if (!admit(h, t))
        return RDL_OK;
    waiter w = waiter_start(x->bell, x->roster->crowded);
    w.socket = &h->awaited_socket;
    outcome result = brief_run(h, t) ? TASK_DONE : TASK_PAUSED;
    while (result == TASK_PAUSED || result == TASK_BLOCKED) {
        uint64_t moves = moves_of(h);
        result = attempt(h, t);
        if (moves_of(h) != moves)
            waiter_reset(&w);
        if (result == TASK_BLOCKED) {
            /* No bell rings for a socket. */
            w.bell = h->peers[t->awaited].is_far || h->unflushed ? NULL : &x->roster->self->bell;
            waiter_pause(&w);
        }
    }
    atomic_store_explicit(&h->blocked_peer, -1, memory_order_relaxed);
    if (result != TASK_DONE)
        return give_up(h);
    ledger_end(x->roster->ledger, t->stub);
    return RDL_OK;
}

static int lane_of(rdl_collective kind, int rank)
{
    return kind == RDL_SEND ? 1 + 2 * rank : kind == RDL_RECV ? 2 + 2 * rank : 0;
}

static bool are_few(const host *h, const task *first)
{
    int count = 0;
    for (const task *t = first; t; t = t->next)
        if (++count > FEW_TASKS || (call_is_message(&t->call) && t->call.root == h->rank))
            return false;
    return true;
}

static bool heads_its_lane(const task *first, const task *t)
{
    for (; first != t; first = first->next)
        if (lane_of(first->call.kind, first->call.root) == lane_of(t->call.kind, t->call.root))
            return false;
    return true;
}

/* Takes finished tasks off the list. Returns false if one has failed. */
static bool serve_few(host *h, task **first)
{
    for (task **link = first; *link;) {
        task *t = *link;
        outcome result = heads_its_lane(*first, t) ? attempt(h, t) : TASK_BLOCKED;
        if (result == TASK_FAILED)
            return false;
        if (result == TASK_DONE) {
            host_count_move(h);
            ledger_end(h->base.roster->ledger, t->stub);
            *link = t->next;
        } else {
            link = &t->next;
        }
    }
    return true;
}

bool queue_run_few(executor *x, task *first, rdl_status *status)
{
    host *h = (host *)x;
    if (!is_empty(h) || !are_few(h, first))
        return false;
    for (task **link = &first; *link;) {
        if (admit(h, *link))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    bool well = true;
    for (waiter w = waiter_start(x->bell, x->roster->crowded); first && well;) {
        uint64_t moves = moves_of(h);
        well = serve_few(h, &first);
        if (moves_of(h) != moves)
            waiter_reset(&w);
        else if (well)
            waiter_pause(&w);
    }
    atomic_store_explicit(&h->blocked_peer, -1, memory_order_relaxed);
    *status = well ? RDL_OK : give_up(h);
    return true;
}

void queue_submit(executor *x, task *first)
{
    host *h = (host *)x;
    (void)pthread_mutex_lock(&h->lock);
    for (task *t = first, *next = NULL; t; t = next) {
        next = t->next;
        t->next = NULL;
        if (!admit(h, t)) {
            task_finish(t, RDL_OK);
            continue;
        }
        int index = lane_of(t->call.kind, t->call.root);
        task_lane *l = &h->lanes[index];
        if (l->head)
            l->tail->next = t;
        else
            h->lanes[h->busy_lanes[h->busy_count++] = index].head = t;
        l->tail = t;
        atomic_fetch_add_explicit(&h->queued, 1, memory_order_relaxed);
    }
    (void)pthread_mutex_unlock(&h->lock);
}

static void finish_head(host *h, task_lane *l, rdl_status status)
{
    task *t = l->head;
    l->head = t->next;
    host_count_move(h);
    atomic_store_explicit(&h->blocked_peer, -1, memory_order_relaxed);
    if (status == RDL_OK)
        ledger_end(h->base.roster->ledger, t->stub);
    task_finish(t, status);
    atomic_fetch_sub_explicit(&h->queued, 1, memory_order_release);
    bell_nudge(&h->base.roster->self->bell);
}

/* A batch has as many sends to its own rank as receives from it. */
static outcome serve_lane(host *h, task_lane *l)
{
    int rank = h->base.roster->rank;
    task_lane *own_sends = &h->lanes[lane_of(RDL_SEND, rank)];
    task_lane *own_receives = &h->lanes[lane_of(RDL_RECV, rank)];
    bool own = l == own_sends || l == own_receives;
    outcome result =
        own ? message_to_self(h, own_sends->head, own_receives->head) : attempt(h, l->head);
    if (result == TASK_DONE && own)
        finish_head(h, l == own_sends ? own_receives : own_sends, RDL_OK);
    if (result == TASK_DONE)
        finish_head(h, l, RDL_OK);
    return result;
}

static void fail_every_task(host *h)
{
    rdl_status status = give_up(h);
    for (int i = 0; i < h->busy_count; i++)
        for (task_lane *l = &h->lanes[h->busy_lanes[i]]; l->head;)
            finish_head(h, l, status);
}

bool queue_poll(executor *x)
{
    host *h = (host *)x;
    if (is_empty(h) || pthread_mutex_trylock(&h->lock) != 0)
        return false;
    uint64_t moves = moves_of(h);
    for (int i = 0; i < h->busy_count; i++) {
        task_lane *l = &h->lanes[h->busy_lanes[i]];
        if (l->head && serve_lane(h, l) == TASK_FAILED)
            fail_every_task(h);
    }
    int kept = 0;
    for (int i = 0; i < h->busy_count; i++)
        if (h->lanes[h->busy_lanes[i]].head)
            h->busy_lanes[kept++] = h->busy_lanes[i];
    h->busy_count = kept;
    bool moved = moves_of(h) != moves;
    (void)pthread_mutex_unlock(&h->lock);
    return moved;
}

static bool needs_worker(const host *h)
{
    return !is_empty(h) && atomic_load(&h->base.drivers) == 0;
}

static void *work(void *argument)
{
    host *h = argument;
    while (!atomic_load(&h->closing)) {
        /* It shares its rank's core with the caller, so it does not spin. */
        for (waiter w = waiter_start(h->base.bell, true); needs_worker(h);) {
            if (queue_poll(&h->base))
                waiter_reset(&w);
            else
                waiter_pause(&w);
        }
        uint32_t heard = bell_listen(&h->worker_bell);
        if (!needs_worker(h) && !atomic_load(&h->closing))
            bell_sleep(&h->worker_bell, heard, FOREVER);
    }
    return NULL;
}

void queue_hand_off(executor *x)
{
    host *h = (host *)x;
    if (is_empty(h))
        return;
    (void)pthread_mutex_lock(&h->lock);
    rdl_status status =
        h->has_worker ? RDL_OK : thread_start(&h->worker, "roundel-worker", work, h);
    h->has_worker = status == RDL_OK;
    (void)pthread_mutex_unlock(&h->lock);
    if (status != RDL_OK)
        (void)roster_fail_locally(x->roster, status);
    bell_ring(&h->worker_bell);
    bell_nudge(&x->roster->self->bell); /* it may be asleep in an earlier task */
}

rdl_status queue_synchronize(executor *x)
{
    for (waiter w = waiter_start(x->bell, true); !is_empty((host *)x);) {
        if (queue_poll(x))
            waiter_reset(&w);
        else
            waiter_pause(&w);
    }
    return RDL_OK;
}

void queue_stop_worker(host *h)
{
    if (!h->has_worker)
        return;
    atomic_store(&h->closing, true);
    bell_ring(&h->worker_bell);
    bell_ring(&h->base.roster->self->bell);
    (void)pthread_join(h->worker, NULL);
}
