/* Which algorithm the library picks, and which placements it warns of. */
#include "bounds.h"
#include "jobs.h"
#include "reduce/reduce.h"
#include "unit.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    SLOT = 256 * KIB,
    LATENCY = 10000
};

static algorithm_choice pick(algorithm_context context, rdl_collective kind, size_t bytes)
{
    call c = {.kind = kind, .type = RDL_FLOAT32, .count = bytes / sizeof(float)};
    return algorithm_choose(&context, &c)->choice;
}

TEST(one_host_uses_no_network_algorithm)
{
    for (int size = 1; size <= 128; size++)
        for (rdl_collective kind = 0; kind <= RDL_BARRIER; kind++)
            for (size_t bytes = 4; bytes <= 64 * MIB; bytes *= 4)
                assert_in_range(pick(job_of(ONE_HOST, size, SLOT, 0), kind, bytes),
                                ALGORITHM_DIRECT, ALGORITHM_TREE);
}

TEST(a_pair_exchanges_small_vectors_and_shares_large_ones)
{
    algorithm_context pair = job_of(HOST_EACH, 2, SLOT, LATENCY);
    assert_int_equal(pick(pair, RDL_ALL_REDUCE, 8), ALGORITHM_DIRECT);
    assert_int_equal(pick(pair, RDL_ALL_REDUCE, 64 * KIB), ALGORITHM_DIRECT);
    assert_int_equal(pick(pair, RDL_ALL_REDUCE, MIB), ALGORITHM_TWO_SHOT);
}

TEST(latency_moves_the_choice_and_crowding_does_not)
{
    algorithm_context job = job_of(HOST_EACH, 64, SLOT, LATENCY);
    assert_int_equal(pick(job, RDL_ALL_REDUCE, 8), ALGORITHM_DOUBLING);
    assert_int_equal(pick(job, RDL_ALL_REDUCE, SLOT), ALGORITHM_HALVING);
    job.crowded = true;
    assert_int_equal(pick(job, RDL_ALL_REDUCE, SLOT), ALGORITHM_HALVING);
    job.latency = 1000000;
    assert_int_equal(pick(job, RDL_ALL_REDUCE, SLOT), ALGORITHM_DOUBLING);
}

TEST(a_broadcast_takes_the_ring_only_when_it_is_long_enough)
{
    algorithm_context job = job_of(BLOCKS_OF_4, 256, SLOT, LATENCY);
    assert_int_equal(pick(job, RDL_BROADCAST, KIB), ALGORITHM_TREE);
    assert_int_equal(pick(job, RDL_BROADCAST, MIB), ALGORITHM_BINARY_TREE);
    assert_int_equal(pick(job, RDL_BROADCAST, 1024 * (size_t)MIB), ALGORITHM_RING);
}

/* The proofs have tiny slots, which hide how the choice depends on a real one. */
TEST(long_calls_take_the_ring_with_real_slots)
{
    static const rdl_collective kinds[] = {RDL_BROADCAST, RDL_ALL_GATHER_V};
    for (int size = 3; size <= VERIFIER_MOST_RANKS; size += 1 + size / 4) {
        for (placement how = HOST_EACH; how < PLACEMENTS; how++) {
            algorithm_context job = job_of(how, size, 16 * KIB, 0);
            for (; job.hosts > 1 && job.slot <= 4 * MIB; job.slot *= 2)
                for (job.latency = 1; job.latency <= 1000000000; job.latency *= 10)
                    for (size_t i = 0; i < LENGTH(kinds); i++)
                        assert_int_equal(pick(job, kinds[i], bounds_long_call(&job, kinds[i])),
                                         ALGORITHM_RING);
        }
    }
}

TEST(extreme_calls_do_not_overflow_the_model)
{
    algorithm_context job = job_of(HOST_EACH, VERIFIER_MOST_RANKS - 1, KIB, INT64_MAX);
    assert_int_equal(pick(job, RDL_ALL_REDUCE, SIZE_MAX), ALGORITHM_HALVING);
    assert_int_equal(pick(job, RDL_BROADCAST, SIZE_MAX), ALGORITHM_RING);
    assert_int_equal(pick(job, RDL_ALL_GATHER, SIZE_MAX), ALGORITHM_RING);
}

TEST(halving_needs_room_for_every_other_block)
{
    call widest = {.kind = RDL_REDUCE_SCATTER, .type = RDL_FLOAT64, .count = 1};
    algorithm_context job = job_of(HOST_EACH, 513, algorithm_least_slot(513), 0);
    assert_int_equal(algorithm_choose(&job, &widest)->choice, ALGORITHM_HALVING);
    job.slot--;
    assert_int_equal(algorithm_choose(&job, &widest)->choice, ALGORITHM_DIRECT);
}

TEST(no_setting_makes_a_step_reduce_too_many_sources)
{
    algorithm_context job = job_of(HOST_EACH, REDUCE_MAX_SOURCES + 1, SLOT, 0);
    job.forced = ALGORITHM_DIRECT;
    assert_int_equal(pick(job, RDL_ALL_REDUCE, 8), ALGORITHM_DOUBLING);
    assert_int_equal(pick(job, RDL_ALL_GATHER, 8), ALGORITHM_DIRECT);
    job.size = job.hosts = REDUCE_MAX_SOURCES;
    assert_int_equal(pick(job, RDL_ALL_REDUCE, 8), ALGORITHM_DIRECT);
}

TEST(only_scattered_placement_deserves_a_warning)
{
    for (placement how = 0; how < PLACEMENTS; how++) {
        algorithm_context job = job_of(how, 24, SLOT, 0);
        assert_int_equal(algorithm_placement_is_scattered(job.host_of, job.size, job.hosts),
                         how == INTERLEAVED);
    }
    assert_true(algorithm_placement_is_scattered((int[]){0, 1, 0, 1}, 4, 2));
    assert_false(algorithm_placement_is_scattered((int[]){0, 0, 1, 1, 0}, 5, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_host_uses_no_network_algorithm),
        cmocka_unit_test(a_pair_exchanges_small_vectors_and_shares_large_ones),
        cmocka_unit_test(latency_moves_the_choice_and_crowding_does_not),
        cmocka_unit_test(a_broadcast_takes_the_ring_only_when_it_is_long_enough),
        cmocka_unit_test(long_calls_take_the_ring_with_real_slots),
        cmocka_unit_test(extreme_calls_do_not_overflow_the_model),
        cmocka_unit_test(halving_needs_room_for_every_other_block),
        cmocka_unit_test(no_setting_makes_a_step_reduce_too_many_sources),
        cmocka_unit_test(only_scattered_placement_deserves_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
