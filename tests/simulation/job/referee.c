#include "referee.h"

#include <stdlib.h>
#include <string.h>

#define PROMISED_TIME SECOND
/* After a failure, rank 0 of a start-up stays for a second to tell late ranks why. */
#define TIME_TO_END_A_START (2 * SECOND)
/* A shrink's followers wait for their leader twice as long as it waits for them. */
#define LONGEST_SHRINK (3 * (SHRINK_TIMEOUT + 5 * SECOND))

enum {
    HARMLESS = BIT(FAULT_STOP) | BIT(FAULT_HICCUP),
    SILENT = BIT(FAULT_CUT) | BIT(FAULT_CRASH)
};

typedef struct turn {
    int stage;
    stage_kind kind;
    generation *generation;
    bool in_part;
    int64_t began_at;
} turn;

static struct {
    turn turns[MOST_PLAYERS];
    const generation *worked_in[MOST_PLAYERS]; /* the last in which it passed a barrier */
    const generation *growing;
    unsigned leaving;
    unsigned aborted;
    bool has_split;
    bool harmed_start; /* a fault struck before every founder had joined */
    int harms;
    int64_t latest_fault_at;
    int64_t latest_arrival; /* at a shrink, or at leaving */
    int64_t held_up;        /* by stops and hiccups */
} seen;

void referee_reset(void)
{
    memset(&seen, 0, sizeof seen);
}

const generation *referee_growing(void)
{
    return seen.growing;
}

static unsigned harm(void)
{
    return job.struck & ~HARMLESS;
}

/* Whether every rank that seems to be gone is so for certain. */
static bool all_is_certain(void)
{
    return !(harm() & SILENT) && seen.held_up < SHRINK_TIMEOUT - 2 * PROMISED_TIME;
}

static unsigned killed_players(void)
{
    unsigned killed = 0;
    for (int i = 0; i < job.plan.players; i++)
        killed |= job.players[i].killed ? BIT(i) : 0;
    return killed;
}

void referee_note_fault(const fault *f)
{
    job.struck |= BIT(f->kind);
    if (BIT(f->kind) & HARMLESS) {
        seen.held_up += f->duration + (f->kind == FAULT_HICCUP ? 300 * MILLISECOND : 0);
        return;
    }
    seen.harms++;
    seen.latest_fault_at = kernel_now();
    seen.harmed_start |= generation_first()->takers != generation_first()->members;
    seen.aborted |= f->kind == FAULT_ABORT ? BIT(f->player) : 0;
}

void referee_begin(const player *me, int stage, bool in_part)
{
    generation *g = me->generation;
    stage_kind kind = job.plan.stages[stage];
    kernel_note("player %d begins stage %d: %s", me->number, stage, stage_names[kind]);
    seen.turns[me->number] = (turn){stage, kind, g, in_part, kernel_now()};
    seen.has_split |= in_part;
    if (!(g->members & BIT(me->number)))
        return;
    g->arrived[stage] |= BIT(me->number);
    if (kind == STAGE_MISMATCH && !g->parent)
        referee_note_fault(&(fault){.kind = FAULT_MISMATCH, .player = me->number});
    if (kind == STAGE_GROW && g->arrived[stage] == g->members &&
        (!seen.growing || g->depth >= seen.growing->depth))
        seen.growing = g;
    if (kind == STAGE_SHRINK && !g->shrink_began_at)
        g->shrink_began_at = kernel_now();
    if (kind == STAGE_SHRINK || kind == STAGE_LEAVE)
        seen.latest_arrival = kernel_now();
    seen.leaving |= kind == STAGE_LEAVE ? BIT(me->number) : 0;
}

static _Noreturn void object(const player *me, const char *complaint, const char *detail)
{
    const turn *t = &seen.turns[me->number];
    kernel_fail("%s: player %d, after %.3f s in stage %d (%s): %s", complaint, me->number,
                (double)(kernel_now() - t->began_at) / SECOND, t->stage, stage_names[t->kind],
                detail);
}

/* ---- Errors --------------------------------------------------------------------------------- */

/* The first player of the process that an error mentions, or NULL. */
static const player *named_in(const char *error)
{
    const char *mention = strstr(error, "(process ");
    if (!mention)
        return NULL;
    long id = strtol(mention + strlen("(process "), NULL, 10);
    for (const player *p = job.players; p < job.players + job.plan.players; p++)
        if (process_id(p->process) == id)
            return p;
    kernel_fail("an error names a process that does not exist: %s", error);
}

/* As opposed to "died, left or is cut off", which leaves it open. */
static bool asserts_death(const char *error)
{
    return strstr(error, ") died") && !strstr(error, ") died,");
}

/* A rank that never calls in is found by the timeout alone. A split hears of it from the parent,
 * but only while the ranks that would pass on the news are still there. */
static bool may_time_out(const turn *t, const char *error)
{
    return t->kind == STAGE_JOIN || (seen.leaving && strstr(error, "start-up timed out")) ||
           (t->kind == STAGE_GROW && strstr(error, "growth timed out"));
}

static bool is_explained(const player *me, rdl_status status, const char *error)
{
    const turn *t = &seen.turns[me->number];
    switch (status) {
    case RDL_PEER_LOST:
        return true;
    case RDL_REVOKED:
        return job.plan.recovers;
    case RDL_ABORTED:
        return harm() & BIT(FAULT_ABORT);
    case RDL_INVALID_USAGE:
        return seen.aborted & BIT(me->number) && t->kind >= STAGE_GROW;
    case RDL_MISMATCH:
        return harm() & BIT(FAULT_MISMATCH);
    case RDL_TIMEOUT:
        return may_time_out(t, error);
    case RDL_SYSTEM_ERROR: /* a newcomer asks again after a death */
        return strstr(error, "is unreachable") &&
               !(me->number == job.plan.founders && t->kind == STAGE_JOIN &&
                 harm() == BIT(FAULT_KILL));
    default:
        return false;
    }
}

/* A generation that was shrunk to after the last fault has no reason to fail. */
static bool is_beyond_harm(const generation *g)
{
    return g->parent && all_is_certain() && (g->members & ~g->parent->members) == 0 &&
           g->parent->shrink_began_at > seen.latest_fault_at && !(harm() & BIT(FAULT_ABORT));
}

/* Once the ranks on both sides of it have left, a rank hears only that the one it waits for has. */
static bool is_beyond_news(const char *error)
{
    return __builtin_popcount(seen.leaving) > 2 && strstr(error, "died, left or is cut off");
}

/* A rank may leave for a fault in another communicator, and one that leaves after a failure does
 * not wait out a hiccup to say why. */
static bool must_name_the_cause(const turn *t, const char *error)
{
    return !job.plan.recovers && !seen.harmed_start && !(job.struck & BIT(FAULT_HICCUP)) &&
           !(seen.has_split && seen.leaving) && !t->in_part && !strstr(error, "start-up") &&
           !is_beyond_news(error);
}

static void check_error(const player *me, rdl_status status, const char *error)
{
    const turn *t = &seen.turns[me->number];
    const player *named = named_in(error);
    if (me->number == job.plan.founders && t->kind == STAGE_JOIN && status == RDL_TIMEOUT &&
        job.plan.least_newcomers == 0)
        return; /* the job did not wait for this newcomer */
    if (!harm() || is_beyond_harm(t->generation))
        object(me, "an error without a fault", error);
    if (!is_explained(me, status, error))
        object(me, status == RDL_TIMEOUT ? "hang until the timeout" : "the wrong error", error);
    if (named && !named->killed && asserts_death(error))
        object(me, "a live rank is named dead", error);
    if (!must_name_the_cause(t, error))
        return;
    if (harm() == BIT(FAULT_KILL) && !(named && named->killed))
        object(me, "a death is not named", error);
    if (harm() == BIT(FAULT_MISMATCH) && status != RDL_MISMATCH)
        object(me, "a mismatch is not named", error);
}

static void check_time(const player *me, const char *outcome)
{
    const turn *t = &seen.turns[me->number];
    int64_t since = t->began_at > seen.latest_fault_at ? t->began_at : seen.latest_fault_at;
    int64_t allowed = (harm() & SILENT ? HEARTBEAT : PROMISED_TIME) + seen.held_up;
    if (t->kind == STAGE_SHRINK && seen.latest_arrival > since)
        since = seen.latest_arrival;
    if (t->kind == STAGE_SHRINK)
        allowed +=
            all_is_certain() && !(harm() & BIT(FAULT_RESET)) ? PROMISED_TIME : LONGEST_SHRINK;
    else if (may_time_out(t, outcome))
        allowed += TIMEOUT + TIME_TO_END_A_START;
    else if (t->kind == STAGE_LEAVE)
        allowed += HEARTBEAT;
    else if (t->kind == STAGE_SPLIT || t->kind == STAGE_GROW || t->in_part || seen.harmed_start)
        allowed += TIME_TO_END_A_START;
    else if (harm() & BIT(FAULT_MISMATCH))
        allowed += MOST_STAGES * LONGEST_WORK;
    if (kernel_now() - since > allowed)
        object(me, "too late", outcome);
}

/* ---- Recovery ------------------------------------------------------------------------------- */

/* Whether one cut that lasts has left the player with most of the job. A newcomer that was
 * never told that it is in counts against it. */
static bool is_with_majority(const player *me, const generation *g)
{
    int side = 0;
    if (seen.harms != 1 || !job.lasting_cut || seen.harmed_start || seen.held_up || seen.leaving)
        return false;
    for (int i = 0; i < job.plan.players; i++)
        if (seen.worked_in[i] == g) /* it has finished, and will not shrink */
            return false;
    for (int i = 0; i < job.plan.founders + (int)(g->takers >> job.plan.founders); i++)
        side += g->members & BIT(i) && !(job.lasting_cut & BIT(job.plan.host_of[i])) ==
                                           !(job.lasting_cut & BIT(job.plan.host_of[me->number]));
    return 2 * side > __builtin_popcount(g->members);
}

static void check_failed_shrink(const player *me, const char *error)
{
    const generation *g = seen.turns[me->number].generation;
    if (!(seen.aborted & BIT(me->number)) && (all_is_certain() || is_with_majority(me, g)))
        object(me, "a survivor cannot go on", error);
}

/* A leader may be lost just after it has taken a successor. That one can then do no work. */
static void check_successor(const player *me)
{
    const generation *g = me->generation;
    unsigned gone = killed_players() | seen.aborted | seen.leaving;
    unsigned left_out = g->parent->members & ~g->members;
    if (!all_is_certain())
        return;
    if (generation_dissenters(g) & ~gone)
        object(me, "wrong success", "a live rank has another successor");
    if (left_out & ~gone & g->parent->takers)
        object(me, "wrong success", "a live rank is left out");
}

static void check_that_one_side_works(const player *me)
{
    seen.worked_in[me->number] = me->generation;
    for (int i = 0; i < job.plan.players; i++)
        if (seen.worked_in[i] && !((killed_players() | seen.leaving) & BIT(i)) &&
            !generations_are_in_line(seen.worked_in[i], me->generation))
            object(me, "wrong success", "two parts of the job both go on");
}

/* ---- Successes ------------------------------------------------------------------------------ */

static void check_success(const player *me)
{
    const turn *t = &seen.turns[me->number];
    generation *g = me->generation;
    bool needs_all = t->kind == STAGE_BARRIER || t->kind == STAGE_SPLIT || t->kind == STAGE_JOIN;
    if (t->kind == STAGE_LEAVE)
        return;
    g->takers |= BIT(me->number);
    if (g != t->generation)
        check_successor(me);
    else if (needs_all && g->arrived[t->stage] != g->members)
        object(me, "wrong success", "a member has not made the call");
    if (t->kind != STAGE_BARRIER)
        return;
    if (harm() & BIT(FAULT_MISMATCH) && !g->parent)
        object(me, "wrong success", "the calls before it differ");
    check_that_one_side_works(me);
}

void referee_end(const player *me, rdl_status status, const char *error)
{
    const turn *t = &seen.turns[me->number];
    kernel_note("player %d ends stage %d among 0x%x: %s", me->number, t->stage,
                me->generation->members, status ? error : "ok");
    if (status == RDL_OK)
        check_success(me);
    else
        check_error(me, status, error);
    if (status != RDL_OK && t->kind == STAGE_SHRINK)
        check_failed_shrink(me, error);
    if (status != RDL_OK || t->kind == STAGE_SHRINK)
        check_time(me, status ? error : "a success");
}

void referee_sum_up(void *unused)
{
    (void)unused;
    for (const player *p = job.players; p < job.players + job.plan.players; p++)
        if (!p->done && !p->killed)
            kernel_fail("player %d has vanished", p->number);
}
