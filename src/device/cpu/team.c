/* The team kernel of abi.h, in C. */
#include "device/cpu/team.h"

#include <stdalign.h>
#include <string.h>

#include "base/wait.h"
#include "device/cpu/cpu.h"
#include "device/kernels/peers.h"
#include "reduce/reduce.h"

enum {
    TILE_BYTES = 16384
};

typedef struct team {
    const team_args *args; /* of one tile of the round */
    const team_view *views;
} team;

static size_t tile_at(uint64_t done, uint64_t length)
{
    return length - done < TILE_BYTES ? length - done : TILE_BYTES;
}

static void copy_unless_same(uint64_t to, uint64_t from, size_t bytes)
{
    if (to != from)
        memcpy((void *)to, (const void *)from, bytes);
}

/* Acquire: pairs with the release of the rank's stream, which wrote the operands before. */
static team_seat read_seat(const team_seat *seat)
{
    team_seat read = {.flag.value = __atomic_load_n(&seat->flag.value, __ATOMIC_ACQUIRE)};
    read.operands = (team_operands){__atomic_load_n(&seat->operands.input, __ATOMIC_RELAXED),
                                    __atomic_load_n(&seat->operands.output, __ATOMIC_RELAXED),
                                    __atomic_load_n(&seat->operands.scalar, __ATOMIC_RELAXED)};
    return read;
}

static team_seat seat_from_arguments(const team_args *args, uint32_t rank)
{
    team_seat seat = {{team_arrival(args, team_has_rank(args->staged, rank)), 0},
                      args->members[rank].operands};
    if (args->work == TEAM_REDUCE && args->op == REDUCE_PREMUL_SUM && args->length > 0 &&
        team_has_rank(args->scalar_indirect, rank)) {
        const void *scalar = (const void *)seat.operands.scalar;
        seat.operands.scalar = 0;
        memcpy(&seat.operands.scalar, scalar, reduce_types[args->type].size);
    }
    return seat;
}

bool cpu_team_read_seats(const team_args *args, uint64_t ranks, team_seat *seats)
{
    team_table *table = (team_table *)args->table;
    /* Acquire: pairs with the host's release. */
    if (args->seated && __atomic_load_n(&table->failed, __ATOMIC_ACQUIRE))
        return false;
    for (uint32_t r = 0; r < args->ranks; r++) {
        if (!team_has_rank(ranks, r))
            continue;
        bool seated = team_has_rank(args->seated, r);
        seats[r] = seated ? read_seat(&table->seats[r]) : seat_from_arguments(args, r);
        if (seated && seats[r].flag.value >> SEAT_TAG_SHIFT != args->tag) {
            __atomic_store_n(&table->stray, r + 1, __ATOMIC_RELEASE);
            return false;
        }
    }
    if (!args->seated)
        return true;
    cpu_see_mappings();
    /* A rank that an abort has freed may be writing its seat again. */
    return !__atomic_load_n(&table->failed, __ATOMIC_ACQUIRE);
}

static void reduce_into(const team *t, void *result, uint64_t first, size_t bytes)
{
    const team_args *args = t->args;
    reduce_source sources[KERNEL_MAX_RANKS];
    for (int r = 0; r < args->ranks; r++)
        sources[r] = (reduce_source){.data = (const void *)(t->views[r].input + first),
                                     .scalar = t->views[r].scalar};
    reduce_unit_at(0)->run(&(reduce_job){.type = (rdl_type)args->type,
                                         .op = (rdl_op)args->op,
                                         .ranks = args->ranks,
                                         .source_count = args->ranks,
                                         .sources = sources,
                                         .count = bytes / reduce_types[args->type].size,
                                         .result = result});
}

static void deliver(const team *t, team_ranks targets, uint64_t first, uint64_t from, size_t bytes)
{
    for (uint32_t r = targets.first; r < targets.first + targets.count; r++)
        copy_unless_same(t->views[r].output + first, from, bytes);
}

static void reduce_segment(const team *t, team_segment segment, team_ranks targets)
{
    if (targets.count == 1) {
        void *result = (void *)(t->views[targets.first].output + segment.first);
        reduce_into(t, result, segment.first, segment.length);
        return;
    }
    /* A target may be a source too, so no target is written until the tile is whole. */
    alignas(CACHE_LINE) unsigned char tile[TILE_BYTES];
    reduce_into(t, tile, segment.first, segment.length);
    deliver(t, targets, segment.first, (uintptr_t)tile, segment.length);
}

static void run_segment(const team *t, uint32_t owner)
{
    const team_args *args = t->args;
    team_segment segment = team_segment_of(args, owner);
    team_ranks targets = team_party_ranks(args, args->to, owner);
    if (segment.length == 0)
        return;
    if (args->work == TEAM_REDUCE) {
        reduce_segment(t, segment, targets);
        return;
    }
    const team_view *giver = &t->views[team_party_ranks(args, args->from, owner).first];
    deliver(t, targets, segment.first, giver->input + segment.first, segment.length);
}

/* Ranks i and j trade blocks. One side goes through a tile, as either may be in place. */
static void trade_blocks(const team *t, uint32_t i, uint32_t j)
{
    const team_view *a = &t->views[i];
    const team_view *b = &t->views[j];
    alignas(CACHE_LINE) unsigned char tile[TILE_BYTES];
    size_t bytes = t->args->length;
    uint64_t in_a = j * a->stride + t->args->first;
    uint64_t in_b = i * b->stride + t->args->first;
    memcpy(tile, (const void *)(a->input + in_a), bytes);
    memcpy((void *)(a->output + in_a), (const void *)(b->input + in_b), bytes);
    memcpy((void *)(b->output + in_b), tile, bytes);
}

static void transpose(const team *t)
{
    for (uint32_t index = 0; index < team_pairs(t->args); index++) {
        team_pair pair = team_pair_at(t->args, index);
        const team_view *view = &t->views[pair.first];
        uint64_t own = pair.first * view->stride + t->args->first;
        if (pair.trades && pair.first == pair.second)
            copy_unless_same(view->output + own, view->input + own, t->args->length);
        else if (pair.trades)
            trade_blocks(t, pair.first, pair.second);
    }
}

static void widen(const team_args *args)
{
    const team_operands *own = &args->members[0].operands;
    size_t size = reduce_types[args->type].size;
    reduce_source narrow = {.data = (const void *)(own->input + args->first)};
    reduce_unit_at(0)->run(&(reduce_job){.type = (rdl_type)args->type,
                                         .op = RDL_SUM,
                                         .ranks = 1,
                                         .source_count = 1,
                                         .sources = &narrow,
                                         .count = args->length / size,
                                         .result = (float *)own->output + args->first / size,
                                         .partial = true});
}

static void work(const team *t)
{
    if (t->args->work == TEAM_WIDEN) {
        widen(t->args);
        return;
    }
    if (t->args->work == TEAM_TRANSPOSE) {
        transpose(t);
        return;
    }
    uint32_t segments = team_has_owners(t->args) ? t->args->ranks : 1;
    for (uint32_t owner = 0; owner < segments; owner++)
        run_segment(t, owner);
}

bool cpu_team_work(const team_args *args, const team_view *views, const team_table *watched)
{
    team_args tile = *args;
    for (uint64_t done = 0; done < args->length; done += TILE_BYTES) {
        tile.first = args->first + done;
        tile.length = tile_at(done, args->length);
        work(&(team){&tile, views});
        if (watched && __atomic_load_n(&watched->failed, __ATOMIC_RELAXED))
            return false;
    }
    return true;
}

static route_end read_end(const route_end *end)
{
    return (route_end){__atomic_load_n(&end->address, __ATOMIC_ACQUIRE),
                       __atomic_load_n(&end->bytes, __ATOMIC_ACQUIRE)};
}

/* A rank that an abort has freed may be writing its routes again, so `failed` is read after them.
 */
static bool follow_routes(const team_args *args, const team_table *watched)
{
    const team_route *routes = (const team_route *)args->routes;
    for (int index = 0; index < args->ranks * args->ranks; index++) {
        team_route route = {read_end(&routes[index].from), read_end(&routes[index].to)};
        uint64_t bytes = team_route_bytes(&route);
        for (uint64_t done = 0; done < bytes; done += TILE_BYTES) {
            if (watched && __atomic_load_n(&watched->failed, __ATOMIC_RELAXED))
                return false;
            copy_unless_same(route.to.address + done, route.from.address + done,
                             tile_at(done, bytes));
        }
    }
    return true;
}

/* Each store releases the work, and those before it, to whoever acquires that word. */
void cpu_team_release_seats(const team_args *args, const team_seat *seats)
{
    team_table *table = (team_table *)args->table;
    __atomic_fetch_add(&table->rounds, 1, __ATOMIC_RELEASE);
    if (args->last_round && args->call)
        __atomic_store_n(&table->completed, args->call, __ATOMIC_RELEASE);
    for (uint32_t r = 0; args->work == TEAM_ROUTE && r < args->ranks; r++)
        __atomic_store_n(&table->seats[r].flag.value, 0, __ATOMIC_RELEASE);
    for (uint32_t r = 0; r < args->ranks; r++)
        if (team_has_rank(args->seated, r) &&
            (args->last_round || seats[r].flag.value & SEAT_STAGED))
            __atomic_store_n(&table->seats[r].flag.value, SEAT_RELEASED, __ATOMIC_RELEASE);
}

static bool run_round(const team_args *args, team_seat *seats, const team_table *watched)
{
    team_view views[KERNEL_MAX_RANKS];
    if (!cpu_team_read_seats(args, UINT64_MAX, seats))
        return false;
    if (args->work == TEAM_ROUTE)
        return follow_routes(args, watched);
    for (uint32_t r = 0; r < args->ranks; r++)
        views[r] = team_view_of_seat(args, seats[r]);
    return cpu_team_work(args, views, watched);
}

void cpu_team_kernel(const void *arguments)
{
    const team_args *args = arguments;
    team_table *table = (team_table *)args->table;
    team_seat seats[KERNEL_MAX_RANKS];
    if (args->role == TEAM_SHARE) {
        const peer_hub *hub = (const peer_hub *)args->hub;
        (void)run_round(args, seats, (const team_table *)hub->directory.host_table);
        return;
    }
    if (!args->seated) {
        (void)run_round(args, seats, NULL);
        return;
    }
    __atomic_store_n(&table->conduct, TEAM_WORKING, __ATOMIC_RELAXED);
    if (run_round(args, seats, table))
        cpu_team_release_seats(args, seats);
    /* Releases what it has written to the host that frees the streams. */
    bool failed = __atomic_load_n(&table->failed, __ATOMIC_RELAXED);
    __atomic_store_n(&table->conduct, failed ? TEAM_HALTED : TEAM_UNTOLD, __ATOMIC_RELEASE);
}
