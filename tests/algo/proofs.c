/* Proves every algorithm, and the bounds of those that the library chooses across hosts.
 *
 * Each job size gets a fixed sample of placements, types, counts and roots. With --full the sample
 * is many times larger, and the collectives whose data grows as the square of the ranks go up to
 * 4,096 of them too. */
#include <stdio.h>

#include "base/hash.h"
#include "bounds.h"
#include "jobs.h"
#include "reduce/reduce.h"
#include "unit.h"

enum {
    EVERY_SIZE_UP_TO = 64,
    MODEST_SIZE = 257,
    WIDTHS = 3,
    SMALL_SLOT = 256 /* below any real one, so that short vectors take several slices */
};

static bool full;

/* The first three have every width of a partial result against its input. */
static const rdl_type types[] = {RDL_FLOAT32, RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_INT64};
static const int64_t latencies[] = {0, 20000, 1000000};

static size_t draw(uint64_t *seed, size_t limit)
{
    *seed = hash_add(*seed, limit + 1);
    return (*seed >> 16) % limit;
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
    return p->context.slot / reduce_types[p->type].size;
}

static void refuse(const problem *p, const verdict *v, const char *what)
{
    if (!what)
        return;
    fail_msg("%s by %s, %d ranks on %d hosts, %zu of %s, root %d, slot %zu%s: %s "
             "(%d steps, %d rounds, %zu bytes sent)",
             call_kinds[p->kind].name, settings_algorithm_names[v->choice], p->context.size,
             p->context.hosts, p->count, reduce_types[p->type].name, p->root, p->context.slot,
             p->in_place ? ", in place" : "", what, v->most_steps, v->rounds, v->most_sent);
}

static verdict prove(const problem *p)
{
    verdict v = verify(p);
    refuse(p, &v, v.fault[0] ? v.fault : NULL);
    if (p->context.forced == ALGORITHM_AUTO && !is_all_to_all(p->kind))
        refuse(p, &v, bounds_check_routes(&v));
    return v;
}

/* The slot has room for an element of every block, as real ones do. */
static problem draw_problem(rdl_collective kind, rdl_type type, placement how, int size,
                            uint64_t *seed)
{
    size_t slot = SMALL_SLOT;
    problem p = {.kind = kind, .type = type};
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
        rdl_type type = types[draw(&seed, LENGTH(types))];
        problem p = draw_problem(kind, type, (placement)((size + i) % PLACEMENTS), size, &seed);
        p.context.forced = choice;
        p.count = draw_count(&p, &seed);
        verdict v = prove(&p);
        if (v.choice != choice && size > 1)
            refuse(&p, &v, "the forced algorithm was not used");
    }
}

static bool has_algorithm(rdl_collective kind, algorithm_choice choice)
{
    algorithm_context pair = job_of(ONE_HOST, 2, SMALL_SLOT, 0);
    pair.forced = choice;
    return algorithm_choose(&pair, &(call){.kind = kind})->choice == choice;
}

TEST(every_algorithm_is_right)
{
    for (rdl_collective kind = 0; kind <= RDL_BARRIER; kind++)
        for (algorithm_choice choice = 0; choice < ALGORITHM_CHOICES; choice++)
            for (int size = 1; has_algorithm(kind, choice) && size <= EVERY_SIZE_UP_TO; size++)
                prove_forced(kind, choice, size,
                             (size <= 16 ? 2 * PLACEMENTS : 2) * (full ? 4 * PLACEMENTS : 1));
}

/* The vector fits in a slot. */
static void prove_small(problem p, uint64_t *seed)
{
    size_t most = elements_a_slot(&p) / (has_blocks(p.kind) ? (size_t)p.context.size : 1);
    p.count = p.kind == RDL_BARRIER ? 0 : 1 + draw(seed, most);
    verdict v = prove(&p);
    refuse(&p, &v, bounds_check_small(&p, &v));
}

/* These reach their optimum by a ring, which a call must be long enough to fill. */
static bool needs_a_ring(rdl_collective kind)
{
    return kind == RDL_BROADCAST || kind == RDL_ALL_GATHER_V;
}

/* A long call has too many symbols. But every slice takes the same steps, so what the library
 * chooses for each long size is proved on `p`, unless `proved` was by the same algorithm. */
static void prove_long(problem p, verdict proved)
{
    for (size_t bytes = bounds_long_call(&p.context, p.kind); bytes <= SIZE_MAX / 4; bytes *= 4) {
        call c = {.kind = p.kind, .type = p.type, .count = bytes / reduce_types[p.type].size};
        p.algorithm = algorithm_choose(&p.context, &c);
        if (p.algorithm->choice != proved.choice)
            proved = prove(&p);
        refuse(&p, &proved, bounds_check_optimal(&p, &proved));
    }
}

/* The vector takes several slots, and divides evenly wherever it is halved or shared out. */
static problem enlarge(problem p)
{
    enum {
        MOST_RANKS_TO_SHARE = 8,
        SHARE_GRAIN = 64
    };
    size_t size = (size_t)p.context.size;
    size_t unit = (size_t)1 << bounds_levels(p.context.size);
    if (!has_blocks(p.kind)) {
        p.count = size <= MOST_RANKS_TO_SHARE ? 2 * size * SHARE_GRAIN : unit;
        p.context.slot = p.count * reduce_types[p.type].size / 2;
    } else if (size > EVERY_SIZE_UP_TO) {
        p.count = p.context.slot / (size * reduce_types[p.type].size) + 2;
    } else {
        p.count =
            p.kind == RDL_ALL_GATHER_V ? elements_a_slot(&p) : elements_a_slot(&p) * 8 / unit + 1;
    }
    return p;
}

static void prove_large(problem p)
{
    int size = p.context.size;
    verdict v = prove(&p);
    refuse(&p, &v, bounds_check_large(&p, &v));
    if (!needs_a_ring(p.kind) && size == 1 << bounds_levels(size))
        refuse(&p, &v, bounds_check_optimal(&p, &v));
    if (needs_a_ring(p.kind) && (size <= MODEST_SIZE || !is_square(p.kind)))
        prove_long(p, v);
}

/* The vector is a little longer than a slot, and need not divide. */
static void prove_barely_large(problem p, uint64_t *seed)
{
    size_t blocks = has_blocks(p.kind) ? (size_t)p.context.size : 1;
    size_t least = elements_a_slot(&p) / blocks + 1;
    p.count = least + draw(seed, 2 * least);
    verdict v = prove(&p);
    if (v.elements > elements_a_slot(&p))
        refuse(&p, &v, bounds_check_large(&p, &v));
}

/* Large calls, and all-gathers and reduce-scatters, have data of the square of the size. */
static void prove_choice(problem p, bool squares, uint64_t *seed)
{
    if (squares || !is_square(p.kind))
        prove_small(p, seed);
    if (squares && p.kind != RDL_BARRIER)
        prove_large(enlarge(p));
    if (p.context.size <= EVERY_SIZE_UP_TO && p.kind != RDL_BARRIER)
        prove_barely_large(p, seed);
}

/* A size's samples take the types in turn, so that three of them have every width. */
static void prove_choices(int size, int samples, bool squares)
{
    uint64_t seed = (uint64_t)size;
    for (rdl_collective kind = 0; kind <= RDL_BARRIER; kind++) {
        size_t turn = samples < WIDTHS ? draw(&seed, LENGTH(types)) : 0;
        for (int i = 0; i < samples && !is_all_to_all(kind); i++) {
            placement how = (placement)(1 + (size + kind + i) % (PLACEMENTS - 1));
            rdl_type type = types[(turn + i + i / (PLACEMENTS - 1)) % LENGTH(types)];
            problem p = draw_problem(kind, type, how, size, &seed);
            if (p.context.hosts > 1)
                prove_choice(p, squares, &seed);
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
        bool modest = sizes[i] <= MODEST_SIZE;
        prove_choices(sizes[i], full && modest ? PLACEMENTS - 1 : 1, full || modest);
    }
}

/* The optimum for hosts as if each were one rank. */
TEST(blocks_of_ranks_cross_the_network_as_little_as_can_be)
{
    for (int size = 8; size <= 256; size *= 2) {
        problem p = {job_of(BLOCKS_OF_4, size, 1024, 20000), RDL_ALL_REDUCE, RDL_FLOAT32,
                     .count = 2048};
        assert_int_equal(prove(&p).crossed,
                         2 * p.count * sizeof(float) * (size_t)(p.context.hosts - 1));
    }
}

/* Only with a real slot does a chain take slices that are shorter. */
TEST(a_long_broadcast_is_optimal_in_short_slices)
{
    problem p = {job_of(UNEVEN, 5, 1 << 18, 0), RDL_BROADCAST, RDL_INT64, .root = 3};
    p.count = bounds_long_call(&p.context, p.kind) / sizeof(int64_t) + 1;
    verdict v = prove(&p);
    refuse(&p, &v, bounds_check_optimal(&p, &v));
    assert_true((size_t)v.most_steps > 4 * p.count / elements_a_slot(&p));
}

static void count_peers(int size, int rank)
{
    int neighbours = 0;
    int peers = 0;
    for (int other = 0; other < size; other++) {
        neighbours += other != rank && bounds_are_neighbours(size, rank, other);
        peers += other != rank && bounds_may_deliver(size, rank, other);
    }
    assert_in_range(neighbours, 1, 3 * bounds_levels(size) + 8);
    assert_in_range(peers - neighbours, 0, 4 * bounds_levels(size));
}

/* Every proof keeps to these peers, so this bounds the connections over all calls and roots. */
TEST(a_rank_has_few_peers)
{
    uint64_t seed = 0;
    for (int size = 2; size <= VERIFIER_MOST_RANKS; size++)
        count_peers(size, (int)draw(&seed, (size_t)size));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_is_right),
        cmocka_unit_test(choices_across_hosts_keep_their_bounds),
        cmocka_unit_test(large_jobs_keep_them_too),
        cmocka_unit_test(blocks_of_ranks_cross_the_network_as_little_as_can_be),
        cmocka_unit_test(a_long_broadcast_is_optimal_in_short_slices),
        cmocka_unit_test(a_rank_has_few_peers),
    };
    full = argc == 2 && strcmp(argv[1], "--full") == 0;
    if (argc > 1 && !full) {
        (void)fprintf(stderr, "usage: %s [--full]\n", argv[0]);
        return 2;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
