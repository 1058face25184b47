/* The team kernel of abi.h, in C. */
#include <stdalign.h>
#include <string.h>

#include "base/wait.h"
#include "device/cpu/cpu.h"
#include "device/kernels/rules.h"
#include "reduce/reduce.h"

enum {
    TILE_BYTES = 16384
};

typedef struct team {
    const team_args *args; /* during the work, of one tile of the round */
    team_view views[KERNEL_MAX_RANKS];
    uint64_t released; /* bit r: rank r's seat is released after this round */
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

/* Relaxed loads: the caller has acquired the seat's flag, which its rank wrote after these. */
static team_operands read_seat(const team_seat *seat)
{
    return (team_operands){__atomic_load_n(&seat->operands.input, __ATOMIC_RELAXED),
                           __atomic_load_n(&seat->operands.output, __ATOMIC_RELAXED),
                           __atomic_load_n(&seat->operands.scalar, __ATOMIC_RELAXED)};
}

/* Returns false if the round must not run. */
static bool view_seated_ranks(team *t, team_table *table)
{
    const team_args *args = t->args;
    /* Acquire, here and at the flags: pairs with the host's and the streams' releases. */
    if (__atomic_load_n(&table->failed, __ATOMIC_ACQUIRE))
        return false;
    for (uint32_t r = 0; r < args->ranks; r++) {
        if (!team_has_rank(args->seated, r))
            continue;
        uint32_t flag = __atomic_load_n(&table->seats[r].flag.value, __ATOMIC_ACQUIRE);
        if (flag >> SEAT_TAG_SHIFT != args->tag) {
            __atomic_store_n(&table->stray, r + 1, __ATOMIC_RELEASE);
            return false;
        }
        bool staged = flag & SEAT_STAGED;
        t->views[r] = team_view_of(args, read_seat(&table->seats[r]), staged);
        t->released |= (uint64_t)(staged || args->last_round) << r;
    }
    cpu_see_mappings();
    /* A rank that an abort has freed may be writing its seat again. */
    return !__atomic_load_n(&table->failed, __ATOMIC_ACQUIRE);
}

static void view_other_ranks(team *t)
{
    const team_args *args = t->args;
    bool multiplies = args->work == TEAM_REDUCE && args->op == REDUCE_PREMUL_SUM;
    for (uint32_t r = 0; r < args->ranks; r++) {
        if (team_has_rank(args->seated, r))
            continue;
        team_operands operands = args->members[r].operands;
        if (multiplies && team_has_rank(args->scalar_indirect, r)) {
            const void *scalar = (const void *)operands.scalar;
            operands.scalar = 0;
            memcpy(&operands.scalar, scalar, reduce_types[args->type].size);
        }
        t->views[r] = team_view_of(args, operands, team_has_rank(args->staged, r));
    }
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
    for (uint32_t i = 0; i < t->args->ranks; i++) {
        const team_view *view = &t->views[i];
        uint64_t own = i * view->stride + t->args->first;
        copy_unless_same(view->output + own, view->input + own, t->args->length);
        for (uint32_t j = 0; j < i; j++)
            trade_blocks(t, i, j);
    }
}

static void work(const team *t)
{
    if (t->args->work == TEAM_TRANSPOSE) {
        transpose(t);
        return;
    }
    uint32_t segments = team_has_owners(t->args) ? t->args->ranks : 1;
    for (uint32_t owner = 0; owner < segments; owner++)
        run_segment(t, owner);
}

/* A processor is slow enough for an abort to free the ranks in the middle of a round, so this
 * looks for one as it goes. Returns whether it did all the work. */
static bool work_in_tiles(team *t, const team_table *table)
{
    const team_args *round = t->args;
    team_args tile = *round;
    bool failed = false;
    t->args = &tile;
    for (uint64_t done = 0; done < round->length && !failed; done += TILE_BYTES) {
        tile.first = round->first + done;
        tile.length = tile_at(done, round->length);
        work(t);
        failed = round->seated && __atomic_load_n(&table->failed, __ATOMIC_RELAXED);
    }
    t->args = round;
    return !failed;
}

/* Each store releases the work, and those before it, to whoever acquires that word. */
static void release_seats(const team *t, team_table *table)
{
    __atomic_fetch_add(&table->rounds, 1, __ATOMIC_RELEASE);
    if (t->args->last_round && t->args->call)
        __atomic_store_n(&table->completed, t->args->call, __ATOMIC_RELEASE);
    for (uint32_t r = 0; r < t->args->ranks; r++)
        if (team_has_rank(t->released, r))
            __atomic_store_n(&table->seats[r].flag.value, SEAT_RELEASED, __ATOMIC_RELEASE);
}

static bool run_round(team *t, team_table *table)
{
    if (t->args->seated && !view_seated_ranks(t, table))
        return false;
    if (t->args->length > 0)
        view_other_ranks(t);
    return work_in_tiles(t, table);
}

void cpu_team_kernel(const void *arguments)
{
    team t = {.args = arguments};
    team_table *table = (team_table *)t.args->table;
    if (!t.args->seated) {
        (void)run_round(&t, table);
        return;
    }
    __atomic_store_n(&table->conduct, TEAM_WORKING, __ATOMIC_RELAXED);
    if (run_round(&t, table))
        release_seats(&t, table);
    /* Releases what it has written to the host that frees the streams. */
    bool failed = __atomic_load_n(&table->failed, __ATOMIC_RELAXED);
    __atomic_store_n(&table->conduct, failed ? TEAM_HALTED : TEAM_UNTOLD, __ATOMIC_RELEASE);
}
