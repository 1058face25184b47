/* What other threads can tell of a rank's streams from shared memory alone, and how they free them.
 * Kernels and streams write some of these words, so those are read with the compiler's builtins. */
#include "exec/device/state.h"
#include "join/journal.h"

/* How long a kernel that may be running gets to finish, before the ranks take their buffers back:
 * a few of the GPU's time slices, and the time to move the largest call's data over the bus. */
#define LEAST_GRACE (50 * MILLISECOND)
#define MOST_GRACE (700 * MILLISECOND)
#define BYTES_A_NANOSECOND 20

#define READ(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

static uint64_t relaxed(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static bool team_is_pending(const device_executor *x)
{
    return READ(x->table->completed) < relaxed(&x->team_call);
}

static bool exchange_is_pending(const device_executor *x)
{
    return READ(x->desks[x->rank].completed) < relaxed(&x->serial);
}

/* Whether this rank has posted a message, in either direction, that `peer` has not. */
static bool is_ahead_of(const device_executor *x, int peer)
{
    const channel_log *out = &x->logs[x->rank * x->size + peer];
    const channel_log *in = &x->logs[peer * x->size + x->rank];
    return relaxed(&out->posted[true]) > relaxed(&out->posted[false]) ||
           relaxed(&in->posted[false]) > relaxed(&in->posted[true]);
}

bool watch_is_quiet(const device_executor *x, bool or_will_end)
{
    if (READ(x->table->seats[x->rank].flag.aborted))
        return true;
    /* Across hosts, what a peer has enqueued may be behind its wait for the network. */
    or_will_end = or_will_end && !has_other_hosts(x);
    if (atomic_load(&x->graphs.busy) && !or_will_end)
        return false;
    bool team = team_is_pending(x);
    bool exchange = exchange_is_pending(x);
    FOR_EACH_RANK (peer, x->everyone & ~x->in_site) {
        if (team && (!or_will_end || relaxed(&x->pages[peer].enqueued) < relaxed(&x->team_call)))
            return false;
        if (exchange && (!or_will_end || is_ahead_of(x, (int)peer)))
            return false;
    }
    return true;
}

static int first_without(const team_table *table, uint64_t ranks, uint32_t bit)
{
    FOR_EACH_RANK (rank, ranks)
        if (!(READ(table->seats[rank].flag.value) & bit))
            return (int)rank;
    return -1;
}

/* A follower that offers routes and has not arrived may only be waiting for another's offer. */
static int blocker_of_round(const device_executor *x)
{
    int absent = first_without(x->table, x->followers, SEAT_ARRIVED);
    if (absent < 0)
        return x->leader;
    int silent = first_without(x->table, x->everyone, SEAT_OFFERING);
    return silent >= 0 && READ(x->table->seats[absent].flag.value) & SEAT_OFFERING ? silent
                                                                                   : absent;
}

/* A split, for one, is a call without a round. */
static uint64_t next_led_call(const device_executor *x)
{
    uint64_t number = READ(x->table->completed) + 1;
    for (journal_line line;
         number < relaxed(&x->team_call) && journal_read(x->base.roster->self, number, &line);
         number++) {
        call c = journal_call_of(&line);
        if (c.purpose == CALL_FOR_USER && !call_is_empty(&c) && is_led(x, &c))
            break;
    }
    return number;
}

/* The first call that some rank has not made, or else the first that is not complete. Across hosts
 * the kernels count parts of calls, and the latest call stands for all that are pending. */
static uint64_t awaited_call(const device_executor *x)
{
    const roster *r = x->base.roster;
    uint64_t made = UINT64_MAX;
    FOR_EACH_RANK (rank, x->everyone) {
        uint64_t calls = journal_calls(r, rank_in_job(x, rank));
        made = calls < made ? calls : made;
    }
    if (has_other_hosts(x))
        return made < journal_calls(r, r->rank) ? made + 1 : made;
    return made < relaxed(&x->team_call) ? made + 1 : next_led_call(x);
}

static int blocker_of_exchange(device_executor *x)
{
    roster *r = x->base.roster;
    int blocker = -1;
    FOR_EACH_RANK (peer, x->everyone & ~x->in_process) {
        /* The state is read first: the counts of a rank that is gone are final. */
        bool gone = roster_state(r, (int)peer) != MEMBER_PRESENT;
        if (!is_ahead_of(x, (int)peer))
            continue;
        blocker = (int)peer;
        if (gone)
            (void)journal_fail_lost(r, blocker);
    }
    return blocker;
}

uint64_t watch_progress(const device_executor *x)
{
    /* A replayed exchange leaves no serial, but its messages' first lanes count its moves. */
    const exchange_channel *channels =
        ((const exchange_sheet *)(void *)(x->shared + x->layout.sheets))->channels;
    uint64_t progress = READ(x->table->rounds) + READ(x->desks[x->rank].completed);
    FOR_EACH_RANK (peer, x->everyone & ~x->in_process)
        progress += READ(channels[x->rank * x->size + (int)peer].sender_moves) +
                    READ(channels[(int)peer * x->size + x->rank].receiver_moves);
    return progress;
}

/* Without other sites nothing on the streams waits for a peer, and no kernel reports its end. */
void watch_defer_ends(device_executor *x)
{
    uint64_t team_call = relaxed(&x->team_call);
    for (const task *t = x->order.tasks; t; t = t->next) {
        if (!has_other_sites(x))
            ledger_end(x->base.roster->ledger, t->stub);
        else if (!is_led(x, &t->call))
            ledger_defer(t->stub, true, relaxed(&x->serial));
        else
            ledger_defer(t->stub, false, t->mark.number < team_call ? t->mark.number : team_call);
    }
}

/* The counters are read first: after a failure, streams drain without doing their work. */
void watch_settle_ends(device_executor *x)
{
    const uint64_t counters[] = {READ(x->table->completed), READ(x->desks[x->rank].completed)};
    if (!roster_has_failed(x->base.roster))
        ledger_settle(x->base.roster, &x->settled, counters);
}

static void report_stray(device_executor *x)
{
    uint32_t stray = READ(x->table->stray);
    if (stray)
        (void)journal_fail_mismatch(x->base.roster, rank_in_job(x, stray - 1));
}

rdl_status device_executor_check(executor *base)
{
    report_stray((device_executor *)base);
    return roster_error(base->roster);
}

executor_view watch_observe(executor *base)
{
    device_executor *x = (device_executor *)base;
    report_stray(x);
    watch_settle_ends(x);
    uint64_t batches = relaxed(&x->batches);
    executor_view view = {
        .outstanding = true,
        .unseen = has_other_sites(x) && atomic_load(&x->order.graphs) > 0,
        .progress = watch_progress(x),
        .blocker = -1,
    };
    if (team_is_pending(x)) {
        int blocker = blocker_of_round(x);
        view.call = awaited_call(x);
        view.blocker = blocker == x->rank ? -1 : rank_in_job(x, blocker);
    } else if (exchange_is_pending(x)) {
        view.blocker = blocker_of_exchange(x);
    } else if (atomic_load(&x->graphs.busy)) {
        graphs_judge_stall(x);
        view.replay = true;
    } else {
        view.outstanding = batches % 2 == 1;
        view.progress += batches + relaxed(&x->waiting_call);
        view.call = relaxed(&x->waiting_call);
        view.call = view.call && has_other_hosts(x) ? awaited_call(x) : view.call;
        view.blocker = atomic_load_explicit(&x->local_blocker, memory_order_relaxed);
    }
    return view;
}

static int64_t grace_of(const device_executor *x)
{
    uint64_t most = 0;
    FOR_EACH_RANK (rank, x->everyone) {
        uint64_t bytes = relaxed(&x->pages[rank].most_bytes);
        most = bytes > most ? bytes : most;
    }
    int64_t grace = LEAST_GRACE + (int64_t)most / BYTES_A_NANOSECOND * 2 * x->size;
    return grace < MOST_GRACE ? grace : MOST_GRACE;
}

/* A halted pass says nothing, so one that may be copying to a peer's buffer gets the whole time. */
static void await_running_passes(device_executor *x, int64_t since)
{
    FOR_EACH_RANK (rank, x->everyone)
        while (READ(x->desks[rank].completed) < atomic_load(&x->pages[rank].intrusion) &&
               !READ(x->table->seats[x->rank].flag.aborted) && clock_now() - since < grace_of(x))
            clock_sleep(MILLISECOND);
}

/* A kernel that does not say so can be running only if it has followers, and all have arrived. */
static void await_running_kernel(device_executor *x, const team_table *table, int leader,
                                 uint64_t followers, int64_t since)
{
    for (; !READ(table->seats[x->rank].flag.aborted); clock_sleep(MILLISECOND)) {
        uint64_t conduct = __atomic_load_n(&table->conduct, __ATOMIC_SEQ_CST);
        bool dead = roster_state(x->base.roster, rank_in_job(x, leader)) == MEMBER_DEAD;
        bool may_run =
            conduct == TEAM_WORKING || (conduct == TEAM_UNTOLD && followers &&
                                        first_without(table, followers, SEAT_ARRIVED) < 0);
        int64_t limit = conduct == TEAM_WORKING && !dead ? MOST_GRACE : grace_of(x);
        int64_t waited = clock_now() - since;
        /* A GPU goes on for a moment without its process. */
        if (!may_run || (dead && x->device->info.kind == RDL_DEVICE_CPU) || waited > limit)
            return;
    }
}

/* Any rank does this for all, as the others may be stopped or dead. It may come while the ranks are
 * still connecting, and so it takes every table that they might use. */
void watch_unblock(executor *base)
{
    device_executor *x = (device_executor *)base;
    if (!has_other_sites(x))
        return;
    int gpus = x->peers.possible ? x->gpus.count : 0;
    team_table *tables = table_of_rank_0(x);
    for (int i = 0; i <= gpus; i++)
        __atomic_store_n(&tables[i].failed, 1, __ATOMIC_SEQ_CST); /* no kernel starts any more */
    exchange_halt(x->shared + x->layout.sheets, (uint32_t)x->size);
    int64_t since = clock_now();
    await_running_passes(x, since);
    await_running_kernel(x, tables, 0, followers_of_rank_0(x), since);
    for (int gpu = 0; gpu < gpus; gpu++)
        await_running_kernel(x, table_of_gpu(x, gpu), first_rank(x->gpus.ranks_on[gpu]),
                             followers_on_gpu(x, gpu), since);
    exchange_abort(x->desks, x->shared + x->layout.sheets, (uint32_t)x->size);
    for (int rank = 0; rank < x->size; rank++)
        for (int i = 0; i <= gpus; i++)
            __atomic_store_n(&tables[i].seats[rank].flag.aborted, 1, __ATOMIC_SEQ_CST);
}
