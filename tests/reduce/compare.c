/* Compares one unit with the scalar reference, bit for bit: `reduce_compare UNIT [SEED]`.
 * For the scalar unit itself, that tests hostile modes, aliasing and partial jobs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inputs.h"
#include "trial.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum {
    SKIPPED = 77
};

/* Lengths that end in every size of last block, and ones long enough to stream and to tile. */
static void compare_jobs(const reduce_unit *unit, rdl_type type, rdl_op op)
{
    static const int source_counts[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33};
    size_t size = rdl_type_size(type);
    for (size_t i = 0; i < LENGTH(source_counts); i++) {
        int sources = source_counts[i];
        for (size_t most = 2; most <= 512 / size; most *= 2)
            trial_random(unit, type, op, sources, random_below(most + 1));
        trial_random(unit, type, op, sources, (512 + random_below(512)) / size);
        if (sources > 1)
            trial_split(unit, type, op, sources, 1 + random_below(100));
    }
    trial_random(unit, type, op, 17 + (int)random_below(24), (2048 + random_below(3000)) / size);
    trial_random(unit, type, op, 34 + (int)random_below(500), 1 + random_below(100 / size));
    trial_random(unit, type, op, REDUCE_MAX_SOURCES, 1 + random_below(4));
    trial_random(unit, type, op, REDUCE_MAX_SOURCES, 65 / size + 1);
}

/* These have loops of their own for each number of sources. */
static void compare_hot_sums(const reduce_unit *unit, rdl_type type)
{
    for (int sources = 1; sources <= 16; sources++) {
        for (size_t count = 0; count <= 66; count++)
            trial_random(unit, type, count % 4 ? RDL_SUM : RDL_AVERAGE, sources, count);
        for (int repeat = 0; repeat < 4; repeat++)
            trial_random(unit, type, RDL_SUM, sources, 256 + random_below(512));
    }
}

static void compare_one_source(const reduce_unit *unit, reduce_job job, reduce_source source)
{
    guarded result = guarded_create(job.count * sizeof(float), 1);
    job.source_count = 1;
    job.sources = &source;
    job.result = result.data;
    trial_run(unit, &job);
    if (!guarded_destroy(&result))
        abort();
}

/* Widens every encoding, and rounds floats on and beside every boundary between two of them. */
static void compare_conversions(const reduce_unit *unit, rdl_type type)
{
    static uint32_t words[1 << 16];
    reduce_job job = {.type = type, .op = RDL_SUM, .count = LENGTH(words)};
    for (uint32_t i = 0; i < LENGTH(words); i++)
        words[i] = i * 2 % 65536 | (i * 2 + 1) << 16;
    compare_one_source(unit, job, (reduce_source){.data = words});
    job.partial = true;
    compare_one_source(unit, job, (reduce_source){.data = words});

    static const uint32_t low_halves[] = {0,      1,      0x0fff, 0x1000, 0x1001,
                                          0x3000, 0x7fff, 0x8000, 0x8001, 0xffff};
    job.partial = false;
    for (size_t low = 0; low < LENGTH(low_halves); low++) {
        for (uint32_t i = 0; i < LENGTH(words); i++)
            words[i] = i << 16 | low_halves[low];
        compare_one_source(unit, job, (reduce_source){.data = words, .partial = true});
    }
}

static void compare_copy(const reduce_unit *unit, size_t bytes)
{
    guarded from = guarded_create(bytes, 1);
    guarded to = guarded_create(bytes, 1);
    for (size_t i = 0; i < bytes; i++)
        from.data[i] = (char)random_bits();
    unit->copy_streaming(to.data, from.data, bytes);
    if (memcmp(to.data, from.data, bytes) != 0 || !guarded_destroy(&to) ||
        !guarded_destroy(&from)) {
        (void)fprintf(stderr, "a streaming copy of %zu bytes went wrong\n", bytes);
        exit(1);
    }
}

static void compare_type(const reduce_unit *unit, rdl_type type)
{
    const reduce_type_info *info = &reduce_types[type];
    for (rdl_op op = RDL_SUM; op < REDUCE_OP_COUNT; op++)
        if (!info->is_float || op < RDL_AND || op == REDUCE_PREMUL_SUM)
            compare_jobs(unit, type, op);
    if (type == RDL_FLOAT32 || type == RDL_BFLOAT16 || type == RDL_FLOAT16)
        compare_hot_sums(unit, type);
    if (info->size != info->partial_size)
        compare_conversions(unit, type);
}

static const reduce_unit *find_unit(const char *name)
{
#ifdef WITH_PORTABLE64
    extern const reduce_unit reduce_unit_portable64;
    if (strcmp(name, reduce_unit_portable64.name) == 0)
        return &reduce_unit_portable64;
#endif
    const reduce_unit *unit;
    for (size_t i = 0; (unit = reduce_unit_at(i)); i++)
        if (strcmp(name, unit->name) == 0)
            break;
    return unit;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        (void)fprintf(stderr, "usage: %s UNIT [SEED]\n", argv[0]);
        return 2;
    }
    const reduce_unit *unit = find_unit(argv[1]);
    if (!unit) {
        (void)printf("skipped: this processor has no unit named %s\n", argv[1]);
        return SKIPPED;
    }
    random_seed(argc > 2 ? strtoull(argv[2], NULL, 0) : 1);
    for (int type = 0; type < REDUCE_TYPE_COUNT; type++)
        compare_type(unit, (rdl_type)type);
    for (size_t bytes = 0; bytes < 3000; bytes += 1 + bytes / 256)
        compare_copy(unit, bytes);
    (void)printf("%s agrees with the scalar reference\n", unit->name);
    return 0;
}
