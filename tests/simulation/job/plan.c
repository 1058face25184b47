#include "plan.h"

#include <stdio.h>
#include <string.h>

#include "../../ranks/property/random.h"

#define PICK(state, type, ...)                                                                     \
    ((type[]){__VA_ARGS__}[random_below(state, sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

typedef const char *text;

const char *const stage_names[] = {"join",     "call",    "group", "request", "split",
                                   "mismatch", "barrier", "leave", "grow",    "shrink"};
const char *const fault_names[] = {"kill",  "abort",    "cut",  "crash",
                                   "reset", "mismatch", "stop", "hiccup"};

static int below(uint64_t *state, int limit)
{
    return (int)random_below(state, (size_t)limit);
}

/* Short turns come with short stalls, so that a stall alone never breaks a promise of time. */
static weather draw_weather(uint64_t *state)
{
    weather w = {.longest_turn = PICK(state, uint32_t, 4, 30, 200, 2000)};
    w.longest_stall = w.longest_turn * PICK(state, int64_t, 100, 2000, 20000) / 4;
    w.sticky_sites = PICK(state, uint32_t, 4, 8, 16, 32, 1U << 30);
    w.longest_flight = PICK(state, int64_t, 20, 300, 5000) * MICROSECOND;
    w.socket_bytes = PICK(state, size_t, 4096, 16384, 65536);
    w.short_transfers = below(state, 2);
    w.crowded = below(state, 16) > 0; /* spinning is costly here too */
    return w;
}

static void draw_layout(plan *p, uint64_t *state)
{
    p->players = PICK(state, int, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 9);
    p->hosts = PICK(state, int, 1, 1, 2, 2, 3, 4, MOST_HOSTS);
    p->hosts = p->hosts < p->players ? p->hosts : p->players;
    bool dealt = below(state, 4) == 0;
    bool threads = below(state, 4) == 0;
    for (int i = 0; i < p->players; i++) {
        p->host_of[i] = dealt ? i % p->hosts : i * p->hosts / p->players;
        bool joins = threads && i > 0 && p->host_of[i] == p->host_of[i - 1] && below(state, 2);
        p->process_of[i] = joins ? p->process_of[i - 1] : i;
    }
}

static void draw_settings(plan *p, uint64_t *state)
{
    p->transport = p->hosts == 1 ? PICK(state, text, "shm", "shm", "shm", "shm", "auto", "tcp")
                                 : PICK(state, text, "auto", "auto", "auto", "auto", "tcp");
    p->algorithm = below(state, 2)
                       ? "auto"
                       : PICK(state, text, "direct", "two_shot", "tree", "ring", "broadcasts",
                              "doubling", "halving", "binary_tree", "relay");
    p->slot = below(state, 16) ? PICK(state, text, "1K", "1K", "2K", "8K") : "auto";
    p->sockets = PICK(state, text, "auto", "auto", "auto", "2");
    p->most_bytes = PICK(state, size_t, 256, 256, 256, 4096, 4096, 65536);
}

static void add_newcomer(plan *p, uint64_t *state)
{
    bool may_be_far = strcmp(p->transport, "shm") != 0 && p->hosts < MOST_HOSTS;
    int host = below(state, p->hosts + may_be_far);
    p->hosts += host == p->hosts;
    p->host_of[p->players] = host;
    p->process_of[p->players] = p->players;
    p->players++;
    p->least_newcomers = below(state, 4) > 0;
}

static void draw_stages(plan *p, uint64_t *state, bool mismatched)
{
    int calls = 1 + below(state, p->recovers ? 3 : MOST_STAGES - 5);
    int count = 0;
    p->stages[count++] = STAGE_JOIN;
    while (count <= calls)
        p->stages[count++] = PICK(state, stage_kind, STAGE_CALL, STAGE_CALL, STAGE_CALL, STAGE_CALL,
                                  STAGE_GROUP, STAGE_REQUEST);
    if (below(state, p->recovers ? 10 : 5) == 0)
        p->stages[1 + below(state, calls)] = STAGE_SPLIT;
    if (mismatched)
        p->stages[1 + below(state, calls)] = STAGE_MISMATCH;
    if (p->players > p->founders)
        p->stages[count++] = STAGE_GROW;
    if (mismatched || p->recovers || below(state, 2))
        p->stages[count++] = STAGE_BARRIER;
    p->leave_stage = count;
    p->stages[count++] = STAGE_LEAVE;
    p->stages[count] = STAGE_SHRINK;
    p->deviant = below(state, p->founders);
}

/* A job that recovers gets its first fault while it works, and most others while it shrinks. */
static int draw_stage_of_fault(const plan *p, uint64_t *state, int player, bool first)
{
    if (!p->recovers || below(state, 8) == 0)
        return below(state, p->leave_stage + 1);
    if (!first && below(state, 4) > 0)
        return p->leave_stage + 1;
    if (p->players > p->founders && below(state, 2))
        return player < p->founders ? p->leave_stage - 2 : 0; /* the growth */
    return 1 + below(state, p->leave_stage - 1);
}

static fault draw_fault(const plan *p, uint64_t *state, bool first)
{
    fault f = {.player = below(state, 4) ? below(state, p->players) : 0};
    f.kind =
        p->hosts == 1 || below(state, 2)
            ? PICK(state, fault_kind, FAULT_KILL, FAULT_KILL, FAULT_KILL, FAULT_KILL, FAULT_ABORT,
                   FAULT_STOP)
            : PICK(state, fault_kind, FAULT_CUT, FAULT_CUT, FAULT_CRASH, FAULT_RESET, FAULT_HICCUP);
    f.stage = draw_stage_of_fault(p, state, f.player, first);
    f.new_sites = below(state, 2);
    f.steps = random_below(state, (size_t)16 << below(state, f.new_sites ? 4 : 7));
    if (p->stages[f.stage] >= STAGE_GROW) /* these take far more steps */
        f.steps = random_below(state, f.new_sites ? 300 : (size_t)500 << below(state, 4));
    f.delay = below(state, 4) ? 0 : (int64_t)random_below(state, 2 * MILLISECOND);
    f.duration = f.kind == FAULT_HICCUP ? 500 * MILLISECOND
                 : f.kind == FAULT_STOP ? LONGEST_STOP
                                        : 2 * HEARTBEAT;
    f.duration = (int64_t)random_below(state, (size_t)f.duration >> below(state, 3));
    if (f.kind == FAULT_CUT && below(state, 2))
        f.duration = FOREVER;
    f.hosts = p->hosts > 1 ? 1 + (unsigned)below(state, (1 << p->hosts) - 2) : 0;
    return f;
}

plan plan_draw(uint64_t seed)
{
    uint64_t state = random_derive(seed, 1);
    plan p = {.seed = seed, .weather = draw_weather(&state)};
    bool mismatched = below(&state, 10) == 0;
    draw_layout(&p, &state);
    draw_settings(&p, &state);
    p.founders = p.players;
    p.recovers = below(&state, 2);
    if (p.recovers && below(&state, 4) == 0)
        add_newcomer(&p, &state);
    draw_stages(&p, &state, mismatched);
    p.fault_count = mismatched ? below(&state, 4) == 0 : PICK(&state, int, 0, 1, 1, 1, 1, 1, 2, 3);
    if (p.recovers)
        p.fault_count += below(&state, 2);
    for (int i = 0; i < p.fault_count; i++)
        p.faults[i] = draw_fault(&p, &state, i == 0 && !mismatched);
    return p;
}

void plan_print(const plan *p)
{
    printf("  transport %s, algorithm %s, slot %s, sockets %s; players on hosts", p->transport,
           p->algorithm, p->slot, p->sockets);
    for (int i = 0; i < p->players; i++)
        printf(p->process_of[i] == i ? " %d" : "+%d", p->host_of[i]);
    printf("\n  stages:");
    for (int i = 0; i <= p->leave_stage + p->recovers; i++)
        printf(" %s", stage_names[p->stages[i]]);
    for (const fault *f = p->faults; f < p->faults + p->fault_count; f++)
        printf("\n  %s, set off by player %d in stage %d", fault_names[f->kind], f->player,
               f->stage);
    printf("\n");
}
