/* The thread that answers tickets with host calls. It alone frees the streams after a failure, once
 * the host executor has let go of the slots. */
#include "base/thread.h"
#include "exec/bridge/state.h"
#include "join/journal.h"

/* A stream cannot wake a thread. While one is about to get there, as behind a step of training, the
 * worker looks more often than a waiter would. */
#define EAGER_NAP (50 * MICROSECOND)
#define EAGER_FOR (500 * MILLISECOND)

static bool must_stop(const bridge *b)
{
    return atomic_load(&b->closing) || roster_has_failed(b->base.roster);
}

/* Returns whether it slept. */
static bool sleep_if_idle(bridge *b)
{
    uint32_t heard = bell_listen(&b->worker_bell);
    if (jobs_first(b, NULL) || atomic_load(&b->order.graphs) > 0 || must_stop(b))
        return false;
    bell_sleep(&b->worker_bell, heard, FOREVER);
    return true;
}

/* NULL if the worker is to stop. */
static job *await_ticket(bridge *b, uint64_t round)
{
    uint64_t *place = &b->control->flags[round % SLOTS].ticket;
    int64_t eager_until = 0;
    /* It shares its rank's core with the caller, so it does not spin. */
    for (waiter w = waiter_start(NULL, true); !must_stop(b); waiter_pause(&w)) {
        /* Acquire: the stream has filled the slot. */
        uint64_t ticket = __atomic_load_n(place, __ATOMIC_ACQUIRE);
        if (ticket) {
            __atomic_store_n(place, 0, __ATOMIC_RELAXED);
            return (job *)(uintptr_t)ticket;
        }
        if (!w.nap)
            continue;
        if (sleep_if_idle(b)) {
            waiter_reset(&w);
            eager_until = 0;
            continue;
        }
        eager_until = eager_until ? eager_until : clock_deadline(EAGER_FOR);
        if (clock_now() < eager_until)
            w.nap = EAGER_NAP;
    }
    return NULL;
}

/* Sequentially consistent: a release alone need not order the streaming stores of a reduction. */
static void release(bridge *b, uint64_t round)
{
    atomic_fetch_add_explicit(&b->rounds_done, 1, memory_order_relaxed);
    __atomic_store_n(&b->control->flags[round % SLOTS].released.value, RELEASED, __ATOMIC_SEQ_CST);
}

/* Every host call of a job carries the signature of the user's. */
static rdl_status run_on_host(bridge *b, const job *j, call c)
{
    task t = {.call = c, .mark = j->mark};
    return b->host->ops->run(b->host, &t);
}

/* In an all-to-all-v no rank knows the others' counts. So they first check the whole of each
 * pair's, and learn how many rounds the longest takes. */
static rdl_status agree_on_rounds(bridge *b, const job *j, uint64_t *count)
{
    roster *r = b->base.roster;
    struct {
        size_t count;
        size_t rounds;
    } *notes = (void *)b->tables;
    for (int peer = 0; peer < r->size; peer++) {
        notes[peer].count = j->call.send_counts[peer];
        notes[peer].rounds = *count;
    }
    TRY(run_on_host(b, j,
                    (call){RDL_ALL_TO_ALL, RDL_UINT8, .count = sizeof *notes, .send = (char *)notes,
                           .recv = (char *)notes}));
    for (int peer = 0; peer < r->size; peer++) {
        journal_end sender = {peer, j->call.type, notes[peer].count};
        journal_end receiver = {r->rank, j->call.type, j->call.recv_counts[peer]};
        if (sender.count != receiver.count)
            return journal_fail_message(r, "all_to_all_v", sender, receiver);
        *count = notes[peer].rounds > *count ? notes[peer].rounds : *count;
    }
    return RDL_OK;
}

/* Divides and rounds the rank's piece, which the rail has reduced. */
static void finish_piece(const bridge *b, const call *c, const tier_round *r, const char *partial,
                         char *piece)
{
    b->unit->run(&(reduce_job){.type = c->type,
                               .op = c->op,
                               .ranks = b->base.roster->size,
                               .source_count = 1,
                               .sources = &(reduce_source){partial, .partial = true},
                               .count = r->length,
                               .result = piece});
}

static rdl_status run_on_rail(bridge *b, const job *j, uint64_t round)
{
    const call *c = &j->call;
    tier_round r = tiers_round(&b->tiers, c, round);
    int seats = b->tiers.seats;
    size_t host = (size_t)(b->base.roster->rank / seats);
    char *partials = bridge_slot(b, round);
    char *partial = partials + host * r.partial_piece_bytes;
    char *pieces = partials + r.elements_in_slot;
    char *piece = pieces + host * r.piece_bytes;
    /* The rail would not notice that the slot lacks the share of a rank that made another call. */
    TRY(device_executor_check(b->within_host));
    if (r.reduces)
        TRY(run_on_host(b, j,
                        (call){RDL_REDUCE_SCATTER, r.partial_type, r.partial_op, .count = r.length,
                               .send = partials, .recv = partial, .rail_stride = seats}));
    if (r.partial_type != c->type || r.partial_op != c->op)
        finish_piece(b, c, &r, partial, piece);
    if (!r.gathers)
        return RDL_OK;
    return run_on_host(b, j,
                       (call){RDL_ALL_GATHER, c->type, .count = r.length, .send = piece,
                              .recv = pieces, .rail_stride = seats});
}

/* Leaves the stream's last round unreleased. Any rounds after that one are empty for this rank. */
static rdl_status run_collective(bridge *b, const job *j, uint64_t *last)
{
    const roster *r = b->base.roster;
    rounds cut = rounds_of(&j->call, r->rank, r->size, b->slot_bytes);
    uint64_t in_tiers = tiers_rounds(&b->tiers, &j->call);
    uint64_t count = in_tiers ? in_tiers : cut.count;
    *last = count - 1;
    if (j->call.kind == RDL_ALL_TO_ALL_V)
        TRY(agree_on_rounds(b, j, &count));
    for (uint64_t round = 0; round < count; round++) {
        if (round > 0 && round <= *last && !await_ticket(b, round))
            return error_set(RDL_ABORTED, "the communicator was destroyed during a call");
        TRY(in_tiers ? run_on_rail(b, j, round)
                     : run_on_host(
                           b, j, rounds_host_call(&cut, round, bridge_slot(b, round), b->tables)));
        if (round < *last)
            release(b, round);
    }
    return RDL_OK;
}

static rdl_status run_messages(bridge *b, const job *j)
{
    batch all = {.open = j->message_count};
    for (size_t i = 0; i < j->message_count; i++) {
        task *t = &j->messages[i];
        *t =
            (task){t->call, &all, .next = i + 1 < j->message_count ? t + 1 : NULL, .stub = t->stub};
    }
    b->host->ops->submit(b->host, j->messages);
    return batch_wait(&all, &b->host, 1);
}

/* A job is finished before its stream goes on, so whoever has waited for that sees no work left. */
static rdl_status run_job(bridge *b, job *j)
{
    uint64_t last = 0;
    atomic_store(&b->replaying, j->captured);
    TRY(j->message_count ? run_messages(b, j) : run_collective(b, j, &last));
    atomic_store(&b->replaying, false);
    ledger_end(b->base.roster->ledger, j->stub);
    jobs_finish(b, j);
    release(b, last);
    return RDL_OK;
}

static void *work(void *argument)
{
    bridge *b = argument;
    rdl_status status = RDL_OK;
    for (job *j = NULL; status == RDL_OK && (j = await_ticket(b, 0));)
        status = run_job(b, j);
    if (status != RDL_OK)
        (void)roster_fail_locally(b->base.roster, status);
    for (int slot = 0; slot < SLOTS; slot++)
        __atomic_store_n(&b->control->flags[slot].released.aborted, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

rdl_status worker_start(bridge *b)
{
    TRY(thread_start(&b->worker, "roundel-bridge", work, b));
    b->has_worker = true;
    return RDL_OK;
}

void worker_stop(bridge *b)
{
    roster *r = b->base.roster;
    if (!b->has_worker)
        return;
    atomic_store(&b->closing, true);
    /* Only a failure ends a host call that waits for a peer. */
    if (atomic_load(&b->replaying))
        (void)roster_fail(
            r, error_set(RDL_PEER_LOST,
                         "rank %d destroyed the communicator while it replayed a graph", r->rank));
    bell_ring(&b->worker_bell);
    (void)pthread_join(b->worker, NULL);
}
