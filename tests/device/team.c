/* The team kernel, against the scalar reference. */
#include <math.h>
#include <string.h>

#include "reduce/element.h"
#include "reduce/inputs.h"
#include "round.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Either side of each kernel's capacity, and of each level of the tree. */
static const uint8_t team_sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 27, 33, 63, 64};

static void run(team_round *r, team_args shape)
{
    round_arrange(r, &shape);
    round_arrive(r);
    round_expect_work(r);
}

/* From under one packet to a few blocks' worth, which is less for a larger team. */
static team_args random_shape(team_work work, uint8_t ranks, size_t element_bytes)
{
    size_t limit = random_below(4) ? 600 : 80000 / (ranks + 1u);
    return (team_args){.work = work,
                       .ranks = ranks,
                       .length = (1 + random_below(limit / element_bytes)) * element_bytes,
                       .seated = random_below(2) ? random_bits() : 0,
                       .max_blocks = (uint32_t)random_below(3)};
}

static bool takes(rdl_type type, rdl_op op)
{
    return !reduce_types[type].is_float || op < RDL_AND || op > RDL_XOR;
}

static void reduces_every_type_with_every_operator(void **state)
{
    for (int type = 0; type < REDUCE_TYPE_COUNT; type++)
        for (int op = 0; op < REDUCE_OP_COUNT; op++)
            for (size_t i = 0; i < COUNT_OF(team_sizes) && takes(type, op); i++) {
                team_args shape = random_shape(TEAM_REDUCE, team_sizes[i], reduce_types[type].size);
                shape.type = (uint8_t)type;
                shape.op = (uint8_t)op;
                shape.to = (uint8_t)random_below(3);
                run(*state, shape);
            }
}

static void keeps_the_order_for_every_team_size(void **state)
{
    for (int ranks = 1; ranks <= KERNEL_MAX_RANKS; ranks++)
        run(*state, (team_args){.type = RDL_FLOAT32, .ranks = (uint8_t)ranks, .length = 4096});
}

/* The second rank's values change slowest, so that 8-bit types meet in every pair. */
static void run_all_bit_patterns(team_round *r, rdl_type type, rdl_op op)
{
    size_t size = reduce_types[type].size;
    round_arrange(r, &(team_args){.type = type, .op = op, .ranks = 2, .length = 65536 * size});
    for (size_t i = 0; i < 65536; i++) {
        memcpy(r->memory.expected + r->ranks[0].input + i * size, &i, size);
        if (size == 1)
            r->memory.expected[r->ranks[1].input + i] = (unsigned char)(i >> 8);
    }
    round_arrive(r);
    round_expect_work(r);
}

static void widens_and_rounds_every_narrow_float(void **state)
{
    const rdl_type types[] = {RDL_FLOAT16, RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_FLOAT8_E5M2};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (rdl_op op = RDL_SUM; op <= RDL_AVERAGE; op++)
            run_all_bit_patterns(*state, types[i], op);
}

static void widens_alone(void **state)
{
    const rdl_type types[] = {RDL_FLOAT16, RDL_BFLOAT16, RDL_FLOAT8_E4M3, RDL_FLOAT8_E5M2};
    field *f = &((team_round *)*state)->memory;
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        rdl_type type = types[i / 2];
        size_t size = reduce_types[type].size;
        uint32_t count = i % 2 ? 65537 : 3;
        f->used = 0;
        size_t input = field_take(f, count * size, size);
        size_t output = field_take(f, count * sizeof(float), sizeof(float));
        for (uint32_t element = 0; element < count; element++)
            memcpy(f->expected + input + element * size, &element, size);
        field_upload(f);
        team_args args = {.work = TEAM_WIDEN,
                          .type = (uint8_t)type,
                          .ranks = 1,
                          .length = count * size,
                          .members = {{.operands = {f->address + input, f->address + output}}}};
        assert_ok(device->ops->launch_team(device, &args, stream));
        field_download(f);
        for (uint32_t element = 0; element < count; element++) {
            size_t at = output + element * sizeof(float);
            float wide = element_widen(type, element & ((1u << 8 * size) - 1));
            float found = 0;
            memcpy(&found, f->found + at, sizeof found);
            memcpy(f->expected + at, isnan(wide) && isnan(found) ? &found : &wide, sizeof wide);
        }
        field_compare(f, "widening");
    }
}

static void copies_between_any_parties(void **state)
{
    for (int from = TEAM_ROOT; from <= TEAM_OWNER; from++)
        for (int to = TEAM_ALL; to <= TEAM_OWNER; to++)
            for (size_t i = 0; i < 3 * COUNT_OF(team_sizes); i++) {
                team_args shape = random_shape(TEAM_COPY, team_sizes[i / 3], 1);
                shape.from = (uint8_t)from;
                shape.to = (uint8_t)to;
                run(*state, shape);
            }
}

static void transposes(void **state)
{
    for (size_t i = 0; i < 5 * COUNT_OF(team_sizes); i++)
        run(*state, random_shape(TEAM_TRANSPOSE, team_sizes[i / 5], random_below(2) ? 1 : 16));
}

/* Routes of any alignment, a few of which have an end that opts out or is shorter. */
static void run_routes(team_round *r, uint8_t ranks, size_t most_bytes, uint16_t max_blocks)
{
    field *f = &r->memory;
    size_t count = (size_t)ranks * ranks;
    round_arrange(r, &(team_args){.work = TEAM_ROUTE,
                                  .ranks = ranks,
                                  .seated = ~UINT64_C(1),
                                  .max_blocks = max_blocks});
    size_t table = field_take(f, count * sizeof(team_route), 0);
    team_route *routes = (team_route *)(void *)(f->expected + table);
    for (team_route *route = routes; route < routes + count; route++) {
        size_t bytes = random_below(random_below(4) ? most_bytes : 40);
        route_end *ends[] = {&route->from, &route->to};
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            *ends[i] =
                (route_end){f->address + field_take(f, bytes, random_below(2) * random_below(256)),
                            random_below(8) ? bytes : random_below(2) * bytes / 2};
    }
    r->args.routes = f->address + table;
    r->args.last_round = true;
    r->table->seats[0].flag.value = SEAT_OFFERING;
    round_arrive(r);
    for (const team_route *route = routes; route < routes + count; route++)
        memcpy(f->expected + (route->to.address - f->address),
               f->expected + (route->from.address - f->address),
               route->from.bytes < route->to.bytes ? route->from.bytes : route->to.bytes);
    round_expect_work(r);
}

static void follows_routes(void **state)
{
    for (size_t i = 1; i < COUNT_OF(team_sizes); i++)
        run_routes(*state, team_sizes[i], team_sizes[i] < 20 ? 30000 : 600, (uint16_t)(i % 3 * 2));
    run_routes(*state, 2, 10 << 20, 0);
}

static void fills_the_whole_device(void **state)
{
    run(*state, (team_args){.type = RDL_FLOAT32, .ranks = 2, .length = 6 << 20, .seated = 2});
    run(*state, (team_args){.type = RDL_FLOAT64, .ranks = 5, .length = 4 << 20, .to = TEAM_OWNER});
    run(*state,
        (team_args){
            .work = TEAM_COPY, .from = TEAM_OWNER, .ranks = 2, .length = 5 << 20, .seated = 3});
    run(*state, (team_args){.work = TEAM_TRANSPOSE, .ranks = 3, .length = 2 << 20, .seated = 6});
}

static void a_barrier_only_releases(void **state)
{
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++)
        run(*state, (team_args){.work = i % 3, .ranks = team_sizes[i], .seated = ~UINT64_C(1)});
}

/* With one block and with several, which learn of the table in different ways. */
static const uint64_t refused_lengths[] = {0, 256, 40000};

static void a_failed_table_stops_the_round(void **state)
{
    team_round *r = *state;
    r->table->failed = 1;
    for (size_t i = 0; i < COUNT_OF(refused_lengths); i++) {
        round_arrange(r, &(team_args){.ranks = 3, .length = refused_lengths[i], .seated = 6});
        round_arrive(r);
        round_expect_no_work(r, 0);
    }
}

static void a_stray_tag_names_its_rank(void **state)
{
    team_round *r = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(refused_lengths); i++) {
        uint8_t ranks = i % 2 ? 4 : KERNEL_MAX_RANKS;
        uint32_t stray = 1 + (uint32_t)random_below(ranks - 1u);
        round_arrange(
            r,
            &(team_args){.ranks = ranks, .length = refused_lengths[i / 2], .seated = ~UINT64_C(1)});
        round_arrive(r);
        r->table->seats[stray].flag.value ^= 1u << (SEAT_TAG_SHIFT + 5 * i);
        round_expect_no_work(r, stray + 1);
    }
}

static void a_release_leaves_an_abort_standing(void **state)
{
    team_round *r = *state;
    round_arrange(r, &(team_args){.ranks = 2, .length = 64, .seated = 2});
    r->args.last_round = true;
    r->table->seats[1].flag.aborted = 1;
    round_arrive(r);
    round_expect_work(r);
    assert_int_equal(r->table->seats[1].flag.aborted, 1);
}

#define ROUND_TEST(name) cmocka_unit_test_setup_teardown(name, round_create, round_destroy)

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        ROUND_TEST(reduces_every_type_with_every_operator),
        ROUND_TEST(keeps_the_order_for_every_team_size),
        ROUND_TEST(widens_and_rounds_every_narrow_float),
        ROUND_TEST(widens_alone),
        ROUND_TEST(copies_between_any_parties),
        ROUND_TEST(transposes),
        ROUND_TEST(follows_routes),
        ROUND_TEST(fills_the_whole_device),
        ROUND_TEST(a_barrier_only_releases),
        ROUND_TEST(a_failed_table_stops_the_round),
        ROUND_TEST(a_stray_tag_names_its_rank),
        ROUND_TEST(a_release_leaves_an_abort_standing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
