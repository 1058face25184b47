#include "exec/device/signals.h"
#include "exec/device/state.h"
#include "join/journal.h"

/* How long the leader waits to learn that no follower stages, which saves it rounds. */
#define WAIT_FOR_DECISIONS (30 * MICROSECOND)

enum {
    MEETING_COUNT_BITS = 8,
    MEETING_COUNT_MASK = (1 << MEETING_COUNT_BITS) - 1
};

static site *site_of(const device_executor *x)
{
    return &x->neighbours[first_rank(x->in_site)].site;
}

static device_executor *site_rank(const device_executor *x, uint64_t rank)
{
    return x->neighbours[rank].executor;
}

static bool no_follower_stages(const device_executor *x, uint64_t number)
{
    int64_t deadline = 0;
    FOR_EACH_RANK (rank, x->everyone & ~x->in_site) {
        const rank_page *page = &x->pages[rank];
        while (atomic_load_explicit(&page->decided, memory_order_acquire) < number) {
            deadline = deadline ? deadline : clock_deadline(WAIT_FOR_DECISIONS);
            if (clock_now() > deadline)
                return false;
        }
        if (atomic_load_explicit(&page->staged, memory_order_relaxed) >= number)
            return false;
    }
    return true;
}

/* Every site that has a staged rank cuts the same rounds as its leader does. Peers must all cut the
 * same, and only within one process are they sure to know each other's decisions. */
static bool needs_rounds(const device_executor *x, uint64_t number)
{
    if (x->team.staged)
        return true;
    if (x->peers.active && has_other_processes(x))
        return is_in_leader_site(x);
    return is_in_leader_site(x) && !no_follower_stages(x, number);
}

static uint64_t longest_block(const team_args *args)
{
    uint64_t longest = 0;
    for (int rank = 0; rank < args->ranks; rank++) {
        uint64_t bytes = args->members[rank].end - (rank == 0 ? 0 : args->members[rank - 1].end);
        longest = bytes > longest ? bytes : longest;
    }
    return longest;
}

/* Between GPUs each round takes some of every block, so that it keeps every link busy. */
static void cut_rounds(device_executor *x, uint64_t number)
{
    team_state *s = &x->team;
    uint64_t slot = x->relayed ? x->layout.relay_staging_bytes : x->layout.staging_bytes;
    bool transposes = s->geometry.work == TEAM_TRANSPOSE;
    uint64_t for_a_block = slot / (uint64_t)x->size / STAGED_ALIGNMENT * STAGED_ALIGNMENT;
    bool fits = s->geometry.bytes <= (transposes ? for_a_block : slot);
    bool cut = !fits && needs_rounds(x, number);
    s->by_block = cut && x->peers.active && team_has_owners(&s->args);
    s->span = s->by_block ? longest_block(&s->args) : s->geometry.bytes;
    s->round_bytes = !fits && !cut ? s->span : transposes || s->by_block ? for_a_block : slot;
    s->args.staged_stride = s->round_bytes;
}

static rdl_status collect_parts(device_executor *x, const task *t)
{
    team_state *s = &x->team;
    s->staged = s->args.scalar_indirect = 0;
    s->pageable = false;
    FOR_EACH_RANK (rank, x->in_site) {
        const part *p = &site_rank(x, rank)->team.part;
        if (p->task->mark.signature != t->mark.signature)
            return journal_fail_mismatch(x->base.roster, rank_in_job(x, rank));
        if (site_rank(x, rank)->order.state.capture != x->order.state.capture)
            return error_set(RDL_UNSUPPORTED,
                             "ranks of one process on one device must be captured into one graph");
        s->args.members[rank].operands = p->operands;
        s->args.scalar_indirect |= (uint64_t)p->scalar_indirect << rank;
        s->staged |= (uint64_t)(p->staging != 0) << rank;
        s->pageable |= p->pageable;
    }
    return RDL_OK;
}

static void describe_call(device_executor *x, const task *t)
{
    const call *c = &t->call;
    team_state *s = &x->team;
    team_args *args = &s->args;
    s->geometry = geometry_of(c, x->size);
    round_describe(x, t);
    args->block_bytes = s->geometry.bytes;
    args->work = (uint8_t)s->geometry.work;
    args->from = (uint8_t)s->geometry.from;
    args->to = (uint8_t)s->geometry.to;
    args->type = (uint8_t)c->type;
    args->op = (uint8_t)c->op;
    args->root = (uint8_t)c->root;
    for (int rank = 0; rank < x->size; rank++)
        args->members[rank].end = geometry_block_start(c, rank + 1);
    cut_rounds(x, t->mark.number);
}

/* The work always goes on the first rank's stream, so that kernels follow each other closely. */
static rdl_status gather_streams(device_executor *x)
{
    x->team.stream = site_rank(x, (uint64_t)first_rank(x->in_site))->order.stream;
    FOR_EACH_RANK (rank, x->in_site)
        TRY(order_follow(&x->order, site_rank(x, rank)->order.stream, x->team.stream));
    return RDL_OK;
}

static rdl_status release_streams(device_executor *x)
{
    device_event *done = x->order.state.capture ? x->order.link : atomic_load(&site_of(x)->done);
    TRY(DEVICE(x, event_record, done, x->team.stream));
    FOR_EACH_RANK (rank, x->in_site)
        if (site_rank(x, rank)->order.stream != x->team.stream)
            TRY(DEVICE(x, event_wait, done, site_rank(x, rank)->order.stream));
    return RDL_OK;
}

static rdl_status stage_all(device_executor *x, bool inward, bool *staged)
{
    team_state *s = &x->team;
    *staged = true;
    if (s->pageable)
        TRY(order_drained(&x->order, s->stream, staged));
    if (roster_has_failed(x->base.roster))
        return roster_error(x->base.roster);
    FOR_EACH_RANK (rank, *staged ? s->staged : 0)
        TRY(part_stage(site_rank(x, rank), s, inward));
    return RDL_OK;
}

static bool leads_peers(const device_executor *x)
{
    return x->peers.active && is_in_leader_site(x);
}

static rdl_status take_stride(device_executor *x, bool *taken)
{
    team_state *s = &x->team;
    team_args *args = &s->args;
    if (s->phase == TEAM_STAGE_IN) {
        uint64_t left = s->span - args->first;
        args->last_round = left <= s->round_bytes;
        args->length = args->last_round ? left : s->round_bytes;
        TRY(stage_all(x, true, taken));
        if (!*taken)
            return RDL_OK;
        s->phase = leads_peers(x) ? TEAM_LAUNCH : TEAM_STAGE_OUT;
        signal_list list;
        signals_start(&list, x, s->stream);
        return round_enqueue(x, &list);
    }
    if (s->phase == TEAM_LAUNCH) {
        TRY(peers_launch(x, args, s->by_block, s->stream));
        s->phase = args->role == TEAM_ALONE ? TEAM_STAGE_OUT : TEAM_LAUNCH;
        *taken = true;
        return RDL_OK;
    }
    TRY(stage_all(x, false, taken));
    if (*taken) {
        args->first += args->length;
        s->phase = args->last_round ? TEAM_END : TEAM_STAGE_IN;
    }
    return RDL_OK;
}

/* Enqueues at most one round, as this thread may have to enqueue another site's side of it. */
static rdl_status enqueue_a_round(device_executor *x, advance *result)
{
    do {
        bool taken = false;
        if (!leads_peers(x) || peers_are_abreast(x))
            TRY(take_stride(x, &taken));
        if (!taken)
            return roster_error(x->base.roster);
        if (leads_peers(x))
            peers_count_stride(x);
        *result = ADVANCE_MOVED;
    } while (x->team.phase == TEAM_LAUNCH || x->team.phase == TEAM_STAGE_OUT);
    return RDL_OK;
}

/* A driver call of the user's, such as a free or a copy, may wait for a stream that waits for
 * another site, and hold up other threads' launches meanwhile. So no rank of a process launches
 * before all have come to the call, and none returns before all have launched. */
static bool process_has(const device_executor *x, bool launched, uint64_t number)
{
    FOR_EACH_RANK (rank, x->in_process & ~x->in_site) {
        const rank_page *page = &x->pages[rank];
        if (atomic_load_explicit(launched ? &page->launched : &page->decided,
                                 memory_order_acquire) < number)
            return false;
    }
    return true;
}

static rdl_status drive(device_executor *x, const task *t, advance *result)
{
    team_state *s = &x->team;
    if (s->phase == TEAM_BEGIN) {
        if (!process_has(x, false, t->mark.number))
            return roster_error(x->base.roster);
        describe_call(x, t);
        TRY(gather_streams(x));
        TRY(x->peers.active ? peers_check_stream(x, s->stream) : RDL_OK);
        s->phase = TEAM_STAGE_IN;
    }
    if (s->phase != TEAM_END)
        TRY(enqueue_a_round(x, result));
    if (s->phase != TEAM_END)
        return RDL_OK;
    FOR_EACH_RANK (rank, x->in_process != x->in_site ? x->in_site : 0)
        atomic_store_explicit(&x->pages[rank].launched, t->mark.number, memory_order_release);
    if (!process_has(x, true, t->mark.number))
        return roster_error(x->base.roster);
    *result = ADVANCE_DONE;
    return release_streams(x);
}

static rdl_status arrive(device_executor *x, const task *t)
{
    team_state *s = &x->team;
    TRY(part_prepare(x, t, &s->part));
    atomic_store_explicit(&x->waiting_call, t->mark.number, memory_order_relaxed);
    round_expect(x, t);
    /* Releases this rank's part, and acquires those of the ranks that came before. */
    uint64_t meeting = atomic_fetch_add_explicit(&site_of(x)->meeting, 1, memory_order_acq_rel) + 1;
    s->meeting = meeting >> MEETING_COUNT_BITS;
    s->phase = TEAM_WAIT;
    if ((int)(meeting & MEETING_COUNT_MASK) < __builtin_popcountll(x->in_site))
        return RDL_OK;
    s->phase = TEAM_BEGIN;
    return collect_parts(x, t);
}

/* Once all have come, one of them is using the others' parts, and they must wait for it. */
static rdl_status await_meeting(device_executor *x, advance *result)
{
    site *here = site_of(x);
    uint64_t meeting = atomic_load_explicit(&here->meeting, memory_order_acquire);
    if (meeting >> MEETING_COUNT_BITS != x->team.meeting) {
        *result = ADVANCE_DONE;
        return here->failed ? roster_error(x->base.roster) : RDL_OK;
    }
    bool withdrawn = roster_has_failed(x->base.roster) &&
                     (int)(meeting & MEETING_COUNT_MASK) < __builtin_popcountll(x->in_site) &&
                     atomic_compare_exchange_strong(&here->meeting, &meeting, meeting - 1);
    return withdrawn ? roster_error(x->base.roster) : RDL_OK;
}

static void end_meeting(device_executor *x, rdl_status status)
{
    site *here = site_of(x);
    if (status != RDL_OK)
        (void)roster_fail_locally(x->base.roster, status);
    here->failed = status != RDL_OK;
    /* Releases the other ranks, with all that was done in their name. */
    atomic_store_explicit(&here->meeting, (x->team.meeting + 1) << MEETING_COUNT_BITS,
                          memory_order_release);
}

rdl_status team_advance(device_executor *x, const task *t, advance *result)
{
    team_state *s = &x->team;
    rdl_status status = RDL_OK;
    *result = ADVANCE_BLOCKED;
    if (s->phase == TEAM_PREPARE) {
        status = arrive(x, t);
        *result = ADVANCE_MOVED;
    }
    bool driving = s->phase >= TEAM_BEGIN;
    if (status == RDL_OK)
        status = driving ? drive(x, t, result) : await_meeting(x, result);
    if (status == RDL_OK && *result != ADVANCE_DONE)
        return RDL_OK;
    if (driving)
        end_meeting(x, status);
    s->phase = TEAM_PREPARE;
    atomic_store_explicit(&x->waiting_call, 0, memory_order_relaxed);
    if (status == RDL_OK && !x->order.state.capture)
        x->order.last = atomic_load(&site_of(x)->done);
    return status;
}
