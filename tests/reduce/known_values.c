/* Reductions whose answers are worked out on paper, on every unit that this processor has. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "reduce/element.h"
#include "reduce/reduce.h"

enum {
    MOST_SOURCES = 8,
    MOST_ELEMENTS = 129
};

/* Elements are encodings, in the low bytes. */
typedef struct example {
    rdl_type type;
    rdl_op op;
    int source_count;
    uint64_t inputs[MOST_SOURCES];
    uint64_t answer;
    int ranks;
    uint64_t scalars[MOST_SOURCES];
} example;

#define INPUTS(...)                                                                                \
    .inputs = {__VA_ARGS__}, .source_count = sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

static void expect_on_unit(const reduce_unit *unit, const example *e)
{
    static char inputs[MOST_SOURCES][MOST_ELEMENTS * 8], result[MOST_ELEMENTS * 8];
    size_t size = rdl_type_size(e->type);
    reduce_source sources[MOST_SOURCES];
    for (int s = 0; s < e->source_count; s++) {
        for (size_t i = 0; i < MOST_ELEMENTS; i++)
            memcpy(inputs[s] + i * size, &e->inputs[s], size);
        sources[s] = (reduce_source){.data = inputs[s], .scalar = e->scalars[s]};
    }
    reduce_job job = {.type = e->type, .op = e->op, .ranks = e->ranks, .result = result};
    job.sources = sources;
    job.source_count = e->source_count;
    for (job.count = 1; job.count <= MOST_ELEMENTS; job.count++) {
        memset(result, 0x5a, sizeof result);
        unit->run(&job);
        for (size_t i = 0; i < job.count; i++)
            assert_memory_equal(result + i * size, &e->answer, size);
    }
}

static void expect(rdl_type type, rdl_op op, example e)
{
    e.type = type;
    e.op = op;
    for (size_t i = 0; reduce_unit_at(i); i++)
        expect_on_unit(reduce_unit_at(i), &e);
}

static void expect_in_every_rotation(rdl_type type, rdl_op op, example e)
{
    for (int turn = 0; turn < e.source_count; turn++) {
        example turned = e;
        for (int i = 0; i < e.source_count; i++)
            turned.inputs[i] = e.inputs[(i + turn) % e.source_count];
        expect(type, op, turned);
    }
}

static uint64_t f32(float value)
{
    return float_bits(value);
}

static uint64_t f64(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint64_t bf16(float exact)
{
    return float_bits(exact) >> 16;
}

static uint64_t negative(uint64_t magnitude)
{
    return 0 - magnitude;
}

/* Above 2^24 a float32 holds even integers only, and 2^24 + 1 rounds down. */
static void sums_follow_the_one_order(void **state)
{
    (void)state;
    const float big = 0x1p24f;
    /* ((big + 1) + (1 + 1)) - big. Left to right gives 0, and a split after three gives 1. */
    expect(RDL_FLOAT32, RDL_SUM,
           (example){INPUTS(f32(big), f32(1), f32(1), f32(1), f32(-big)), .answer = f32(2)});
    /* (big + 1) - big, where big + (1 - big) would be 1. */
    expect(RDL_FLOAT32, RDL_SUM, (example){INPUTS(f32(big), f32(1), f32(-big)), .answer = 0});
    /* The last two meet each other before they meet the first four. */
    expect(RDL_FLOAT32, RDL_SUM,
           (example){INPUTS(f32(big), 0, 0, 0, f32(1), f32(1)), .answer = f32(big + 2)});
}

static void narrow_floats_round_once(void **state)
{
    (void)state;
    expect_in_every_rotation(RDL_BFLOAT16, RDL_SUM,
                             (example){INPUTS(bf16(256), bf16(1), bf16(1)), .answer = bf16(258)});
    /* 65504 + 65504 overflows a float16, but not on its way to the average. */
    expect(RDL_FLOAT16, RDL_AVERAGE,
           (example){INPUTS(0x7bff, 0x7bff), .ranks = 2, .answer = 0x7bff});
    expect(RDL_FLOAT16, RDL_SUM, (example){INPUTS(0x7bff, 0x7bff), .answer = 0x7c00});
}

static void float8_saturates(void **state)
{
    (void)state;
    expect(RDL_FLOAT8_E4M3, RDL_SUM, (example){INPUTS(0x7e, 0x7e), .answer = 0x7e});
    expect(RDL_FLOAT8_E4M3, RDL_SUM, (example){INPUTS(0x7e, 0x7e, 0xfe, 0xfe), .answer = 0});
    expect(RDL_FLOAT8_E5M2, RDL_MIN, (example){INPUTS(0xfc /* -infinity */), .answer = 0xfb});
}

static void subnormals_are_kept(void **state)
{
    (void)state;
    for (rdl_type type = RDL_FLOAT16; type <= RDL_FLOAT8_E5M2; type++)
        expect(type, RDL_SUM, (example){INPUTS(1, 2), .answer = 3});
}

static void min_and_max_skip_nan_and_order_zeros(void **state)
{
    (void)state;
    const uint64_t signalling = 0x7f800001;
    expect_in_every_rotation(RDL_FLOAT32, RDL_MIN,
                             (example){INPUTS(f32(1), f32(NAN), f32(3), f32(4)), .answer = f32(1)});
    expect_in_every_rotation(RDL_FLOAT32, RDL_MAX,
                             (example){INPUTS(signalling, f32(NAN), f32(-3)), .answer = f32(-3)});
    expect_in_every_rotation(RDL_FLOAT64, RDL_MIN,
                             (example){INPUTS(f64(0.0), f64(-0.0)), .answer = f64(-0.0)});
    expect_in_every_rotation(RDL_FLOAT64, RDL_MAX,
                             (example){INPUTS(f64(0.0), f64(-0.0)), .answer = f64(0.0)});
    expect(RDL_FLOAT32, RDL_MIN, (example){INPUTS(f32(NAN), f32(NAN)), .answer = f32(NAN)});
}

static void integers_wrap_and_keep_their_sign(void **state)
{
    (void)state;
    expect(RDL_UINT8, RDL_SUM, (example){INPUTS(5, 253), .answer = 2});
    expect(RDL_INT32, RDL_SUM, (example){INPUTS(INT32_MAX, 1), .answer = 0x80000000});
    expect(RDL_UINT16, RDL_PRODUCT, (example){INPUTS(0xffff, 0xffff), .answer = 1});
    expect_in_every_rotation(RDL_UINT64, RDL_MIN, (example){INPUTS(0, UINT64_MAX), .answer = 0});
    expect_in_every_rotation(RDL_INT64, RDL_MAX, (example){INPUTS(0, negative(1)), .answer = 0});
    expect(RDL_INT16, RDL_AND, (example){INPUTS(0x0ff0, 0x00ff), .answer = 0x00f0});
    expect(RDL_INT16, RDL_OR, (example){INPUTS(0x0ff0, 0x00ff), .answer = 0x0fff});
    expect(RDL_INT16, RDL_XOR, (example){INPUTS(0x0ff0, 0x00ff), .answer = 0x0f0f});
}

static void averages_divide_the_sum(void **state)
{
    (void)state;
    /* 5 times the float nearest to a third is one step greater. */
    expect(RDL_FLOAT32, RDL_AVERAGE, (example){INPUTS(f32(5)), .ranks = 3, .answer = 0x3fd55555});
    expect(RDL_INT32, RDL_AVERAGE,
           (example){INPUTS(negative(3), negative(4)), .ranks = 2, .answer = negative(3)});
    expect(RDL_INT8, RDL_AVERAGE, (example){INPUTS(100, 100), .ranks = 2, .answer = negative(28)});
    expect(RDL_UINT8, RDL_AVERAGE, (example){INPUTS(100, 100), .ranks = 2, .answer = 100});
    expect(RDL_INT8, RDL_AVERAGE, (example){INPUTS(negative(128)), .ranks = 255, .answer = 0});
    expect(RDL_UINT8, RDL_AVERAGE, (example){INPUTS(255), .ranks = 256, .answer = 0});
    expect(RDL_UINT32, RDL_AVERAGE,
           (example){INPUTS(UINT32_MAX), .ranks = 100000, .answer = 42949});
}

static void each_source_has_its_own_scalar(void **state)
{
    (void)state;
    expect(RDL_INT8, REDUCE_PREMUL_SUM,
           (example){INPUTS(100, 7), .scalars = {3, negative(1)}, .answer = 37});
    /* 17 * 17 is no bfloat16, so rounding the product would give 0. */
    expect(
        RDL_BFLOAT16, REDUCE_PREMUL_SUM,
        (example){INPUTS(bf16(17), bf16(288)), .scalars = {bf16(17), bf16(-1)}, .answer = bf16(1)});
    /* 4097 * 4097 rounds down by 1, which a fused multiply-add would keep. */
    expect_in_every_rotation(
        RDL_FLOAT32, REDUCE_PREMUL_SUM,
        (example){INPUTS(f32(4097), f32(-4097)), .scalars = {f32(4097), f32(4097)}, .answer = 0});
}

static void types_and_operators_have_names(void **state)
{
    (void)state;
    assert_string_equal(rdl_type_name(RDL_BFLOAT16), "bfloat16");
    assert_int_equal(rdl_type_size(RDL_FLOAT8_E5M2), 1);
    assert_string_equal(rdl_op_name(RDL_XOR), "xor");
    assert_string_equal(reduce_op_name(REDUCE_PREMUL_SUM), "premul_sum");
    assert_null(rdl_op_name(REDUCE_PREMUL_SUM));
    assert_null(reduce_op_name((rdl_op)-1));
    assert_null(rdl_type_name((rdl_type)REDUCE_TYPE_COUNT));
    assert_int_equal(rdl_type_size((rdl_type)-1), 0);
}

static void the_scalar_unit_comes_last(void **state)
{
    (void)state;
    size_t count = 0;
    while (reduce_unit_at(count))
        count++;
    assert_in_range(count, 1, 3);
    assert_string_equal(reduce_unit_at(count - 1)->name, "scalar");
    assert_null(reduce_unit_at(SIZE_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_follow_the_one_order),
        cmocka_unit_test(narrow_floats_round_once),
        cmocka_unit_test(float8_saturates),
        cmocka_unit_test(subnormals_are_kept),
        cmocka_unit_test(min_and_max_skip_nan_and_order_zeros),
        cmocka_unit_test(integers_wrap_and_keep_their_sign),
        cmocka_unit_test(averages_divide_the_sum),
        cmocka_unit_test(each_source_has_its_own_scalar),
        cmocka_unit_test(types_and_operators_have_names),
        cmocka_unit_test(the_scalar_unit_comes_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
