/* Lays out a host executor's memory, and makes and frees it.
 *
 * Shared: each rank's board, and then three links and the trays for each pair of ranks. It is
 * sparse, so a link costs memory only as far as messages have filled it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exec/host/far.h"
#include "exec/host/parcel.h"

#define DISTANT (20 * MICROSECOND)

enum {
    SLOTS_A_PEER = LINK_DEPTH + TRAYS_A_SIDE,
    LARGEST_SLOT = 64 * 1024,  /* a link's four mailboxes then stay in a core's own cache */
    CROWDED_SLICE = 16 * 1024, /* when ranks share a core, so do their mailboxes */
    SLOT_FOR_HOSTS = 512 * 1024,
    SLOT_FOR_DISTANT_HOSTS = 1024 * 1024,
    SMALLEST_SLOT = 1024,
    LINK_BYTES_A_RANK = 16 * 1024 * 1024,
    MOST_CACHE_A_RANK = 8 * 1024 * 1024
};

/* The same on every host. Slices do not overlap, so across hosts one must be worth a round trip. */
static size_t preferred_slot(const settings *resolved, const placement *where)
{
    if (resolved->slot)
        return (size_t)resolved->slot / LINK_LINE_PAIR * LINK_LINE_PAIR;
    size_t slots = (size_t)(where->most_on_a_host - 1) * SLOTS_A_PEER;
    size_t slot = LARGEST_SLOT;
    if (where->hosts > 1)
        slot = where->latency > DISTANT ? SLOT_FOR_DISTANT_HOSTS : SLOT_FOR_HOSTS;
    while (slot > SMALLEST_SLOT && slot * slots > LINK_BYTES_A_RANK)
        slot /= 2;
    return slot;
}

static size_t slot_bytes(const settings *resolved, const placement *where)
{
    size_t slot = preferred_slot(resolved, where);
    while (where->hosts > 1 && slot < algorithm_least_slot(where->ranks))
        slot *= 2;
    return slot;
}

static size_t board_offset(size_t slot, int rank)
{
    return (size_t)rank * BOARD_BUFFERS * link_room_bytes(slot);
}

/* Pairs are numbered (0,1), (0,2), (1,2), (0,3) and so on. */
static size_t pair_offset(size_t slot, int size, int low, int high)
{
    size_t pair = (size_t)high * (size_t)(high - 1) / 2 + (size_t)low;
    size_t each = link_bytes(slot) + 2 * link_bytes(MESSAGE_MAILBOX_BYTES) +
                  TRAYS_A_PAIR * link_room_bytes(slot);
    return board_offset(slot, size) + pair * each;
}

executor_space host_executor_space(const settings *resolved, const placement *where, int seats)
{
    size_t slot = slot_bytes(resolved, where);
    return (executor_space){roster_whole_pages(pair_offset(slot, seats, 0, seats)),
                            (size_t)seats * sizeof(reader)};
}

rdl_status host_vector_unit(const settings *resolved, const reduce_unit **unit)
{
    const char *wanted = settings_vector_names[resolved->vector];
    for (size_t i = 0; (*unit = reduce_unit_at(i)); i++)
        if (resolved->vector == 0 || strcmp((*unit)->name, wanted) == 0)
            return RDL_OK;
    return error_set(RDL_UNSUPPORTED, "the setting vector is %s, which this processor lacks",
                     wanted);
}

/* Half of the shared cache is left to the links, and to whatever else runs. */
static size_t cache_of_a_rank(int size)
{
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t share = cache > 0 ? (size_t)cache / 2 / (size_t)size : MOST_CACHE_A_RANK;
    return share < MOST_CACHE_A_RANK ? share : MOST_CACHE_A_RANK;
}

static void open_links(host *h, int rank)
{
    const roster *r = h->base.roster;
    peer *p = &h->peers[rank];
    p->local = roster_is_local(r, rank);
    h->all_local &= p->local;
    p->is_far = !roster_is_near(r, rank);
    if (p->is_far)
        return;
    int seat = roster_seat(r, rank);
    int side = h->seat > seat;
    char *links =
        h->shared + pair_offset(h->slot, h->seats, side ? seat : h->seat, side ? h->seat : seat);
    char *messages = links + link_bytes(h->slot);
    size_t each = link_bytes(MESSAGE_MAILBOX_BYTES);
    bell *peer_bell = &r->members[rank]->bell;
    link_open(&p->collective, links, h->slot, side, peer_bell);
    link_open(&p->out, messages + (size_t)side * each, MESSAGE_MAILBOX_BYTES, side, peer_bell);
    link_open(&p->in, messages + (size_t)!side * each, MESSAGE_MAILBOX_BYTES, side, peer_bell);
    size_t trays = (size_t)(messages + 2 * each - h->shared);
    for (size_t tray = (size_t)side; tray < TRAYS_A_PAIR; tray += 2)
        trays_push(&p->trays, place_of(PLACE_SHARED, trays + tray * link_room_bytes(h->slot)));
}

static const char *algorithm_name(const executor *x, const call *c)
{
    if (call_is_message(c))
        return settings_algorithm_names[ALGORITHM_DIRECT];
    return settings_algorithm_names[algorithm_choose(&((const host *)x)->choice, c)->choice];
}

static executor_view observe(executor *x)
{
    host *h = (host *)x;
    int blocker = atomic_load_explicit(&h->blocked_peer, memory_order_relaxed);
    return (executor_view){
        .outstanding = blocker >= 0 || atomic_load_explicit(&h->queued, memory_order_relaxed) > 0,
        .progress = atomic_load_explicit(&h->moves, memory_order_relaxed),
        .call = blocker >= 0 ? atomic_load_explicit(&h->blocked_call, memory_order_relaxed) : 0,
        .blocker = blocker,
    };
}

static void destroy(executor *x)
{
    host *h = (host *)x;
    queue_stop_worker(h);
    (void)pthread_mutex_destroy(&h->lock);
    far_free(h);
    free(h->peers);
    free(h->partial);
    free(h->operands);
    free(h->cursor.step.sources);
    free(h->lanes);
    free(h->busy_lanes);
    free(h);
}

static const executor_ops ops = {
    .run = queue_run,
    .run_few = queue_run_few,
    .submit = queue_submit,
    .poll = queue_poll,
    .hand_off = queue_hand_off,
    .synchronize = queue_synchronize,
    .algorithm = algorithm_name,
    .observe = observe,
    .destroy = destroy,
};

static bool allocate_tables(host *h, size_t size)
{
    h->peers = calloc(size, sizeof *h->peers);
    h->partial = aligned_alloc(LINK_LINE_PAIR, (PARTIAL_SLOTS + WIRE_SLOTS) * h->slot);
    h->operands = calloc(size, sizeof *h->operands);
    h->cursor.step.sources = calloc(2 * size, sizeof(transfer));
    h->lanes = calloc(1 + 2 * size, sizeof *h->lanes);
    h->busy_lanes = calloc(1 + 2 * size, sizeof *h->busy_lanes);
    if (!h->peers || !h->partial || !h->operands || !h->cursor.step.sources || !h->lanes ||
        !h->busy_lanes)
        return false;
    h->wire = h->partial + PARTIAL_SLOTS * h->slot;
    h->cursor.step.sends = h->cursor.step.sources + size;
    return true;
}

rdl_status host_executor_create(roster *r, const settings *resolved, network_lane lane,
                                char *shared, void *local, executor **created)
{
    const reduce_unit *unit = NULL;
    TRY(host_vector_unit(resolved, &unit));
    host *h = aligned_alloc(alignof(host), sizeof *h);
    if (!h)
        return error_no_memory("a communicator");
    size_t slot = slot_bytes(resolved, &r->placement);
    bool crowds_cache = r->crowded && r->placement.hosts == 1 && !resolved->slot;
    int seats = 1;
    for (int rank = 0; rank < r->size; rank++)
        seats += rank != r->rank && roster_is_near(r, rank);
    *h = (host){
        .base = {.ops = &ops, .roster = r, .bell = r->network ? NULL : &r->self->bell},
        .unit = unit,
        .choice = {.forced = (algorithm_choice)resolved->algorithm,
                   .size = r->size,
                   .crowded = r->crowded,
                   .hosts = r->placement.hosts,
                   .host_of = r->placement.host_of,
                   .slot = crowds_cache && slot > CROWDED_SLICE ? CROWDED_SLICE : slot,
                   .latency = r->placement.latency},
        .slot = slot,
        .streaming_bytes = cache_of_a_rank(seats),
        .shared = shared,
        .readers = local,
        .all_local = true,
        .board = shared + board_offset(slot, roster_seat(r, r->rank)),
        .seat = roster_seat(r, r->rank),
        .seats = seats,
        .lane = lane,
        .awaited_socket = -1,
        .rank = r->rank,
        .blocked_peer = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!allocate_tables(h, (size_t)r->size)) {
        destroy(&h->base);
        return error_no_memory("a communicator");
    }
    h->rail_choice = h->choice;
    h->rail_choice.size = r->placement.hosts;
    h->rail_choice.host_of = NULL;
    for (int rank = 0; rank < r->size; rank++)
        if (rank != r->rank)
            open_links(h, rank);
    if (r->rank == 0 && r->network && lane == LANE_COLLECTIVES &&
        algorithm_placement_is_scattered(r->placement.host_of, r->size, r->placement.hosts))
        log_line(resolved->log, LOG_WARN, 0,
                 "ranks are interleaved over the hosts, so reductions send more over the network; "
                 "give each host consecutive ranks");
    *created = &h->base;
    return RDL_OK;
}
