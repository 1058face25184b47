/* The verifier must reject each kind of mistake, and for the right reason. */
#include "algo/steps.h"
#include "bounds.h"
#include "jobs.h"
#include "unit.h"

typedef bool step_function(const shape *s, int number, step *out);

static verdict try_all_reduce(step_function *function, placement how, int size, bool in_place)
{
    algorithm a = {.step = function};
    return verify(&(problem){job_of(how, size, 1024, 0), RDL_ALL_REDUCE, RDL_FLOAT32, .count = 8,
                             .in_place = in_place, .algorithm = &a});
}

static void rejects(step_function *function, placement how, int size, const char *reason)
{
    verdict v = try_all_reduce(function, how, size, false);
    assert_contains(v.fault, reason);
}

static void accepts(step_function *function, placement how, int size)
{
    verdict v = try_all_reduce(function, how, size, false);
    assert_string_equal(v.fault, "");
}

/* ((0+1)+2)+3, and then back down the line. */
static bool chain(const shape *s, int number, step *out)
{
    bool last = s->rank == s->size - 1;
    if (number == 0) {
        if (s->rank > 0)
            receive(out, s->rank - 1, whole(s, SPAN_PARTIAL));
        copy_locally(s, out, whole(s, SPAN_INPUT), whole(s, last ? SPAN_OUTPUT : SPAN_PARTIAL));
        out->reduces = true;
        if (!last)
            send_to(out, s->rank + 1, out->result);
    } else if (number == 1) {
        if (!last)
            receive(out, s->rank + 1, whole(s, SPAN_OUTPUT));
        if (s->rank > 0)
            send_to(out, s->rank - 1, whole(s, SPAN_OUTPUT));
    }
    return number < 2;
}

static bool swaps_operands(const shape *s, int number, step *out)
{
    bool exists = direct_all_reduce(s, number, out);
    for (int i = 0; i < out->source_count; i++)
        out->sources[i].peer ^= 1;
    return exists;
}

TEST(a_wrong_order)
{
    accepts(chain, HOST_EACH, 3);
    rejects(chain, HOST_EACH, 4, "wrong order");
    rejects(swaps_operands, ONE_HOST, 2, "wrong order");
}

static bool keeps_own_input(const shape *s, int number, step *out)
{
    reduce_all(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    out->sources[0].peer = s->rank;
    out->source_count = 1;
    return number < 1;
}

static bool rounds_early(const shape *s, int number, step *out)
{
    bool exists = chain(s, number, out);
    if (out->result.buffer == SPAN_PARTIAL)
        out->result.buffer = out->sends[0].span.buffer = SPAN_WIRE;
    if (number == 0 && s->rank > 0)
        out->sources[0].span.buffer = SPAN_WIRE;
    return exists;
}

static bool writes_too_far(const shape *s, int number, step *out)
{
    bool exists = direct_all_reduce(s, number, out);
    out->result.offset++;
    return exists;
}

TEST(a_wrong_result)
{
    accepts(keeps_own_input, ONE_HOST, 1);
    rejects(keeps_own_input, ONE_HOST, 2, "wrong result");
    rejects(rounds_early, ONE_HOST, 3, "rounded");
    rejects(writes_too_far, ONE_HOST, 2, "outside a buffer");
}

static bool receives_first(const shape *s, int number, step *out)
{
    return number < 2 && direct_all_reduce(s, 1 - number, out);
}

static bool sends_twice(const shape *s, int number, step *out)
{
    return direct_all_reduce(s, number / 2, out);
}

TEST(a_deadlock)
{
    rejects(receives_first, ONE_HOST, 2, "deadlock");
    accepts(sends_twice, ONE_HOST, 2);
    rejects(sends_twice, HOST_EACH, 2, "deadlock");
}

static bool forgets_pairing(const shape *s, int number, step *out)
{
    bool exists = direct_all_reduce(s, number, out);
    out->sources_paired = out->sends_paired = false;
    return exists;
}

static bool sends_one_more(const shape *s, int number, step *out)
{
    if (number == 2 && s->rank == 0)
        send_to(out, 1, whole(s, SPAN_OUTPUT));
    return number == 2 || direct_all_reduce(s, number, out);
}

TEST(a_misused_link)
{
    accepts(forgets_pairing, HOST_EACH, 2);
    rejects(forgets_pairing, ONE_HOST, 2, "crosses");
    rejects(sends_one_more, HOST_EACH, 2, "never received");
}

TEST(a_message_longer_than_a_slot)
{
    algorithm narrow = {.step = tree_all_reduce, .widens = false};
    verdict v = verify(&(problem){job_of(ONE_HOST, 4, 1024, 0), RDL_ALL_REDUCE, RDL_BFLOAT16,
                                  .count = 512, .algorithm = &narrow});
    assert_contains(v.fault, "longer than a slot");
}

/* Only rank 0 lends. In the verifier's schedule rank 1 is done before rank 0 overwrites the loan,
 * but no message implies that. */
static bool lends_on_one_rank(const shape *s, int number, step *out)
{
    if (number == 0) {
        copy_locally(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_WIRE));
        return true;
    }
    bool exists = direct_all_reduce(s, number - 1, out);
    if (s->rank == 1 && number == 1)
        out->sends[0].span.buffer = SPAN_WIRE;
    return exists;
}

TEST(an_overwritten_loan)
{
    accepts(lends_on_one_rank, ONE_HOST, 2);
    verdict v = try_all_reduce(lends_on_one_rank, ONE_HOST, 2, true);
    assert_contains(v.fault, "rank 0: overwrites a loan");
    v = try_all_reduce(direct_all_reduce, ONE_HOST, 2, true);
    assert_contains(v.fault, "overwrites a loan");
}

TEST(broken_bounds_are_measured)
{
    verdict v = try_all_reduce(direct_all_reduce, BLOCKS_OF_4, 32, false);
    assert_true(v.to_strangers > 0);
    assert_true(v.left_host_early > 0);
    assert_int_equal(v.most_sent, 31 * 8 * sizeof(float));
    assert_int_equal(try_all_reduce(chain, HOST_EACH, 3, false).rounds, 4);
}

typedef const char *bound(const problem *p, const verdict *v);

static const char *judge(bound *check, algorithm_choice forced, rdl_collective kind, rdl_type type)
{
    problem p = {job_of(HOST_EACH, 32, 1024, 0), kind, type, .count = 2048};
    p.context.forced = forced;
    verdict v = verify(&p);
    assert_string_equal(v.fault, "");
    return check(&p, &v);
}

/* A tree sends each element once, so only counting bytes finds that it sends fp8 four times over.
 */
TEST(too_many_bytes)
{
    assert_null(judge(bounds_check_optimal, ALGORITHM_TREE, RDL_REDUCE, RDL_FLOAT32));
    assert_null(judge(bounds_check_large, ALGORITHM_TREE, RDL_REDUCE, RDL_BFLOAT16));
    assert_non_null(judge(bounds_check_optimal, ALGORITHM_TREE, RDL_REDUCE, RDL_BFLOAT16));
    assert_non_null(judge(bounds_check_large, ALGORITHM_TREE, RDL_REDUCE, RDL_FLOAT8_E4M3));
    assert_non_null(judge(bounds_check_large, ALGORITHM_DOUBLING, RDL_ALL_REDUCE, RDL_FLOAT32));
    assert_null(judge(bounds_check_large, ALGORITHM_BINARY_TREE, RDL_BROADCAST, RDL_FLOAT32));
    assert_non_null(judge(bounds_check_optimal, ALGORITHM_BINARY_TREE, RDL_BROADCAST, RDL_FLOAT32));
}

TEST(too_many_rounds)
{
    assert_non_null(judge(bounds_check_small, ALGORITHM_RING, RDL_BROADCAST, RDL_FLOAT32));
}

/* The allowance for narrow floats is used to the last byte. */
TEST(the_optimal_bounds_are_tight)
{
    static const rdl_collective kinds[] = {RDL_ALL_REDUCE, RDL_REDUCE, RDL_REDUCE_SCATTER};
    static const rdl_type types[] = {RDL_FLOAT32, RDL_FLOAT16, RDL_FLOAT8_E5M2};
    for (size_t i = 0; i < LENGTH(kinds) * LENGTH(types); i++) {
        problem p = {job_of(HOST_EACH, 16, 64, 0), kinds[i / LENGTH(types)],
                     types[i % LENGTH(types)], .count = 256};
        verdict v = verify(&p);
        assert_null(bounds_check_optimal(&p, &v));
        v.most_sent++;
        assert_non_null(bounds_check_optimal(&p, &v));
    }
}

/* Two 16-bit inputs are as long as their partial result, and four are longer. */
TEST(narrow_inputs_that_leave_too_early)
{
    problem p = {job_of(BLOCKS_OF_4, 8, 1024, 0), RDL_ALL_REDUCE, RDL_FLOAT8_E4M3, .count = 512};
    p.context.forced = ALGORITHM_TWO_SHOT;
    verdict v = verify(&p);
    assert_null(bounds_check_routes(&v));
    p.type = RDL_FLOAT16;
    v = verify(&p);
    assert_contains(bounds_check_routes(&v), "not reduced first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_order),
        cmocka_unit_test(a_wrong_result),
        cmocka_unit_test(a_deadlock),
        cmocka_unit_test(a_misused_link),
        cmocka_unit_test(a_message_longer_than_a_slot),
        cmocka_unit_test(an_overwritten_loan),
        cmocka_unit_test(broken_bounds_are_measured),
        cmocka_unit_test(too_many_bytes),
        cmocka_unit_test(too_many_rounds),
        cmocka_unit_test(the_optimal_bounds_are_tight),
        cmocka_unit_test(narrow_inputs_that_leave_too_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
