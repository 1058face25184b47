/* What each player does, on the public API alone. */
#include <stdarg.h>
#include <stdio.h>

#include "../../ranks/property/random.h"
#include "../job/referee.h"
#include "exercise.h"

enum {
    MOST_IN_A_GROUP = 3
};

typedef struct program {
    player *me;
    rank whole; /* each without a communicator until there is one */
    rank part;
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

static void set_seconds(rdl_config *config, const char *key, int64_t duration)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%jds", (intmax_t)(duration / SECOND));
    CHECK_OK(rdl_config_set(config, key, text));
}

static rdl_config *make_config(void)
{
    rdl_config *config = NULL;
    CHECK_OK(rdl_config_create(&config));
    CHECK_OK(rdl_config_set(config, "transport", job.plan.transport));
    CHECK_OK(rdl_config_set(config, "algorithm", job.plan.algorithm));
    CHECK_OK(rdl_config_set(config, "slot", job.plan.slot));
    CHECK_OK(rdl_config_set(config, "sockets", job.plan.sockets));
    set_seconds(config, "heartbeat", HEARTBEAT);
    set_seconds(config, "timeout", TIMEOUT);
    set_seconds(config, "shrink_timeout", SHRINK_TIMEOUT);
    return config;
}

/* Ranks are in the order of their players, or the reverse. */
static rank take_seat(const player *me, rdl_comm *comm, unsigned members, bool reversed)
{
    rank seat = on_comm(&(rank){.place = HOST}, comm);
    int size = __builtin_popcount(members);
    int before = __builtin_popcount(members & (BIT(me->number) - 1));
    if (!(members & BIT(me->number)) || seat.size != size ||
        seat.index != (reversed ? size - 1 - before : before))
        kernel_fail("wrong success: player %d is rank %d of %d among the players 0x%x", me->number,
                    seat.index, seat.size, members);
    return seat;
}

static void enter(program *self, rdl_comm *comm, generation *g)
{
    self->whole = take_seat(self->me, comm, g->members, false);
    self->me->comm = comm;
    self->me->generation = g;
}

static generation *grown_from(const generation *g)
{
    return generation_after(g, g->members | BIT(job.plan.founders));
}

static rdl_status join(program *self)
{
    player *me = self->me;
    rdl_comm *comm = NULL;
    rdl_config *config = make_config();
    bool founds = me->number < job.plan.founders;
    rdl_status status =
        founds ? rdl_comm_create(&job.id, job.plan.founders, me->number, NULL, config, &comm)
               : rdl_comm_join(&job.id, 0, NULL, config, &comm);
    rdl_config_destroy(config);
    if (status == RDL_OK)
        enter(self, comm, founds ? me->generation : grown_from(referee_growing()));
    return status;
}

/* Only the first generation can be sure that the newcomer is waiting. */
static rdl_status grow(program *self)
{
    const generation *g = self->me->generation;
    rdl_comm *comm = NULL;
    rdl_status status = RDL_OK;
    int least = g->parent ? 0 : job.plan.least_newcomers;
    for (int polls = 0; polls < 4 && status == RDL_OK && !comm; polls++) {
        kernel_sleep(polls * 10 * MILLISECOND);
        status = rdl_comm_grow(self->whole.comm, NULL, least, 1, NULL, &comm);
    }
    if (comm)
        enter(self, comm, grown_from(g));
    return status;
}

static unsigned members_left(const program *self)
{
    int failed[MOST_PLAYERS];
    int count = 0;
    int seat = 0;
    unsigned members = self->me->generation->members;
    unsigned left = members;
    CHECK_OK(rdl_comm_excluded_ranks(self->whole.comm, failed, MOST_PLAYERS, &count));
    for (int number = 0, next = 0; number < MOST_PLAYERS && next < count; number++) {
        if (members & BIT(number) && seat++ == failed[next]) {
            left &= ~BIT(number);
            next++;
        }
    }
    return left;
}

/* If a growth has failed here but not everywhere, the shrink gives the grown communicator. */
static rdl_status shrink(program *self)
{
    const generation *g = self->me->generation;
    rdl_comm *comm = NULL;
    int size = 0;
    rdl_status status = rdl_comm_shrink(self->whole.comm, NULL, &comm);
    if (status != RDL_OK)
        return status;
    CHECK_OK(rdl_comm_size(comm, &size));
    enter(self, comm,
          size > self->whole.size ? grown_from(g) : generation_after(g, members_left(self)));
    return RDL_OK;
}

static int color_of(uint64_t seed, int number)
{
    int drawn = (int)(random_derive(seed, (uint64_t)number) % 7);
    return drawn == 0 ? RDL_NO_COLOR : drawn % 2;
}

static rdl_status split(program *self, uint64_t seed)
{
    const player *me = self->me;
    int color = color_of(seed, me->number);
    unsigned members = 0;
    rdl_comm *comm = NULL;
    rdl_status status = rdl_comm_split(self->whole.comm, color, -me->number, NULL, &comm);
    if (status != RDL_OK || color == RDL_NO_COLOR)
        return status;
    for (int number = 0; number < MOST_PLAYERS; number++)
        members |= color_of(seed, number) == color ? BIT(number) : 0;
    self->part = take_seat(me, comm, members & me->generation->members, true);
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
        bool polls = kernel_random(2);
        bool done = false;
        do
            kernel_sleep(kernel_random_span(20 * MILLISECOND));
        while (polls && rdl_request_test(request, &done) == RDL_OK && !done);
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
    if (kind == STAGE_MISMATCH && self->me->number == job.plan.deviant &&
        !self->me->generation->parent)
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

static rdl_status perform(program *self, stage_kind kind, const rank *on, uint64_t seed)
{
    switch (kind) {
    case STAGE_JOIN:
        return join(self);
    case STAGE_SPLIT:
        return split(self, seed);
    case STAGE_GROW:
        return grow(self);
    case STAGE_SHRINK:
        return shrink(self);
    default:
        return make_calls(self, on, kind, seed);
    }
}

static rdl_status run_stage(program *self, int stage)
{
    const generation *g = self->me->generation;
    uint64_t seed = random_derive(g->seed, 100 + (uint64_t)stage);
    stage_kind kind = job.plan.stages[stage];
    const rank *on = uses_part(stage, seed) ? &self->part : &self->whole;
    work();
    job_begin_stage(self->me, stage);
    if ((kind != STAGE_JOIN && !on->comm) ||
        (kind == STAGE_GROW && g->members & BIT(job.plan.founders)))
        return RDL_OK;
    referee_begin(self->me, stage, on == &self->part);
    rdl_status status = perform(self, kind, on, seed);
    referee_end(self->me, status, rdl_last_error());
    return kind == STAGE_GROW && status == RDL_TIMEOUT ? RDL_OK : status;
}

/* Its last calls may have succeeded here and failed elsewhere, so it may report anything. */
static void discard(rank *old)
{
    if (old->comm)
        (void)rdl_comm_destroy(old->comm);
    old->comm = NULL;
}

/* Goes on until the last stage, an error or a growth. */
static rdl_status run_stages(program *self)
{
    const generation *own = self->me->generation;
    for (int stage = 1; stage < job.plan.leave_stage; stage++) {
        rdl_status status = run_stage(self, stage);
        if (status != RDL_OK || self->me->generation != own)
            return status;
    }
    /* If the other side of a cut goes on too, it must find this one still at work. */
    if (own->parent && job.struck & BIT(FAULT_CUT))
        kernel_sleep((int64_t)kernel_random(2) * TIMEOUT);
    return RDL_OK;
}

/* Returns whether the player has a new generation to go on with. */
static bool play_generation(program *self)
{
    const generation *own = self->me->generation;
    rank old = self->whole;
    if (run_stages(self) != RDL_OK && job.plan.recovers) {
        if (kernel_random(2))
            CHECK_OK(rdl_comm_revoke(old.comm));
        discard(&self->part);
        (void)run_stage(self, job.plan.leave_stage + 1);
    }
    if (self->me->generation == own)
        return false;
    discard(&self->part);
    discard(&old);
    return true;
}

static void destroy(const program *self, rank *own)
{
    if (!own->comm)
        return;
    referee_begin(self->me, job.plan.leave_stage, own == &self->part);
    rdl_status status = rdl_comm_destroy(own->comm);
    referee_end(self->me, status, rdl_last_error());
}

/* Some processes exit without destroying their communicators. Not those with several ranks: one
 * that is done early would keep the others waiting. */
static void leave(program *self)
{
    player *me = self->me;
    uint64_t habit = random_derive(job.plan.seed, (uint64_t)process_id(me->process));
    bool tidy = habit % 4 > 0 || job_shares_process(me);
    work();
    job_begin_stage(me, job.plan.leave_stage);
    referee_begin(me, job.plan.leave_stage, false);
    if (self->whole.comm && kernel_random(2)) {
        rdl_status status = rdl_comm_error(self->whole.comm);
        referee_end(me, status, rdl_last_error());
    }
    if (tidy) {
        destroy(self, &self->part);
        destroy(self, &self->whole);
    }
    if (!job_finish(me))
        return;
    if (tidy && !(job.struck & BIT(FAULT_ABORT)) && process_leak(me->process))
        kernel_fail("leak: process %d still has %s", process_id(me->process),
                    process_leak(me->process));
    for (void (*const *destructor)(void) = destructors; destructor < destructors_end; destructor++)
        (*destructor)();
    process_exit();
}

static void play(void *argument)
{
    program self = {.me = argument};
    if (self.me->number == 0) {
        rdl_config *config = make_config();
        CHECK_OK(rdl_unique_id_create(config, &job.id));
        rdl_config_destroy(config);
        job.has_id = true;
    }
    while (!job.has_id)
        kernel_sleep(100 * MICROSECOND);
    if (run_stage(&self, 0) == RDL_OK)
        while (play_generation(&self))
            continue;
    leave(&self);
}

/* The communicator may be gone by now, which the library has to notice. */
static void abort_from_aside(void *argument)
{
    (void)rdl_comm_abort(((const player *)argument)->comm);
}

RDL_API image_entry_points image_entry = {play, abort_from_aside, locals, locals_end};
