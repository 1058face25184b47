#include "exec/device/signals.h"
#include "exec/device/state.h"

enum {
    THE_GPU = 0
};

static bool every_rank_is_a_process(const device_executor *x)
{
    const roster *r = x->base.roster;
    for (int rank = 1; rank < x->size; rank++)
        for (int other = 0; other < rank; other++)
            if (r->page->members[rank].identity.process == r->page->members[other].identity.process)
                return false;
    return true;
}

void routes_survey(device_executor *x)
{
    x->routes.possible = x->gpus.count == 1 && !x->relayed && !has_other_hosts(x) &&
                         x->pages[x->leader].has_workspace && every_rank_is_a_process(x);
}

void routes_find(device_executor *x, message *m)
{
    if (m->bytes > 0)
        m->export = exports_share(x, &m->where, m->bytes, 1U << THE_GPU);
    m->routable = m->bytes == 0 || m->export >= 0;
}

void routes_add(device_executor *x, const message *m)
{
    route_end *end = &x->routes.ends[m->peer][m->sending];
    end->bytes = m->bytes;
    if (m->bytes > 0)
        end->address = atomic_load(view_of(x, THE_GPU, x->rank, m->export)) +
                       (m->where.address - m->where.base);
}

/* The rank's block for itself has no other end to agree with. */
static void route_own_block(device_executor *x)
{
    message **own = x->messages.queues[x->rank];
    if (!own[true]->routable || !own[false]->routable || own[true]->buffer == own[false]->buffer)
        return;
    routes_add(x, own[true]);
    routes_add(x, own[false]);
    own[true] = own[false] = NULL;
}

void routes_begin(device_executor *x)
{
    route_state *s = &x->routes;
    s->takes_from = 0;
    for (int peer = 0; peer < x->size; peer++)
        s->ends[peer][true].bytes = s->ends[peer][false].bytes = 0;
    route_own_block(x);
}

static rdl_status offer(signal_list *list)
{
    device_executor *x = list->x;
    return signals_add(list, DEVICE_WRITE_32,
                       control_address(x, &x->table->seats[x->rank].flag.value), SEAT_OFFERING);
}

rdl_status routes_open(device_executor *x)
{
    signal_list list;
    signals_start(&list, x, x->order.stream);
    TRY(offer(&list));
    return signals_await_seats(&list, x->routes.takes_from, SEAT_OFFERING);
}

static rdl_status write_end(signal_list *list, uint64_t routes, int peer, bool sending)
{
    device_executor *x = list->x;
    int index = sending ? x->rank * x->size + peer : peer * x->size + x->rank;
    uint64_t place = routes + (uint64_t)index * sizeof(team_route) +
                     (sending ? offsetof(team_route, from) : offsetof(team_route, to));
    const route_end *end = &x->routes.ends[peer][sending];
    route_end *written = &x->routes.written[peer][sending];
    uint64_t bytes = place + offsetof(route_end, bytes);
    /* Few enough for the old address and the new, whatever a replay has left. */
    uint64_t meanwhile = end->bytes < written->bytes ? end->bytes : written->bytes;
    TRY(signals_update(list, x, bytes, &written->bytes, x->order.ever_captured ? 0 : meanwhile));
    TRY(signals_update(list, x, place + offsetof(route_end, address), &written->address,
                       end->address));
    return signals_update(list, x, bytes, &written->bytes, end->bytes);
}

rdl_status routes_close(device_executor *x, const task *all_to_all)
{
    uint64_t routes = x->workspace;
    if (x->rank != x->leader)
        TRY(imports_open_workspace(x, x->leader, &routes));
    routes += offsetof(workspace_head, routes);
    signal_list list;
    signals_start(&list, x, x->order.stream);
    for (int peer = 0; peer < x->size; peer++) {
        TRY(write_end(&list, routes, peer, true));
        TRY(write_end(&list, routes, peer, false));
    }
    if (x->rank == x->leader) /* the others do as they arrive */
        TRY(offer(&list));
    x->team.staged = 0;
    x->team.args = (team_args){.work = TEAM_ROUTE, .routes = routes, .last_round = true};
    round_describe(x, all_to_all);
    round_expect(x, all_to_all);
    return round_enqueue(x, &list);
}
