/* What each player does, on the public API alone. */
#include <stdarg.h>
#include <stdio.h>

#include "../../ranks/property/random.h"
#include "../job/referee.h"
#include "exercise.h"

enum {
    MOST_IN_A_GROUP = 3
};

typedef struct team {
    rank rank; /* without a communicator until there is one */
    unsigned members;
} team;

typedef struct program {
    player *me;
    team whole;
    team part;
} program;

/* The linker's names for the ends of two sections: see steps.h and link.sh. */
extern char locals[] __asm__("__start_thread_locals");
extern char locals_end[] __asm__("__stop_thread_locals");
extern void (*const destructors[])(void) __asm__("__start_destructors");
extern void (*const destructors_end[])(void) __asm__("__stop_destructors");

/* The checks of the test harness end up in these two. */
void fail_at(const char *file, int line, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    kernel_fail("%s:%d: %s", file, line, text);
}

void check_status(const char *file, int line, const char *what, rdl_status actual,
                  rdl_status expected)
{
    if (actual != expected)
        fail_at(file, line, "%s: %s", what, rdl_last_error());
}

static void work(void)
{
    uint64_t style = kernel_random(16);
    kernel_sleep(style < 8 ? 0 : kernel_random_span(style < 15 ? MILLISECOND : LONGEST_WORK));
}

static rdl_config *make_config(void)
{
    const plan *p = &job.plan;
    char heartbeat[32];
    char timeout[32];
    (void)snprintf(heartbeat, sizeof heartbeat, "%jds", (intmax_t)(HEARTBEAT / SECOND));
    (void)snprintf(timeout, sizeof timeout, "%jds", (intmax_t)(TIMEOUT / SECOND));
    const char *const settings[][2] = {{"transport", p->transport}, {"algorithm", p->algorithm},
                                       {"slot", p->slot},           {"sockets", p->sockets},
                                       {"heartbeat", heartbeat},    {"timeout", timeout}};
    rdl_config *config = NULL;
    CHECK_OK(rdl_config_create(&config));
    for (size_t i = 0; i < LENGTH(settings); i++)
        CHECK_OK(rdl_config_set(config, settings[i][0], settings[i][1]));
    return config;
}

/* Ranks are in the order of their players, or the reverse. */
static void take_seat(const program *self, team *t, rdl_comm *comm, bool reversed)
{
    t->rank = on_comm(&t->rank, comm);
    int size = __builtin_popcount(t->members);
    int before = __builtin_popcount(t->members & ((1U << self->me->number) - 1));
    if (t->rank.size != size || t->rank.index != (reversed ? size - 1 - before : before))
        kernel_fail("wrong success: player %d is rank %d of %d among the players 0x%x",
                    self->me->number, t->rank.index, t->rank.size, t->members);
}

static rdl_status join(program *self)
{
    rdl_comm *comm = NULL;
    rdl_config *config = make_config();
    rdl_status status =
        rdl_comm_create(&job.id, job.plan.players, self->me->number, NULL, config, &comm);
    rdl_config_destroy(config);
    if (status == RDL_OK)
        take_seat(self, &self->whole, comm, false);
    self->me->comm = comm;
    return status;
}

static int color_of(uint64_t seed, int number)
{
    int drawn = (int)(random_derive(seed, (uint64_t)number) % 7);
    return drawn == 0 ? RDL_NO_COLOR : drawn % 2;
}

static rdl_status split(program *self, uint64_t seed)
{
    int color = color_of(seed, self->me->number);
    rdl_comm *comm = NULL;
    rdl_status status =
        rdl_comm_split(self->whole.rank.comm, color, -self->me->number, NULL, &comm);
    if (status != RDL_OK || color == RDL_NO_COLOR)
        return status;
    self->part.members = 0;
    for (int number = 0; number < MOST_PLAYERS; number++)
        self->part.members |= self->whole.members & (color_of(seed, number) == color) << number;
    take_seat(self, &self->part, comm, true);
    return RDL_OK;
}

static rdl_status call_alone(const rank *me, const trial *t)
{
    exercise e;
    exercise_prepare(&e, me, t);
    rdl_status status = exercise_call(&e);
    exercise_finish(&e, status);
    return status;
}

static rdl_status call_together(const rank *me, uint64_t seed, bool in_background)
{
    exercise all[MOST_IN_A_GROUP];
    size_t count = 1 + random_below(&seed, MOST_IN_A_GROUP);
    rdl_request *request = NULL;
    CHECK_OK(rdl_group_start());
    for (size_t i = 0; i < count; i++) {
        trial t = exercise_draw(random_next(&seed), me->size, job.plan.most_bytes, true);
        exercise_prepare(&all[i], me, &t);
        (void)exercise_call(&all[i]); /* the group's end returns its error */
    }
    rdl_status status = in_background ? rdl_group_submit(&request) : rdl_group_end();
    if (in_background && status == RDL_OK) {
        kernel_sleep(kernel_random_span(5 * MILLISECOND));
        status = rdl_request_wait(request);
    }
    for (size_t i = 0; i < count; i++)
        exercise_finish(&all[i], status);
    return status;
}

static rdl_status make_calls(const program *self, const rank *me, stage_kind kind, uint64_t seed)
{
    if (kind == STAGE_BARRIER)
        return rdl_barrier(me->comm, NULL);
    if (kind == STAGE_GROUP || kind == STAGE_REQUEST)
        return call_together(me, seed, kind == STAGE_REQUEST);
    trial t = exercise_draw(seed, me->size, job.plan.most_bytes, kind != STAGE_MISMATCH);
    if (kind == STAGE_MISMATCH && self->me->number == job.plan.deviant)
        t = exercise_deviate(t);
    return call_alone(me, &t);
}

static bool uses_part(int stage, uint64_t seed)
{
    stage_kind kind = job.plan.stages[stage];
    bool has_split = false;
    for (int earlier = 0; earlier < stage; earlier++)
        has_split |= job.plan.stages[earlier] == STAGE_SPLIT;
    return has_split && kind >= STAGE_CALL && kind <= STAGE_REQUEST && seed % 3 > 0;
}

static rdl_status run_stage(program *self, int stage)
{
    uint64_t seed = random_derive(job.plan.seed, 100 + (uint64_t)stage);
    stage_kind kind = job.plan.stages[stage];
    const team *t = uses_part(stage, seed) ? &self->part : &self->whole;
    work();
    job_begin_stage(self->me, stage);
    if (kind != STAGE_JOIN && !t->rank.comm)
        return RDL_OK;
    referee_begin(self->me, stage, t->members, t == &self->part);
    rdl_status status = kind == STAGE_JOIN    ? join(self)
                        : kind == STAGE_SPLIT ? split(self, seed)
                                              : make_calls(self, &t->rank, kind, seed);
    referee_end(self->me, status, rdl_last_error());
    return status;
}

static void destroy(const program *self, team *t)
{
    if (!t->rank.comm)
        return;
    referee_begin(self->me, job.plan.stage_count - 1, t->members, t == &self->part);
    rdl_status status = rdl_comm_destroy(t->rank.comm);
    referee_end(self->me, status, rdl_last_error());
    t->rank.comm = NULL;
}

/* Some processes exit without destroying their communicators. */
static void leave(program *self)
{
    player *me = self->me;
    bool tidy = random_derive(job.plan.seed, (uint64_t)process_id(me->process)) % 4 > 0;
    work();
    job_begin_stage(me, job.plan.stage_count - 1);
    if (tidy) {
        destroy(self, &self->part);
        destroy(self, &self->whole);
    }
    if (!job_finish(me))
        return;
    if (tidy && !(job.struck & 1U << FAULT_ABORT) && process_leak(me->process))
        kernel_fail("leak: process %d still has %s", process_id(me->process),
                    process_leak(me->process));
    for (void (*const *destructor)(void) = destructors; destructor < destructors_end; destructor++)
        (*destructor)();
    process_exit();
}

static void play(void *argument)
{
    program self = {.me = argument, .whole.members = (1U << job.plan.players) - 1};
    if (self.me->number == 0) {
        rdl_config *config = make_config();
        CHECK_OK(rdl_unique_id_create_for(config, &job.id));
        rdl_config_destroy(config);
        job.has_id = true;
    }
    while (!job.has_id)
        kernel_pause();
    for (int stage = 0; job.plan.stages[stage] != STAGE_LEAVE; stage++)
        if (run_stage(&self, stage) != RDL_OK)
            break;
    leave(&self);
}

/* The communicator may be gone by now, which the library has to notice. */
static void abort_from_aside(void *argument)
{
    (void)rdl_comm_abort(((const player *)argument)->comm);
}

RDL_API image_entry_points image_entry = {play, abort_from_aside, locals, locals_end};
