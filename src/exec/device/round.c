/* One round of a collective on a site's stream:
 *
 *   a follower   writes its operands, sets ARRIVED, and waits for RELEASED
 *   the leader   waits for every ARRIVED, and launches the kernel, which sets RELEASED
 *
 * A rank that is not staged arrives once, and is released by the last round. */
#include "exec/device/state.h"

typedef struct signal_list {
    device_executor *x;
    int count;
    device_signal signals[DEVICE_MAX_SIGNALS];
} signal_list;

static rdl_status flush(signal_list *list)
{
    int count = list->count;
    list->count = 0;
    return count ? DEVICE(list->x, signal, list->signals, count, list->x->team.stream) : RDL_OK;
}

static rdl_status add(signal_list *list, device_signal_kind kind, const void *word, uint64_t value)
{
    list->signals[list->count++] = (device_signal){kind, control_address(list->x, word), value};
    return list->count == DEVICE_MAX_SIGNALS ? flush(list) : RDL_OK;
}

static rdl_status wait_for_seats(signal_list *list, uint64_t ranks, uint64_t bit)
{
    FOR_EACH_RANK (rank, ranks)
        TRY(add(list, DEVICE_WAIT_ANY_BIT, &list->x->table->seats[rank].flag,
                bit | KERNEL_FLAG_ABORTED));
    return flush(list);
}

/* Each write costs the stream half a microsecond, and most calls repeat their buffers. */
static rdl_status update(signal_list *list, const uint64_t *word, uint64_t *held, uint64_t value,
                         bool forced)
{
    if (*held == value && !forced)
        return RDL_OK;
    *held = value;
    return add(list, DEVICE_WRITE_64, word, value);
}

static rdl_status write_operands(signal_list *list, device_executor *mate)
{
    const part *p = &mate->team.part;
    const call *c = &p->task->call;
    const team_operands *seat = &list->x->table->seats[mate->rank].operands;
    team_operands *held = &mate->team.in_seat;
    bool forced = mate->order.ever_captured; /* a replay may have written the seat since */
    TRY(update(list, &seat->input, &held->input, p->operands.input, forced));
    TRY(update(list, &seat->output, &held->output, p->operands.output, forced));
    if (p->scalar_indirect)
        return DEVICE(mate, copy, control_address(mate, &seat->scalar), p->operands.scalar,
                      reduce_types[c->type].size, list->x->team.stream);
    return c->op == REDUCE_PREMUL_SUM
               ? add(list, DEVICE_WRITE_64, &seat->scalar, p->operands.scalar)
               : RDL_OK;
}

static rdl_status follow(signal_list *list)
{
    device_executor *x = list->x;
    const team_args *args = &x->team.args;
    FOR_EACH_RANK (rank, args->first == 0 ? x->in_site : x->team.staged) {
        if (args->first == 0 && args->length > 0)
            TRY(write_operands(list, x->neighbours[rank].executor));
        TRY(add(list, DEVICE_WRITE_32, &x->table->seats[rank].flag.value,
                team_arrival(args, x->team.staged >> rank & 1)));
    }
    return wait_for_seats(list, args->last_round ? x->in_site : x->team.staged, SEAT_RELEASED);
}

rdl_status round_enqueue(device_executor *x)
{
    team_args *args = &x->team.args;
    signal_list list; /* too long to clear at every call */
    list.x = x;
    list.count = 0;
    if (!is_in_leader_site(x))
        return follow(&list);
    TRY(wait_for_seats(&list, args->seated, SEAT_ARRIVED));
    if (x->peers.active) {
        peers_begin_round(x, args, !x->team.part.placed);
        return RDL_OK;
    }
    if (args->length == 0 && args->seated == 0)
        return RDL_OK;
    return DEVICE(x, launch_team, args, x->team.stream);
}
