#include "round.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reduce/inputs.h"
#include "reduce/units.h"

enum {
    FIELD_BYTES = 96 << 20
};

int round_create(void **state)
{
    team_round *r = calloc(1, sizeof *r);
    assert_non_null(r);
    r->memory = field_create(FIELD_BYTES);
    r->table_memory = pinned_create(sizeof *r->table);
    r->table = r->table_memory.host;
    uint32_t zero = 0;
    assert_ok(device->ops->alloc(device, sizeof zero, &r->counter));
    assert_ok(device->ops->copy_now(device, (uintptr_t)r->counter, (uintptr_t)&zero, sizeof zero));
    random_seed(1);
    *state = r;
    return 0;
}

int round_destroy(void **state)
{
    team_round *r = *state;
    assert_ok(device->ops->free(device, r->counter));
    pinned_destroy(r->table_memory);
    field_destroy(&r->memory);
    free(r);
    return 0;
}

static size_t element_size(const team_args *args)
{
    return args->work == TEAM_REDUCE ? reduce_types[args->type].size : 1;
}

static bool is_seated(const team_args *args, int rank)
{
    return args->seated >> rank & 1;
}

/* ---- Arranging ------------------------------------------------------------------------------ */

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The round is a part of the whole vector, so some owners have little or nothing in it. */
static void place_round(team_args *args)
{
    size_t size = element_size(args);
    args->first = random_below(2) ? 0 : random_below(100) * size;
    uint64_t whole = args->first + args->length + random_below(2) * random_below(100) * size;
    uint64_t ends[KERNEL_MAX_RANKS];
    for (int i = 0; i < args->ranks; i++)
        ends[i] = i == 0 ? whole : random_below(whole / size + 1) * size;
    qsort(ends, args->ranks, sizeof ends[0], ascending);
    for (int i = 0; i < args->ranks; i++)
        args->members[i].end = ends[i];
    args->block_bytes = whole;
    args->staged_stride = (args->length + 15) / 16 * 16;
}

static void fill_with_elements(team_round *r, size_t offset, uint64_t first_column)
{
    size_t size = element_size(&r->args);
    for (size_t i = 0; i < r->args.length / size; i++) {
        uint64_t element = random_element(r->args.type, first_column + i);
        memcpy(r->memory.expected + offset + i * size, &element, size);
    }
}

/* A common skew of SIZE_MAX gives each buffer its own. */
static void give_buffers(team_round *r, round_rank *rank, size_t skew)
{
    const team_args *args = &r->args;
    rank->staged = random_below(4) == 0;
    rank->stride = rank->staged ? args->staged_stride : args->block_bytes;
    size_t bytes =
        args->length + (args->work == TEAM_TRANSPOSE ? args->ranks - 1 : 0) * rank->stride;
    rank->input = rank->output =
        field_take(&r->memory, bytes, skew == SIZE_MAX ? random_below(256) : skew);
    if (!rank->staged && random_below(3) > 0)
        rank->output = field_take(&r->memory, bytes, skew == SIZE_MAX ? random_below(256) : skew);
}

static team_operands operands_of(const team_round *r, const round_rank *rank)
{
    uint64_t base = r->memory.address - (rank->staged ? 0 : r->args.first);
    return (team_operands){base + rank->input, base + rank->output, rank->scalar};
}

static void enrol(team_round *r, int index)
{
    const round_rank *rank = &r->ranks[index];
    team_operands *operands = &r->args.members[index].operands;
    *operands = operands_of(r, rank);
    r->args.staged |= (uint64_t)rank->staged << index;
    if (r->args.op == REDUCE_PREMUL_SUM && random_below(2)) {
        size_t offset = field_take(&r->memory, element_size(&r->args), random_below(8));
        memcpy(r->memory.expected + offset, &rank->scalar, element_size(&r->args));
        operands->scalar = r->memory.address + offset;
        r->args.scalar_indirect |= UINT64_C(1) << index;
    }
}

void round_arrange(team_round *r, const team_args *shape)
{
    team_args *args = &r->args;
    *args = *shape;
    args->seated &= UINT64_MAX >> (64 - args->ranks);
    /* A launch without seats has no use for the table. */
    args->table = args->seated ? r->table_memory.address : 0;
    args->counter = (uintptr_t)r->counter;
    args->call = random_bits();
    args->tag = (uint32_t)random_bits() >> SEAT_TAG_SHIFT;
    args->root = (uint8_t)random_below(args->ranks);
    args->last_round = (uint8_t)random_below(2);
    place_round(args);

    size_t skews[] = {0, 0, random_below(32) * element_size(args), random_below(256), SIZE_MAX};
    size_t skew = skews[random_below(5)];
    uint64_t column = random_bits();
    r->memory.used = 0;
    for (int i = 0; i < args->ranks; i++) {
        give_buffers(r, &r->ranks[i], skew);
        /* The kinds of element repeat with the column, so scalars are of one kind too. */
        r->ranks[i].scalar = random_element(args->type, column - 1);
        if (args->work == TEAM_REDUCE)
            fill_with_elements(r, r->ranks[i].input, column);
        if (!is_seated(args, i))
            enrol(r, i);
    }
}

void round_arrive(team_round *r)
{
    field_upload(&r->memory);
    for (int i = 0; i < r->args.ranks; i++) {
        if (!is_seated(&r->args, i))
            continue;
        team_operands operands = operands_of(r, &r->ranks[i]);
        uint64_t seat = r->args.table + offsetof(team_table, seats) + i * sizeof(team_seat);
        uint32_t flag = r->args.tag << SEAT_TAG_SHIFT | SEAT_ARRIVED;
        device_signal signals[] = {
            {DEVICE_WRITE_64, seat + offsetof(team_seat, operands.input), operands.input},
            {DEVICE_WRITE_64, seat + offsetof(team_seat, operands.output), operands.output},
            {DEVICE_WRITE_64, seat + offsetof(team_seat, operands.scalar), operands.scalar},
            {DEVICE_WRITE_32, seat, r->ranks[i].staged ? flag | SEAT_STAGED : flag},
        };
        assert_ok(device->ops->signal(device, signals, 4, stream));
    }
    synchronize();
}

/* ---- The model ------------------------------------------------------------------------------ */

static bool is_party(const team_args *args, team_party party, int rank, int owner)
{
    return party == TEAM_ALL || rank == (party == TEAM_ROOT ? args->root : owner);
}

static void reduce_element(const team_round *r, size_t at, void *result)
{
    reduce_source sources[KERNEL_MAX_RANKS];
    for (int i = 0; i < r->args.ranks; i++)
        sources[i] = (reduce_source){.data = r->memory.expected + r->ranks[i].input + at,
                                     .scalar = r->ranks[i].scalar};
    reduce_unit_scalar.run(&(reduce_job){.type = r->args.type,
                                         .op = r->args.op,
                                         .ranks = r->args.ranks,
                                         .source_count = r->args.ranks,
                                         .sources = sources,
                                         .count = 1,
                                         .result = result});
}

/* Where a reduction gives NaN, any NaN that the kernel wrote is what was expected. */
static void expect_element(team_round *r, size_t offset, uint64_t element)
{
    size_t size = element_size(&r->args);
    uint64_t found = 0;
    memcpy(&found, r->memory.found + offset, size);
    if (r->args.work == TEAM_REDUCE && is_nan(r->args.type, element) && is_nan(r->args.type, found))
        element = found;
    memcpy(r->memory.expected + offset, &element, size);
}

static void model_segments(team_round *r)
{
    const team_args *args = &r->args;
    int owner = 0;
    for (size_t at = 0; at < args->length; at += element_size(args)) {
        while (args->members[owner].end <= args->first + at)
            owner++;
        uint64_t element = 0;
        int giver = args->from == TEAM_ROOT ? args->root : owner;
        if (args->work == TEAM_REDUCE)
            reduce_element(r, at, &element);
        else
            element = r->memory.expected[r->ranks[giver].input + at];
        for (int i = 0; i < args->ranks; i++)
            if (is_party(args, args->to, i, owner))
                expect_element(r, r->ranks[i].output + at, element);
    }
}

static void model_transpose(team_round *r)
{
    unsigned char *before = malloc(r->memory.used);
    assert_non_null(before);
    memcpy(before, r->memory.expected, r->memory.used);
    for (int from = 0; from < r->args.ranks; from++)
        for (int to = 0; to < r->args.ranks; to++)
            memcpy(r->memory.expected + r->ranks[to].output + from * r->ranks[to].stride,
                   before + r->ranks[from].input + to * r->ranks[from].stride, r->args.length);
    free(before);
}

static void model_release(const team_round *r, team_table *table)
{
    table->rounds++;
    if (r->args.last_round)
        table->completed = r->args.call;
    for (int i = 0; i < r->args.ranks; i++)
        if (is_seated(&r->args, i) && (r->args.last_round || r->ranks[i].staged))
            table->seats[i].flag.value = SEAT_RELEASED;
        else if (r->args.work == TEAM_ROUTE)
            table->seats[i].flag.value = 0;
}

/* ---- Checking ------------------------------------------------------------------------------- */

static void launch(team_round *r)
{
    assert_ok(device->ops->launch_team(device, &r->args, stream));
    field_download(&r->memory);
}

static void compare(const team_round *r, const team_table *table)
{
    const team_args *a = &r->args;
    char context[256];
    (void)snprintf(context, sizeof context,
                   "work %d from %d to %d, %s %s, %d ranks (seated 0x%llx), %zu bytes, %u blocks",
                   a->work, a->from, a->to, rdl_type_name(a->type), reduce_op_name(a->op), a->ranks,
                   (unsigned long long)a->seated, (size_t)a->length, a->max_blocks);
    field_compare(&r->memory, context);
    r->table->conduct = table->conduct; /* only the cpu kernel tells it */
    if (memcmp(r->table, table, sizeof *table) != 0)
        print_error("%s: the table is wrong\n", context);
    assert_memory_equal(r->table, table, sizeof *table);
    uint32_t counter = 1;
    assert_ok(device->ops->copy_now(device, (uintptr_t)&counter, a->counter, sizeof counter));
    assert_int_equal(counter, 0);
}

void round_expect_work(team_round *r)
{
    team_table table = *r->table;
    launch(r);
    if (r->args.work == TEAM_TRANSPOSE)
        model_transpose(r);
    else
        model_segments(r);
    if (r->args.seated)
        model_release(r, &table);
    compare(r, &table);
}

void round_expect_no_work(team_round *r, uint32_t stray)
{
    team_table table = *r->table;
    table.stray = stray;
    launch(r);
    compare(r, &table);
}
