#include "measure/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/clock.h"
#include "common/fail.h"
#include "measure/json.h"
#include "measure/pattern.h"

#define EVERY_OPERATION ((1U << OPERATION_COUNT) - 1)

const char *const plan_device_names[] = {"cpu", "cpu-stream", "cuda", "hip", NULL};
const char *const plan_ranks_as_names[] = {"processes", "threads", "group", NULL};
const char *const plan_streams_names[] = {"shared", "separate", NULL};
const char *const plan_memory_names[] = {"ordinary", "alloc", "fresh", "pool", "pinned", NULL};
const char *const plan_between_names[] = {"none", "sync", "kernel", NULL};
const char *const plan_floor_names[] = {"copy", "loop", "socket", "switch", NULL};

const char plan_call_help[] =
    "  OPERATION...       all_reduce (the default), reduce, broadcast, all_gather, all_gather_v,\n"
    "                     reduce_scatter, gather, scatter, all_to_all, all_to_all_v, barrier,\n"
    "                     sendrecv, or all\n"
    "  --type TYPE        int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16,\n"
    "                     bfloat16, float32 (the default), float64, float8_e4m3 or float8_e5m2\n"
    "  --op OP            sum (the default), product, min, max, average, and, or, xor\n"
    "  --sizes LIST       such as 8,64K,16MiB; or else a range:\n"
    "  --min SIZE, --max SIZE, --factor N\n"
    "  --in-place         use one buffer for input and output\n"
    "  --memory KIND      ordinary (the default); on the host, alloc (rdl_alloc); on a device,\n"
    "                     fresh (new buffers for each call); on cuda, pool or pinned\n"
    "  --algorithm NAME   force Roundel's algorithm (`roundel info` lists them)\n"
    "  --time TIME        about how long to measure each size (200ms)\n"
    "  --batches N        the fewest batches at each size, however long they take (5)\n"
    "  --json             print JSON in place of the table\n"
    "  --cells LIST       calls such as reduce:bfloat16:64K, in place of operations and sizes;\n"
    "                     prints a line for each, which bench/compare.py reads\n"
    "  --floors LIST      with --cells, also time these: copy, loop, socket or switch\n";

const char plan_place_help[] =
    "  -n N               the number of ranks (2, or as many as a launcher started)\n"
    "  --device KIND      cpu (the default: blocking calls on host memory), cuda, hip, or\n"
    "                     cpu-stream (calls in stream order, on the device that needs no GPU)\n"
    "  --devices N        deal the ranks to this many devices (1)\n"
    "  --ranks-as KIND    processes (the default), threads, or group (one thread drives all)\n"
    "  --streams KIND     for a group: one shared stream (the default), or separate ones\n"
    "  --between WHAT     on a device, after each call: none (the default), sync, or kernel\n";

typedef struct alias {
    const char *typed;
    const char *meant;
} alias;

/* What users of NCCL, MPI and PyTorch call the same things. */
static const alias aliases[] = {
    {"half", "float16"},     {"fp16", "float16"},    {"f16", "float16"}, {"bf16", "bfloat16"},
    {"float", "float32"},    {"fp32", "float32"},    {"f32", "float32"}, {"double", "float64"},
    {"fp64", "float64"},     {"f64", "float64"},     {"int", "int32"},   {"e4m3", "float8_e4m3"},
    {"e5m2", "float8_e5m2"}, {"prod", "product"},    {"avg", "average"}, {"mean", "average"},
    {"bcast", "broadcast"},  {"rdl_alloc", "alloc"}, {"gpu", "cuda"},    {"rocm", "hip"},
    {"host", "cpu"},
};

static int choose_loosely(const char *what, const char *text, const char *const *choices)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        for (int choice = 0; parse_is_name(text, aliases[i].typed) && choices[choice]; choice++)
            if (parse_is_name(aliases[i].meant, choices[choice]))
                return choice;
    return choose(what, text, choices);
}

plan plan_defaults(void)
{
    return (plan){.type = RDL_FLOAT32,
                  .op = RDL_SUM,
                  .min_bytes = 8,
                  .max_bytes = (size_t)128 << 20,
                  .factor = 4,
                  .time_per_size = 200 * MILLISECOND,
                  .least_batches = 5,
                  .device_count = 1};
}

static rdl_type read_type(const char *text)
{
    const char *names[RDL_FLOAT8_E5M2 + 2] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(names); i++)
        names[i] = rdl_type_name((rdl_type)i);
    return (rdl_type)choose_loosely("--type", text, names);
}

static void set_op(plan *wanted, const char *text)
{
    const char *names[RDL_XOR + 2] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(names); i++)
        names[i] = rdl_op_name((rdl_op)i);
    wanted->op = (rdl_op)choose_loosely("--op (the reduction's operator)", text, names);
}

/* OPERATION_COUNT stands for all. */
static int read_operation(const char *text)
{
    const char *names[OPERATION_COUNT + 2] = {[OPERATION_COUNT] = "all"};
    for (int i = 0; i < OPERATION_COUNT; i++)
        names[i] = operation_name((rdl_collective)i);
    return choose_loosely("the operation", text, names);
}

static void add_operation(plan *wanted, const char *text)
{
    int chosen = read_operation(text);
    wanted->operations |= chosen == OPERATION_COUNT ? EVERY_OPERATION : 1U << chosen;
}

static size_t read_size(const char *option, const char *text)
{
    uint64_t bytes = 0;
    if (!parse_size(text, &bytes) || bytes == 0 || bytes > UINT64_C(1) << 40)
        refuse("%s has \"%s\", but needs a size from 1 byte to 1 TiB, such as 64K", option, text);
    return bytes;
}

static void add_size(plan *wanted, const char *text)
{
    if (wanted->size_count == MOST_SIZES)
        refuse("--sizes takes at most %d sizes", MOST_SIZES);
    if (text[0] == '0' && strspn(text, "0123456789") == 3)
        refuse("--sizes has \"%s\": commas part sizes, so write thousands without them", text);
    wanted->sizes[wanted->size_count++] = read_size("--sizes", text);
}

static void add_cell(plan *wanted, const char *text)
{
    char operation[32];
    char type[32];
    char size[32];
    if (sscanf(text, "%31[^:]:%31[^:]:%31[^\n]", operation, type, size) != 3 ||
        read_operation(operation) == OPERATION_COUNT)
        refuse("--cells has \"%s\", but needs OPERATION:TYPE:SIZE, with one operation", text);
    if (wanted->cell_count == MOST_CELLS)
        refuse("--cells takes at most %d calls", MOST_CELLS);
    wanted->cells[wanted->cell_count++] = (cell){(rdl_collective)read_operation(operation),
                                                 read_type(type), read_size("--cells", size)};
    wanted->cells_listed = true;
}

static void add_floor(plan *wanted, const char *text)
{
    wanted->floors |= 1U << choose("--floors", text, plan_floor_names);
}

static void add_each(plan *wanted, const char *list, void (*add)(plan *, const char *))
{
    char *copy = memcpy(allocate(strlen(list) + 1, 1), list, strlen(list));
    char *rest = NULL;
    if (list[strspn(list, ", ")] == '\0')
        refuse("the list \"%s\" is empty", list);
    for (char *item = strtok_r(copy, ",", &rest); item; item = strtok_r(NULL, ",", &rest))
        if (!parse_is_blank(item))
            add(wanted, item);
    free(copy);
}

/* Through the environment, which reaches every communicator and every rank that we start. */
static void set_algorithm(const char *name)
{
    rdl_config *config = NULL;
    must(rdl_config_create(&config));
    if (rdl_config_set(config, "algorithm", name) != RDL_OK)
        refuse("%s", rdl_last_error());
    rdl_config_destroy(config);
    setenv("ROUNDEL_ALGORITHM", name, 1);
}

static bool read_range_option(plan *wanted, args *line)
{
    const char *text = NULL;
    if (args_quantity(line, "min", &text))
        wanted->min_bytes = read_size("--min", text);
    else if (args_quantity(line, "max", &text))
        wanted->max_bytes = read_size("--max", text);
    else if (!args_integer(line, "factor", 2, 1 << 20, &wanted->factor))
        return false;
    wanted->range_given = true;
    return true;
}

bool plan_read_call_option(plan *wanted, args *line)
{
    const char *text = NULL;
    if (!args_at_option(line))
        add_each(wanted, *line->next++, add_operation);
    else if (args_text(line, "operation", &text))
        add_each(wanted, text, add_operation);
    else if (args_text(line, "type", &text))
        wanted->type = read_type(text);
    else if (args_text(line, "op", &text))
        set_op(wanted, text);
    else if (args_quantity(line, "sizes", &text) || args_quantity(line, "size", &text))
        add_each(wanted, text, add_size);
    else if (args_text(line, "cells", &text))
        add_each(wanted, text, add_cell);
    else if (args_text(line, "floors", &text))
        add_each(wanted, text, add_floor);
    else if (args_text(line, "memory", &text))
        wanted->memory = choose_loosely("--memory", text, plan_memory_names);
    else if (args_text(line, "algorithm", &text))
        set_algorithm(text);
    else if (args_flag(line, "in-place"))
        wanted->in_place = true;
    else if (args_flag(line, "json"))
        wanted->json = true;
    else
        return read_range_option(wanted, line) ||
               args_integer(line, "batches", 1, MOST_BATCHES, &wanted->least_batches) ||
               args_duration(line, "time", &wanted->time_per_size);
    return true;
}

bool plan_read_place_option(plan *wanted, args *line)
{
    const char *text = NULL;
    if (args_text(line, "device", &text)) {
        wanted->device = choose_loosely("--device", text, plan_device_names);
        return true;
    }
    return args_rank_count(line, &wanted->ranks) ||
           args_integer(line, "devices", 1, 64, &wanted->device_count) ||
           args_choice(line, "ranks-as", plan_ranks_as_names, &wanted->ranks_as) ||
           args_choice(line, "streams", plan_streams_names, &wanted->streams) ||
           args_choice(line, "between", plan_between_names, &wanted->between);
}

static void fill_sizes(plan *wanted)
{
    if (wanted->size_count && wanted->range_given)
        refuse("give either --sizes or a range with --min, --max and --factor");
    if (wanted->size_count)
        return;
    if (wanted->min_bytes > wanted->max_bytes)
        refuse("--min (%zu bytes) is above --max (%zu bytes)", wanted->min_bytes,
               wanted->max_bytes);
    for (size_t size = wanted->min_bytes; size <= wanted->max_bytes; size *= (size_t)wanted->factor)
        wanted->sizes[wanted->size_count++] = size;
}

static void fill_cells(plan *wanted)
{
    if (!wanted->operations)
        wanted->operations = 1U << RDL_ALL_REDUCE;
    fill_sizes(wanted);
    for (rdl_collective operation = 0; operation <= SENDRECV; operation++)
        for (int i = 0; plan_includes(wanted, operation) && i < wanted->size_count; i++)
            wanted->cells[wanted->cell_count++] = (cell){operation, wanted->type, wanted->sizes[i]};
}

static void adopt_cells(plan *wanted)
{
    if (wanted->operations || wanted->size_count || wanted->range_given || wanted->json)
        refuse("--cells goes without operations, sizes and --json");
    for (int i = 0; i < wanted->cell_count; i++)
        wanted->operations |= 1U << wanted->cells[i].operation;
}

static void check_floors(const plan *wanted)
{
    if (wanted->floors && !wanted->cells_listed)
        refuse("--floors needs --cells");
    if (wanted->floors && (wanted->in_place || wanted->ranks_as != AS_PROCESSES))
        refuse("--floors needs ranks that are processes, and calls that are not in place");
    if (wanted->floors & (1U << FLOOR_LOOP | 1U << FLOOR_SOCKET) && wanted->device != ON_HOST)
        refuse("the floors loop and socket need --device cpu");
    if (wanted->floors & 1U << FLOOR_SWITCH && wanted->between == BETWEEN_NONE)
        refuse("the floor switch needs --between");
}

static void check_place(const plan *wanted)
{
    bool on_host = wanted->device == ON_HOST;
    bool on_cuda = wanted->device == ON_CUDA;
    if (wanted->memory == MEMORY_ALLOC && !on_host)
        refuse("--memory alloc needs --device cpu");
    if (wanted->memory == MEMORY_FRESH && on_host)
        refuse("--memory fresh needs --device cuda, hip or cpu-stream");
    if (wanted->memory >= MEMORY_POOL && !on_cuda)
        refuse("--memory %s needs --device cuda", plan_memory_names[wanted->memory]);
    if (wanted->between == BETWEEN_SYNC && on_host)
        refuse("--between sync needs --device cuda, hip or cpu-stream: other calls block anyway");
    if (wanted->between == BETWEEN_KERNEL && !on_cuda)
        refuse("--between kernel needs --device cuda");
    if (wanted->device_count > 1 && on_host)
        refuse("--devices needs --device cuda, hip or cpu-stream");
    if (wanted->streams == STREAMS_SEPARATE && (wanted->ranks_as != AS_GROUP || on_host))
        refuse("--streams needs --ranks-as group and --device cuda, hip or cpu-stream");
    if (wanted->ranks_as == AS_GROUP && wanted->streams == STREAMS_SHARED &&
        wanted->device_count > 1)
        refuse("a group on several devices needs --streams separate");
}

void plan_exclude(plan *wanted, rdl_collective operation, const char *reason)
{
    wanted->operations &= ~(1U << operation);
    if (!wanted->operations)
        refuse("cannot measure %s: %s", operation_name(operation), reason);
}

void plan_finish(plan *wanted)
{
    (wanted->cells_listed ? adopt_cells : fill_cells)(wanted);
    if (wanted->in_place)
        plan_exclude(wanted, SENDRECV, "it has no form in place");
    for (const cell *c = wanted->cells; c < wanted->cells + wanted->cell_count; c++)
        if (wanted->op >= RDL_AND && !type_is_integer(c->type))
            refuse("--op %s needs an integer --type, not %s", rdl_op_name(wanted->op),
                   rdl_type_name(c->type));
    if (wanted->time_per_size > 3600 * SECOND)
        refuse("--time is at most one hour");
    if (wanted->json && !json_is_built_in)
        refuse("--json needs the jansson library, which this build lacks (libjansson-dev)");
    if (rdl_config_validate(NULL) != RDL_OK)
        refuse("%s", rdl_last_error());
    check_place(wanted);
    check_floors(wanted);
}

size_t plan_largest_size(const plan *wanted)
{
    size_t bytes = 0;
    for (const cell *c = wanted->cells; c < wanted->cells + wanted->cell_count; c++) {
        size_t least = (size_t)wanted->ranks * rdl_type_size(c->type);
        size_t needed = c->bytes > least ? c->bytes : least;
        bytes = needed > bytes ? needed : bytes;
    }
    return bytes;
}

void plan_require_memory(const plan *wanted)
{
    const double gib = 1 << 30;
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double needed = (double)plan_largest_size(wanted) * wanted->ranks * (wanted->in_place ? 1 : 2);
    bool in_host_memory = wanted->device < ON_CUDA || wanted->memory == MEMORY_PINNED;
    if (in_host_memory && needed > present)
        refuse("the buffers of %d ranks need %.1f GiB, and this machine has %.1f GiB: lower --max "
               "or --sizes",
               wanted->ranks, needed / gib, present / gib);
}

bool plan_includes(const plan *wanted, rdl_collective operation)
{
    return wanted->operations >> operation & 1;
}

shape plan_shape(const plan *wanted, cell chosen)
{
    shape call = {.operation = chosen.operation,
                  .type = chosen.type,
                  .op = wanted->op,
                  .ranks = wanted->ranks,
                  .in_place = wanted->in_place};
    shape_resize(&call, chosen.bytes);
    return call;
}
