/* Proves every algorithm, and the bounds of those that the library chooses across hosts.
 *
 * Each job size gets a fixed sample of placements, types, counts and roots. With --full the sample
 * is many times larger, and the collectives whose data grows as the square of the ranks go up to
 * 4,096 of them too. */
#include <stdio.h>

#include "base/hash.h"
#include "jobs.h"
#include "reduce/reduce.h"
#include "unit.h"

enum {
    EVERY_SIZE_UP_TO = 64,
    SMALL_SLOT = 256 /* below any real one, so that short vectors take several slices */
};

static bool full;

static const rdl_type types[] = {RDL_FLOAT32, RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_INT64};
static const int64_t latencies[] = {0, 20000, 1000000};

static size_t draw(uint64_t *seed, size_t limit)
{
    *seed = hash_add(*seed, limit + 1);
    return (*seed >> 16) % limit;
}

static int log2_up(int size)
{
    int levels = 0;
    while (1 << levels < size)
        levels++;
    return levels;
}

static bool has_blocks(rdl_collective kind)
{
    return call_kinds[kind].send.blocks || call_kinds[kind].recv.blocks ||
           kind == RDL_ALL_GATHER_V || kind == RDL_ALL_TO_ALL_V;
}

/* Every rank has a block for every other. */
static bool is_square(rdl_collective kind)
{
    return has_blocks(kind) && !call_kinds[kind].rooted;
}

static bool is_all_to_all(rdl_collective kind)
{
    return kind == RDL_ALL_TO_ALL || kind == RDL_ALL_TO_ALL_V;
}

static size_t elements_a_slot(const problem *p)
{
    return p->context.slot / reduce_types[p->type].partial_size;
}

static void require(bool holds, const problem *p, const verdict *v, const char *what)
{
    if (holds)
        return;
    fail_msg("%s by %s, %d ranks on %d hosts, %zu of %s, root %d, slot %zu%s: %s "
             "(%d steps, %d rounds, %zu sent)",
             call_kinds[p->kind].name, settings_algorithm_names[v->choice], p->context.size,
             p->context.hosts, p->count, reduce_types[p->type].name, p->root, p->context.slot,
             p->in_place ? ", in place" : "", what, v->most_steps, v->rounds, v->most_sent);
}

static verdict prove(const problem *p)
{
    verdict v = verify(p);
    require(!v.fault[0], p, &v, v.fault);
    if (p->context.forced == ALGORITHM_AUTO && !is_all_to_all(p->kind)) {
        require(v.to_strangers == 0, p, &v, "a rank may need more than 3 log n connections");
        require(v.left_host_early == 0, p, &v, "a host's subtree is not reduced first");
    }
    return v;
}

/* The slot has room for an element of every block, as real ones do. */
static problem draw_problem(rdl_collective kind, placement how, int size, uint64_t *seed)
{
    size_t slot = SMALL_SLOT;
    problem p = {.kind = kind, .type = types[draw(seed, LENGTH(types))]};
    while (has_blocks(kind) && slot < (size_t)size * reduce_types[p.type].partial_size)
        slot *= 2;
    p.context = job_of(how, size, slot, latencies[draw(seed, LENGTH(latencies))]);
    p.root = call_kinds[kind].rooted ? (int)draw(seed, (size_t)size) : 0;
    p.in_place = draw(seed, 2);
    return p;
}

/* From one element to a few slices, with each order of magnitude as likely. */
static size_t draw_count(const problem *p, uint64_t *seed)
{
    size_t most = elements_a_slot(p) * (has_blocks(p->kind) ? 2 : 5);
    if (is_square(p->kind) && p->context.size > 8)
        most = most * 8 / (size_t)p->context.size;
    return p->kind == RDL_BARRIER ? 0 : 1 + draw(seed, (most >> draw(seed, 5)) + 1);
}

static void prove_forced(rdl_collective kind, algorithm_choice choice, int size, int samples)
{
    uint64_t seed = hash_add(hash_add(kind, choice), (uint64_t)size);
    for (int i = 0; i < samples; i++) {
        problem p = draw_problem(kind, (placement)((size + i) % PLACEMENTS), size, &seed);
        p.context.forced = choice;
        p.count = draw_count(&p, &seed);
        verdict v = prove(&p);
        require(v.choice == choice || size == 1, &p, &v, "the forced algorithm was not used");
    }
}

TEST(every_algorithm_is_right)
{
    for (rdl_collective kind = 0; kind <= RDL_BARRIER; kind++)
        for (algorithm_choice choice = 0; choice < ALGORITHM_CHOICES; choice++)
            for (int size = 1; algorithm_find(kind, choice) && size <= EVERY_SIZE_UP_TO; size++)
                prove_forced(kind, choice, size,
                             (size <= 16 ? 2 * PLACEMENTS : 2) * (full ? 4 * PLACEMENTS : 1));
}

/* The vector fits in a slot. */
static void prove_small(problem p, uint64_t *seed)
{
    size_t most = elements_a_slot(&p) / (has_blocks(p.kind) ? (size_t)p.context.size : 1);
    p.count = p.kind == RDL_BARRIER ? 0 : 1 + draw(seed, most);
    verdict v = prove(&p);
    int levels = log2_up(p.context.size);
    require(v.rounds <= 3 * levels, &p, &v, "more than 3 log n rounds");
    require(v.most_steps <= 7 * levels, &p, &v, "more than 7 log n steps");
}

/* The others reach their optimum only by a ring or a tree, which is often the slower way. */
static bool is_optimal_at_powers(rdl_collective kind)
{
    return kind != RDL_BROADCAST && kind != RDL_REDUCE && kind != RDL_ALL_GATHER_V;
}

/* The fewest elements that the busiest rank can send; in a gather, that it can receive. */
static size_t optimum(const problem *p, const verdict *v)
{
    size_t size = (size_t)p->context.size;
    if (!is_optimal_at_powers(p->kind))
        return v->elements;
    return (p->kind == RDL_ALL_REDUCE ? 2 : 1) * v->elements * (size - 1) / size;
}

/* The vector takes several slots, and divides evenly wherever it is halved or shared out. */
static void prove_large(problem p)
{
    enum {
        SHARE_GRAIN = 64
    };
    int size = p.context.size;
    size_t unit = (size_t)1 << log2_up(size);
    if (!has_blocks(p.kind))
        p.context.slot =
            size <= 4 ? 32 * SHARE_GRAIN : unit * reduce_types[p.type].partial_size / 2;
    size_t a_slot = p.context.slot / reduce_types[p.type].size;
    p.count = has_blocks(p.kind) ? (size <= EVERY_SIZE_UP_TO ? a_slot * 8 / unit + 1 : 3)
                                 : 2 * a_slot * (size == 3 ? 3 : 1);
    if (p.kind == RDL_ALL_GATHER_V && size <= EVERY_SIZE_UP_TO)
        p.count = a_slot;
    verdict v = prove(&p);
    require(v.most_sent <= 2 * optimum(&p, &v), &p, &v, "more than twice the optimal traffic");
    if (unit == (size_t)size && is_optimal_at_powers(p.kind))
        require(v.most_sent <= optimum(&p, &v), &p, &v, "more than the optimal traffic");
}

/* Large calls, and all-gathers and reduce-scatters, have data of the square of the size. */
static void prove_choices(int size, int samples, bool squares)
{
    uint64_t seed = (uint64_t)size;
    for (rdl_collective kind = 0; kind <= RDL_BARRIER; kind++) {
        for (int i = 0; i < samples && !is_all_to_all(kind); i++) {
            placement how = (placement)(1 + (size + kind + i) % (PLACEMENTS - 1));
            problem p = draw_problem(kind, how, size, &seed);
            if (p.context.hosts > 1 && (squares || !is_square(kind)))
                prove_small(p, &seed);
            if (p.context.hosts > 1 && squares && kind != RDL_BARRIER)
                prove_large(p);
        }
    }
}

TEST(choices_across_hosts_keep_their_bounds)
{
    for (int size = 2; size <= EVERY_SIZE_UP_TO; size++)
        prove_choices(size, full ? 8 * (PLACEMENTS - 1) : 3, true);
}

TEST(large_jobs_keep_them_too)
{
    static const int sizes[] = {65,  100,  127,  128,  129,  192,  256,
                                257, 1000, 1024, 2049, 3000, 4095, 4096};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        bool modest = sizes[i] <= 257;
        prove_choices(sizes[i], full && modest ? PLACEMENTS - 1 : 1, full || modest);
    }
}

/* The optimum for hosts as if each were one rank. */
TEST(blocks_of_ranks_cross_the_network_as_little_as_can_be)
{
    for (int size = 8; size <= 256; size *= 2) {
        problem p = {job_of(BLOCKS_OF_4, size, 1024, 20000), RDL_ALL_REDUCE, RDL_FLOAT32,
                     .count = 2048};
        assert_int_equal(prove(&p).crossed, 2 * p.count * (size_t)(p.context.hosts - 1));
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_is_right),
        cmocka_unit_test(choices_across_hosts_keep_their_bounds),
        cmocka_unit_test(large_jobs_keep_them_too),
        cmocka_unit_test(blocks_of_ranks_cross_the_network_as_little_as_can_be),
    };
    full = argc == 2 && strcmp(argv[1], "--full") == 0;
    if (argc > 1 && !full) {
        (void)fprintf(stderr, "usage: %s [--full]\n", argv[0]);
        return 2;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
