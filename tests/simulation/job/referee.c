#include "referee.h"

#include <stdlib.h>
#include <string.h>

#define BIT(n) (1U << (n))
#define PROMISED_TIME SECOND
/* After a failure, rank 0 of a start-up stays for a second to tell late ranks why. */
#define TIME_TO_END_A_START (2 * SECOND)

enum {
    HARMLESS = BIT(FAULT_STOP) | BIT(FAULT_HICCUP),
    SILENT = BIT(FAULT_CUT) | BIT(FAULT_CRASH)
};

typedef struct turn {
    int stage;
    unsigned members;
    bool in_part;
    int64_t began_at;
} turn;

static struct {
    turn turns[MOST_PLAYERS];
    unsigned arrived[MOST_STAGES]; /* the players that have begun each stage */
    unsigned joined;
    bool has_split;
    bool harmed_start; /* a fault struck before every player had joined */
    unsigned victims;  /* of kills and aborts */
    int64_t latest_fault_at;
    int64_t held_up; /* by stops and hiccups */
} seen;

void referee_reset(void)
{
    memset(&seen, 0, sizeof seen);
}

static unsigned everyone(void)
{
    return BIT(job.plan.players) - 1;
}

static unsigned harm(void)
{
    return job.struck & ~HARMLESS;
}

void referee_note_fault(const fault *f)
{
    job.struck |= BIT(f->kind);
    if (BIT(f->kind) & HARMLESS) {
        seen.held_up += f->duration + (f->kind == FAULT_HICCUP ? HEARTBEAT / 10 : 0);
        return;
    }
    seen.latest_fault_at = kernel_now();
    seen.harmed_start |= seen.joined != everyone();
    seen.victims |= BIT(f->player);
}

void referee_begin(const player *me, int stage, unsigned members, bool in_part)
{
    kernel_note("player %d begins stage %d: %s", me->number, stage,
                stage_names[job.plan.stages[stage]]);
    seen.turns[me->number] = (turn){stage, members, in_part, kernel_now()};
    seen.has_split |= in_part;
    seen.arrived[stage] |= BIT(me->number);
    if (job.plan.stages[stage] == STAGE_MISMATCH)
        referee_note_fault(&(fault){.kind = FAULT_MISMATCH, .player = me->number});
}

static _Noreturn void object(const player *me, const char *complaint, const char *error)
{
    const turn *t = &seen.turns[me->number];
    kernel_fail("%s: player %d, after %.3f s in stage %d (%s): %s", complaint, me->number,
                (double)(kernel_now() - t->began_at) / SECOND, t->stage,
                stage_names[job.plan.stages[t->stage]], error);
}

/* The first player of the process that an error mentions, or NULL. */
static const player *named_in(const char *error)
{
    const char *mention = strstr(error, "(process ");
    if (!mention)
        return NULL;
    long id = strtol(mention + strlen("(process "), NULL, 10);
    for (const player *p = job.players; p < job.players + MOST_PLAYERS; p++)
        if (p->process && process_id(p->process) == id)
            return p;
    kernel_fail("an error names a process that does not exist: %s", error);
}

/* As opposed to "died, left or is cut off", which leaves it open. */
static bool asserts_death(const char *error)
{
    return strstr(error, ") died") && !strstr(error, ") died,");
}

static bool is_start(stage_kind kind)
{
    return kind == STAGE_JOIN || kind == STAGE_SPLIT;
}

/* A rank that never calls in at a start-up is found by the timeout alone. */
static int64_t time_allowed(const turn *t)
{
    stage_kind kind = job.plan.stages[t->stage];
    int64_t allowed = (harm() & SILENT ? HEARTBEAT : PROMISED_TIME) + seen.held_up;
    if (kind == STAGE_JOIN)
        return allowed + TIMEOUT + TIME_TO_END_A_START;
    if (kind == STAGE_LEAVE)
        return allowed + HEARTBEAT;
    if (is_start(kind) || t->in_part || seen.harmed_start)
        return allowed + TIME_TO_END_A_START;
    return allowed + (harm() & BIT(FAULT_MISMATCH) ? MOST_STAGES * LONGEST_WORK : 0);
}

static void check_error(const player *me, rdl_status status, const char *error)
{
    const turn *t = &seen.turns[me->number];
    stage_kind kind = job.plan.stages[t->stage];
    const player *named = named_in(error);
    bool explained = status == RDL_PEER_LOST ||
                     (status == RDL_ABORTED && harm() & BIT(FAULT_ABORT)) ||
                     (status == RDL_MISMATCH && harm() & BIT(FAULT_MISMATCH)) ||
                     (status == RDL_TIMEOUT && kind == STAGE_JOIN) ||
                     (status == RDL_SYSTEM_ERROR && strstr(error, "is unreachable"));
    if (!harm())
        object(me, "an error without a fault", error);
    if (!explained)
        object(me, status == RDL_TIMEOUT ? "hang until the timeout" : "the wrong error", error);
    if (named && !named->killed && asserts_death(error))
        object(me, "a live rank is named dead", error);
    /* A rank may leave for a fault in another communicator. One that leaves after a failure does
     * not wait out a hiccup to say why. */
    if (seen.harmed_start || job.struck & BIT(FAULT_HICCUP) ||
        (seen.has_split && strstr(error, "exited or destroyed")))
        return;
    if (harm() == BIT(FAULT_KILL) && !(named && named->killed) && !strstr(error, "start-up"))
        object(me, "a death is not named", error);
    if (harm() == BIT(FAULT_MISMATCH) && status != RDL_MISMATCH)
        object(me, "a mismatch is not named", error);
}

static void check_success(const player *me)
{
    const turn *t = &seen.turns[me->number];
    stage_kind kind = job.plan.stages[t->stage];
    bool needs_all = kind == STAGE_BARRIER || is_start(kind);
    if (needs_all && (seen.arrived[t->stage] & t->members) != t->members)
        object(me, "wrong success", "a member has not made the call");
    if (needs_all && harm() & BIT(FAULT_MISMATCH) && kind == STAGE_BARRIER)
        object(me, "wrong success", "the calls before it differ");
    if (kind == STAGE_JOIN)
        seen.joined |= BIT(me->number);
}

void referee_end(const player *me, rdl_status status, const char *error)
{
    const turn *t = &seen.turns[me->number];
    int64_t since = t->began_at > seen.latest_fault_at ? t->began_at : seen.latest_fault_at;
    kernel_note("player %d ends stage %d: %s", me->number, t->stage, status ? error : "ok");
    if (status == RDL_OK)
        check_success(me);
    else
        check_error(me, status, error);
    if (status != RDL_OK && kernel_now() - since > time_allowed(t))
        object(me, "too late", error);
}

void referee_sum_up(void *unused)
{
    (void)unused;
    for (const player *p = job.players; p < job.players + MOST_PLAYERS; p++)
        if (p->process && !p->done && !p->killed)
            kernel_fail("player %d has vanished", p->number);
}
