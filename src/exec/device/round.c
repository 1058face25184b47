/* One round of a collective on a site's stream:
 *
 *   a follower   writes its operands, sets ARRIVED, and waits for RELEASED
 *   the leader   waits for every ARRIVED, and launches the kernel, which sets RELEASED
 *
 * A rank that is not staged arrives once, and is released by the last round. */
#include "exec/device/signals.h"
#include "exec/device/state.h"

void round_expect(device_executor *x, const task *t)
{
    if (has_other_sites(x) && !x->order.state.capture)
        atomic_store_explicit(&x->team_call, t->mark.number, memory_order_relaxed);
}

void round_describe(device_executor *x, const task *t)
{
    team_args *args = &x->team.args;
    args->table = control_address(x, x->table);
    args->counter = x->neighbours[first_rank(x->in_site)].executor->workspace;
    args->seated = x->followers;
    args->staged = x->team.staged;
    args->call = x->order.state.capture ? 0 : t->mark.number;
    args->first = 0;
    args->tag = (uint32_t)(t->mark.signature >> (32 + SEAT_TAG_SHIFT));
    args->ranks = (uint8_t)x->size;
    args->max_blocks = x->max_blocks;
}

static rdl_status write_operands(signal_list *list, device_executor *mate)
{
    const device_executor *x = list->x;
    const part *p = &mate->team.part;
    const call *c = &p->task->call;
    const team_operands *seat = &x->table->seats[mate->rank].operands;
    team_operands *held = &mate->team.in_seat;
    TRY(signals_update(list, mate, control_address(x, &seat->input), &held->input,
                       p->operands.input));
    TRY(signals_update(list, mate, control_address(x, &seat->output), &held->output,
                       p->operands.output));
    if (p->scalar_indirect)
        return DEVICE(mate, copy, control_address(mate, &seat->scalar), p->operands.scalar,
                      reduce_types[c->type].size, list->stream);
    if (c->op != REDUCE_PREMUL_SUM)
        return RDL_OK;
    return signals_add(list, DEVICE_WRITE_64, control_address(x, &seat->scalar),
                       p->operands.scalar);
}

static rdl_status follow(signal_list *list)
{
    device_executor *x = list->x;
    const team_args *args = &x->team.args;
    FOR_EACH_RANK (rank, args->first == 0 ? x->in_site : x->team.staged) {
        if (args->first == 0 && args->length > 0)
            TRY(write_operands(list, x->neighbours[rank].executor));
        TRY(signals_add(list, DEVICE_WRITE_32,
                        control_address(x, &x->table->seats[rank].flag.value),
                        team_arrival(args, x->team.staged >> rank & 1)));
    }
    return signals_await_seats(list, args->last_round ? x->in_site : x->team.staged, SEAT_RELEASED);
}

rdl_status round_enqueue(device_executor *x, signal_list *list)
{
    team_args *args = &x->team.args;
    if (!is_in_leader_site(x))
        return follow(list);
    TRY(signals_await_seats(list, args->seated, SEAT_ARRIVED));
    if (x->peers.active) {
        peers_begin_round(x, args, !x->team.part.placed);
        return RDL_OK;
    }
    if (args->length == 0 && args->seated == 0)
        return RDL_OK;
    return DEVICE(x, launch_team, args, list->stream);
}
