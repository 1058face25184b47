#include "job.h"

#include "referee.h"

struct job_state job;

static bool is_cut;

static void kill_process(process *p)
{
    if (process_has_ended(p))
        return;
    for (player *each = job.players; each < job.players + MOST_PLAYERS; each++)
        each->killed |= each->process == p;
    process_kill(p);
}

static void heal(void *unused)
{
    (void)unused;
    kernel_note("the network heals");
    network_heal();
}

/* A run has one cut at most, so that two short ones never make a long one. */
static bool cut(unsigned hosts, int64_t duration)
{
    if (is_cut)
        return false;
    is_cut = true;
    kernel_note("the hosts in the mask 0x%x are cut off", hosts);
    network_cut(hosts);
    if (duration != FOREVER)
        kernel_after(duration, heal, NULL);
    else
        job.lasting_cut = hosts;
    return true;
}

static bool crash(int host)
{
    if (!cut(BIT(host), FOREVER))
        return false;
    for (int i = 0; i < MOST_PLAYERS; i++)
        if (job.players[i].process && job.plan.host_of[i] == host)
            kill_process(job.players[i].process);
    return true;
}

static bool inflict(const fault *f, player *victim)
{
    switch (f->kind) {
    case FAULT_KILL:
        kill_process(victim->process);
        return true;
    case FAULT_ABORT:
        if (!victim->comm || victim->done)
            return false;
        process_run(victim->process, process_entry(victim->process)->abort, victim);
        return true;
    case FAULT_CUT:
    case FAULT_HICCUP:
        return cut(f->hosts, f->duration);
    case FAULT_CRASH:
        return crash(job.plan.host_of[victim->number]);
    case FAULT_RESET:
        return network_reset_one();
    case FAULT_STOP:
        if (job.struck & BIT(FAULT_STOP))
            return false;
        process_stop(victim->process, f->duration);
        return true;
    default:
        return false;
    }
}

static void strike(void *argument)
{
    const fault *f = argument;
    player *victim = &job.players[f->player];
    if (process_has_ended(victim->process) || !inflict(f, victim))
        return;
    kernel_note("FAULT: %s, by player %d", fault_names[f->kind], f->player);
    referee_note_fault(f);
}

static void set_off(void *argument)
{
    const fault *f = argument;
    if (f->delay > 0)
        kernel_after(f->delay, strike, argument);
    else
        strike(argument);
}

void job_begin_stage(const player *me, int stage)
{
    if (!me->generation->arrived[stage])
        kernel_renew_stalls();
    for (int i = 0; i < job.plan.fault_count; i++) {
        fault *f = &job.plan.faults[i];
        if (f->player != me->number || f->stage != stage || job.armed & BIT(i))
            continue;
        job.armed |= BIT(i);
        kernel_after_steps(me->process, f->steps, f->new_sites, set_off, f);
    }
}

bool job_shares_process(const player *me)
{
    int players = 0;
    for (int i = 0; i < job.plan.players; i++)
        players += job.players[i].process == me->process;
    return players > 1;
}

bool job_finish(player *me)
{
    me->done = true;
    for (const player *other = job.players; other < job.players + MOST_PLAYERS; other++)
        if (other->process == me->process && !other->done)
            return false;
    return true;
}

static void launch(void *unused)
{
    (void)unused;
    const plan *p = &job.plan;
    for (int i = 0; i < p->players; i++) {
        process *own = p->process_of[i] == i ? process_create(p->host_of[i])
                                             : job.players[p->process_of[i]].process;
        job.players[i] = (player){.number = i, .process = own, .generation = generation_first()};
        process_run(own, process_entry(own)->play, &job.players[i]);
    }
}

run_report job_run(uint64_t seed, bool tracing)
{
    job = (struct job_state){.plan = plan_draw(seed)};
    is_cut = false;
    generations_reset(&job.plan);
    referee_reset();
    return kernel_run(seed, &job.plan.weather, tracing, launch, referee_sum_up);
}
