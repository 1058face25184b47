/* The launches of kernels/peers.h that wait for other devices, in C. */
#include "device/kernels/peers.h"

#include <string.h>

#include "base/wait.h"
#include "device/cpu/cpu.h"
#include "device/cpu/team.h"

typedef struct visit {
    const team_args *args;
    team_table *table; /* the host's */
    peer_hub *hub;
    const peer_directory *directory;
    uint32_t meeting;
    team_seat seats[KERNEL_MAX_RANKS]; /* of this device's ranks */
} visit;

static bool has_failed(const visit *v)
{
    return __atomic_load_n(&v->table->failed, __ATOMIC_SEQ_CST);
}

static void behave(const visit *v, team_conduct conduct)
{
    __atomic_store_n(&v->table->conduct, conduct, __ATOMIC_SEQ_CST);
}

static peer_inbox *inbox_of(const visit *v, uint32_t gpu)
{
    return peer_inbox_of(v->directory, gpu, v->meeting);
}

static bool await_peer(const visit *v, uint32_t peer)
{
    const uint64_t *flag = &inbox_of(v, v->directory->gpu)->flags[peer];
    uint64_t seen = 0;
    for (waiter w = waiter_start(NULL, true);
         (uint32_t)(seen = __atomic_load_n(flag, __ATOMIC_ACQUIRE)) != v->meeting; waiter_pause(&w))
        if (has_failed(v))
            return false;
    if (seen != peer_flag(v->args, v->meeting))
        __atomic_store_n(&v->table->stray, v->directory->leaders[peer] + 1U, __ATOMIC_RELEASE);
    return seen == peer_flag(v->args, v->meeting);
}

/* Each flag releases all that the stream has done so far to one peer. */
static bool meet_peers(const visit *v)
{
    uint32_t own = v->directory->gpu;
    for (uint32_t peer = 0; peer < v->directory->gpus; peer++)
        if (peer != own)
            __atomic_store_n(&inbox_of(v, peer)->flags[own], peer_flag(v->args, v->meeting),
                             __ATOMIC_RELEASE);
    for (uint32_t peer = 0; peer < v->directory->gpus; peer++)
        if (peer != own && !await_peer(v, peer))
            return false;
    return true;
}

/* `conduct` is written before `failed` is read, and the host does the reverse. So either the work
 * does not start, or the host waits for it. */
static bool start_work(const visit *v)
{
    behave(v, TEAM_WORKING);
    return !has_failed(v);
}

static uint64_t translate(const visit *v, uint32_t rank, uint64_t place)
{
    const uint64_t *view = peer_view_of(v->directory, rank, place);
    return peer_address_of(__atomic_load_n(view, __ATOMIC_ACQUIRE), place);
}

static bool open_round(visit *v)
{
    const team_args *args = v->args;
    if (!cpu_team_read_seats(args, args->own, v->seats))
        return false;
    for (uint32_t r = 0; r < args->ranks; r++)
        for (uint32_t gpu = 0; team_has_rank(args->own, r) && gpu < v->directory->gpus; gpu++)
            inbox_of(v, gpu)->seats[r] = v->seats[r];
    if (!meet_peers(v) || !start_work(v))
        return false;
    cpu_order_take(CPU_ORDER_INPUTS);
    for (uint32_t r = 0; r < args->ranks; r++) {
        team_seat *seat = &v->hub->table.seats[r];
        *seat = inbox_of(v, v->directory->gpu)->seats[r];
        seat->operands.input = translate(v, r, seat->operands.input);
        seat->operands.output = translate(v, r, seat->operands.output);
    }
    return true;
}

/* A share stops half-way once it sees `failed`, and then no peer may take it for done. */
static bool close_round(const visit *v)
{
    cpu_order_give(CPU_ORDER_OUTPUTS);
    behave(v, TEAM_UNTOLD);
    if (has_failed(v) || !meet_peers(v))
        return false;
    cpu_team_release_seats(v->args, v->hub->table.seats);
    return true;
}

static void push_input(const visit *v, uint32_t rank, const team_view *view)
{
    team_segment gift = one_shot_gift(v->args, rank);
    for (uint32_t gpu = 0; gpu < v->directory->gpus; gpu++) {
        peer_inbox *inbox = inbox_of(v, gpu);
        if (gpu == v->directory->gpu || gift.length == 0)
            continue;
        inbox->seats[rank].operands.scalar = view->scalar;
        for (uint32_t block = 0; block < one_shot_blocks(v->args); block++)
            memcpy(&inbox->cells[rank][block * v->args->length + gift.first],
                   (const void *)(view->input + block * view->stride + gift.first), gift.length);
    }
}

static bool shoot(visit *v)
{
    const team_args *args = v->args;
    team_view views[KERNEL_MAX_RANKS];
    /* Without seats a GPU pushes before it looks at `failed`, and the host must be ready for it. */
    if ((args->seated && !start_work(v)) || !cpu_team_read_seats(args, args->own, v->seats))
        return false;
    for (uint32_t r = 0; r < args->ranks; r++) {
        if (!team_has_rank(args->own, r))
            continue;
        views[r] = team_view_of_seat(args, v->seats[r]);
        push_input(v, r, &views[r]);
    }
    behave(v, TEAM_UNTOLD);
    if (!meet_peers(v) || !start_work(v))
        return false;
    peer_inbox *inbox = inbox_of(v, v->directory->gpu);
    for (uint32_t r = 0; r < args->ranks; r++)
        if (!team_has_rank(args->own, r))
            views[r] = one_shot_view(args, inbox, r, inbox->seats[r].operands.scalar);
    if (!cpu_team_work(args, views, v->table))
        return false;
    behave(v, TEAM_UNTOLD);
    cpu_team_release_seats(args, v->seats);
    return true;
}

static void halt(const visit *v)
{
    v->hub->table.failed = 1;
    cpu_order_give(CPU_ORDER_OUTPUTS);
    behave(v, TEAM_HALTED);
    for (waiter w = waiter_start(NULL, true);
         !__atomic_load_n(&v->table->seats[0].flag.aborted, __ATOMIC_ACQUIRE);)
        waiter_pause(&w);
}

void cpu_peer_kernel(const void *arguments)
{
    const team_args *args = arguments;
    peer_hub *hub = (peer_hub *)args->hub;
    visit v = {args, (team_table *)args->table, hub, &hub->directory, .meeting = ++hub->meetings};
    if (hub->table.failed)
        return;
    bool done = args->role == TEAM_OPEN    ? open_round(&v)
                : args->role == TEAM_CLOSE ? close_round(&v)
                                           : shoot(&v);
    if (!done)
        halt(&v);
}
