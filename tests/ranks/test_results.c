/* Results that can be worked out on paper, and that other libraries have got wrong. */
#include <math.h>
#include <string.h>

#include "harness/memory.h"
#include "property/oracle.h"

enum {
    ARRIVED = 0 /* a mark */
};

/* Every element of a vector is `input`, and must become `expected`. */
static void check_reduces(rank *me, call c, uint64_t input, uint64_t expected, void *buffer)
{
    unsigned char inputs[129 * sizeof input];
    unsigned char results[sizeof inputs];
    size_t width = rdl_type_size(c.type);
    for (size_t i = 0; i < c.count; i++) {
        memcpy(inputs + i * width, &input, width);
        memcpy(results + i * width, &expected, width);
    }
    set_context("%s of %zu %s", rdl_op_name(c.op), c.count, rdl_type_name(c.type));
    transfer(me, buffer, inputs, c.count * width);
    CHECK_OK(make_call(me, c, buffer, buffer));
    CHECK_HOLDS(me, buffer, results, c.count * width);
}

static void check_every_rotation(rank *me, call c, const double *inputs, double expected)
{
    void *buffer = allocate(me, c.count * rdl_type_size(c.type));
    for (int turn = 0; turn < me->size; turn++)
        check_reduces(me, c, oracle_encode(c.type, inputs[(me->index + turn) % me->size]),
                      oracle_encode(c.type, expected), buffer);
}

static void bfloat16_rounds_once(rank *me)
{
    call sum = {RDL_ALL_REDUCE, 33, RDL_BFLOAT16, .op = RDL_SUM};
    check_every_rotation(me, sum, (double[]){256, 1, 1}, 258);
}

static void min_and_max_skip_nan(rank *me)
{
    for (rdl_type type = RDL_FLOAT16; type <= RDL_FLOAT8_E5M2; type++) {
        const double inputs[] = {1, NAN, 3, 4};
        check_every_rotation(me, (call){RDL_ALL_REDUCE, 33, type, .op = RDL_MIN}, inputs, 1);
        check_every_rotation(me, (call){RDL_ALL_REDUCE, 33, type, .op = RDL_MAX}, inputs, 4);
    }
}

static void unsigned_integers_wrap_and_compare(rank *me)
{
    void *buffer = allocate(me, 129 * sizeof(uint64_t));
    for (size_t count = 1; count <= 129; count++) {
        call sum = {RDL_ALL_REDUCE, count, RDL_UINT8, .op = RDL_SUM};
        call min = {RDL_ALL_REDUCE, count, RDL_UINT64, .op = RDL_MIN};
        check_reduces(me, sum, me->index ? 253 : 5, 2, buffer);
        check_reduces(me, min, me->index ? UINT64_MAX : 0, 0, buffer);
    }
}

/* As when a model's batch grows: the same row, in longer vectors that take other algorithms. */
static void a_row_has_the_same_bits_wherever_it_lies(rank *me)
{
    static const size_t spans[][2] = {{0, 256}, {1, 300}, {4099, 9000}, {500001, 700001}};
    uint16_t row[256];
    uint16_t first[LENGTH(row)];
    uint16_t *vector = (uint16_t *)allocate_floats(me, 350001, 0);
    for (size_t i = 0; i < LENGTH(row); i++)
        row[i] = (uint16_t)oracle_encode(RDL_BFLOAT16, tan((double)(i * 7 + me->index) * 1.57));
    for (size_t i = 0; i < LENGTH(spans); i++) {
        call sum = {RDL_ALL_REDUCE, spans[i][1], RDL_BFLOAT16, .op = RDL_SUM};
        transfer(me, vector + spans[i][0], row, sizeof row);
        CHECK_OK(make_call(me, sum, vector, vector));
        if (i == 0)
            transfer(me, first, vector, sizeof first);
        CHECK_HOLDS(me, vector + spans[i][0], first, sizeof first);
    }
}

static void a_barrier_waits_for_every_rank(rank *me)
{
    for (int late = 0; late < me->size; late++) {
        if (me->index == late)
            sleep_seconds(0.01);
        mark(ARRIVED);
        CHECK_OK(settle(me, rdl_barrier(me->comm, me->stream)));
        CHECK(marks(ARRIVED) >= (late + 1) * me->size);
    }
}

static void a_premultiplied_sum_is_for_one_type_until_destroyed(rank *me)
{
    const float half = 0.5F;
    float *values = own_floats(me, 10);
    call sum = {RDL_ALL_REDUCE, 10, .type = RDL_INT32};
    CHECK_REFUSED(rdl_op_create_premul_sum(me->comm, NULL, RDL_FLOAT32, RDL_SCALAR_HOST, &sum.op));
    CHECK_OK(rdl_op_create_premul_sum(me->comm, &half, RDL_FLOAT32, RDL_SCALAR_HOST, &sum.op));
    CHECK_REFUSED(make_call(me, sum, values, values));
    sum.type = RDL_FLOAT32;
    CHECK_OK(make_call(me, sum, values, values));
    CHECK_OK(rdl_op_destroy(me->comm, sum.op));
    CHECK_REFUSED(make_call(me, sum, values, values));
    CHECK_REFUSED(rdl_op_destroy(me->comm, sum.op));
    CHECK_REFUSED(rdl_op_destroy(me->comm, RDL_SUM));
    CHECK_FLOATS(me, values, 10, triangle(me->size) / 2);
}

static void blocks_may_interleave_but_not_overlap(rank *me)
{
    static const size_t counts[] = {1, 1};
    static const size_t even[] = {0, 2};
    static const size_t shifted[] = {1, 5};
    const float own = (float)me->index + 1;
    float *values = allocate_copy(me, (const float[]){own, 0, own, 0, 0, 0, 0}, 7 * sizeof own);
    CHECK_REFUSED(rdl_all_to_all_v(me->comm, values, counts, even, values + 1, counts, shifted,
                                   RDL_FLOAT32, me->stream));
    CHECK_ERROR_SAYS("overlap");
    CHECK_OK(settle(me, rdl_all_to_all_v(me->comm, values, counts, even, values + 1, counts, even,
                                         RDL_FLOAT32, me->stream)));
    CHECK_HOLDS(me, values, ((const float[]){own, 1, own, 2}), 4 * sizeof own);
}

static const scenario scenarios[] = {
    {SCENARIO(blocks_may_interleave_but_not_overlap, EVERYWHERE, PROCESSES, 2)},
    {SCENARIO(bfloat16_rounds_once, EVERYWHERE, PROCESSES, 3)},
    {VARIANT("bfloat16_rounds_once/tree", bfloat16_rounds_once, HOST, PROCESSES, 3),
     .settings = "algorithm=tree"},
    {SCENARIO(min_and_max_skip_nan, EVERYWHERE, PROCESSES, 4)},
    {SCENARIO(unsigned_integers_wrap_and_compare, EVERYWHERE, PROCESSES, 2)},
    {SCENARIO(a_row_has_the_same_bits_wherever_it_lies, EVERYWHERE, PROCESSES | THREADS, 5)},
    {SCENARIO(a_barrier_waits_for_every_rank, EVERYWHERE, CONCURRENT, 2, 5)},
    {VARIANT("a_barrier_waits_for_every_rank/tree", a_barrier_waits_for_every_rank, HOST, PROCESSES,
             2, 5),
     .settings = "algorithm=tree"},
    {SCENARIO(a_premultiplied_sum_is_for_one_type_until_destroyed, HOST | CPU, PROCESSES, 2)},
};

SUITE(results, scenarios);
