#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inputs.h"
#include "reduce/float_mode.h"
#include "reduce/units.h"

enum {
    GUARD_BYTES = 128,
    GUARD_VALUE = 0xa5
};

static void *allocated(void *memory)
{
    if (!memory || memory == MAP_FAILED) {
        perror("allocating");
        exit(1);
    }
    return memory;
}

guarded guarded_create(size_t bytes, size_t alignment)
{
    guarded buffer = {.bytes = bytes, .mapped = random_below(32) == 0};
    if (buffer.mapped) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE);
        buffer.block_bytes = (GUARD_BYTES + bytes + page) / page * page;
        buffer.block = allocated(mmap(NULL, buffer.block_bytes + page, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        if (mprotect(buffer.block + buffer.block_bytes, page, PROT_NONE) != 0)
            allocated(NULL);
        buffer.data = buffer.block + buffer.block_bytes - bytes;
    } else {
        /* Whole cache lines, so that the seed alone decides the alignment. */
        buffer.block_bytes = (bytes + 3 * GUARD_BYTES) / 64 * 64;
        buffer.block = allocated(aligned_alloc(64, buffer.block_bytes));
        size_t offset = random_below(4) == 0 ? 0 : random_below(64) / alignment * alignment;
        buffer.data = buffer.block + GUARD_BYTES + offset;
    }
    memset(buffer.block, GUARD_VALUE, buffer.block_bytes);
    return buffer;
}

static bool is_guard(const char *from, const char *end)
{
    while (from < end && (unsigned char)*from == GUARD_VALUE)
        from++;
    return from == end;
}

bool guarded_destroy(guarded *buffer)
{
    bool intact = is_guard(buffer->data - GUARD_BYTES, buffer->data) &&
                  is_guard(buffer->data + buffer->bytes, buffer->block + buffer->block_bytes);
    if (buffer->mapped)
        munmap(buffer->block, buffer->block_bytes + (size_t)sysconf(_SC_PAGESIZE));
    else
        free(buffer->block);
    return intact;
}

static _Noreturn void fail(const reduce_job *job, const char *what)
{
    (void)fprintf(stderr,
                  "%s: %s %s of %d sources, count %zu, ranks %d, result %p, copy %p, partial %d, "
                  "streaming %d\n",
                  what, rdl_type_name(job->type), reduce_op_name(job->op), job->source_count,
                  job->count, job->ranks, job->result, job->copy, job->partial, job->streaming);
    exit(1);
}

static size_t element_size(const reduce_job *job, bool partial)
{
    return rdl_type_size(stored_type(job->type, partial));
}

static void expect_same(const reduce_job *job, const char *expected, const char *actual,
                        const char *what)
{
    rdl_type type = stored_type(job->type, job->partial);
    size_t size = rdl_type_size(type);
    for (size_t i = 0; i < job->count; i++) {
        uint64_t want = 0, got = 0;
        memcpy(&want, expected + i * size, size);
        memcpy(&got, actual + i * size, size);
        if (want == got || (is_nan(type, want) && is_nan(type, got)))
            continue;
        (void)fprintf(stderr, "element %zu is %#llx, not %#llx\n", i, (unsigned long long)got,
                      (unsigned long long)want);
        fail(job, what);
    }
}

static float_mode hostile_mode(void)
{
#if defined(__x86_64__)
    /* Down, up, toward zero, flush to zero, denormals are zero, all traps, and all at once. */
    static const float_mode modes[] = {0x3f80, 0x5f80, 0x7f80, 0x9f80, 0x1fc0, 0x0000, 0xe040};
#else
    /* Up, down, toward zero, flush to zero, default NaN, the other float16, and all at once. */
    static const float_mode modes[] = {1 << 22, 2 << 22, 3 << 22, 1 << 24,
                                       1 << 25, 1 << 26, 31 << 22};
#endif
    return modes[random_below(sizeof modes / sizeof *modes)];
}

static void run_in_mode(const reduce_unit *unit, const reduce_job *job, float_mode mode)
{
    float_mode_write(mode);
    unit->run(job);
    float_mode after = float_mode_read();
    float_mode_write(FLOAT_MODE_DEFAULT);
    if ((after & ~FLOAT_MODE_STATUS) != mode)
        fail(job, "the caller's floating-point mode changed");
}

void trial_run(const reduce_unit *unit, const reduce_job *job)
{
    reduce_job reference = *job;
    reference.result = allocated(malloc(job->count * element_size(job, job->partial) + 1));
    reference.copy = NULL;
    reduce_unit_scalar.run(&reference);

    run_in_mode(unit, job, random_below(4) == 0 ? hostile_mode() : FLOAT_MODE_DEFAULT);
    expect_same(job, reference.result, job->result, "wrong result");
    if (job->copy)
        expect_same(job, reference.result, job->copy, "wrong copy");
    free(reference.result);
}

/* A job and the memory that it owns. */
typedef struct trial {
    reduce_job job;
    reduce_source sources[REDUCE_MAX_SOURCES];
    guarded buffers[REDUCE_MAX_SOURCES + 4];
    int buffer_count;
} trial;

static void *add_buffer(trial *t, bool partial)
{
    size_t size = element_size(&t->job, partial);
    guarded *buffer = &t->buffers[t->buffer_count++];
    *buffer = guarded_create(t->job.count * size, random_below(4) == 0 ? 1 : size);
    return buffer->data;
}

static reduce_source random_source(trial *t, bool partial, uint64_t first_column)
{
    rdl_type type = stored_type(t->job.type, partial);
    size_t size = rdl_type_size(type);
    char *data = add_buffer(t, partial);
    for (size_t i = 0; i < t->job.count; i++) {
        uint64_t element = random_element(type, first_column + i);
        memcpy(data + i * size, &element, size);
    }
    return (reduce_source){data, random_element(t->job.type, first_column), partial};
}

/* A new buffer, or else a source whose elements have the size of the result's. */
static void *random_target(trial *t)
{
    const reduce_job *job = &t->job;
    size_t index = random_below((size_t)job->source_count);
    bool fits = element_size(job, t->sources[index].partial) == element_size(job, job->partial);
    return fits && random_below(3) == 0 ? t->buffers[index].data : add_buffer(t, job->partial);
}

static void trial_start(trial *t, rdl_type type, rdl_op op, int source_count, size_t count)
{
    static const int ranks[] = {1, 2, 3, 7, 127, 128, 256, 1000, 65536, 100000};
    t->buffer_count = 0;
    t->job = (reduce_job){.type = type,
                          .op = op,
                          .source_count = source_count,
                          .sources = t->sources,
                          .count = count};
    t->job.ranks = random_below(2) ? source_count : ranks[random_below(10)];
    t->job.partial = random_below(4) == 0;
    t->job.streaming = random_below(2) == 0;

    bool some_partial = random_below(4) == 0;
    uint64_t first_column = random_bits();
    for (int i = 0; i < source_count; i++)
        t->sources[i] = random_source(t, some_partial && random_below(2), first_column);
}

static void trial_end(trial *t)
{
    for (int i = 0; i < t->buffer_count; i++)
        if (!guarded_destroy(&t->buffers[i]))
            fail(&t->job, "a byte outside a buffer changed");
}

void trial_random(const reduce_unit *unit, rdl_type type, rdl_op op, int source_count, size_t count)
{
    static trial t;
    trial_start(&t, type, op, source_count, count);
    t.job.result = random_target(&t);
    t.job.copy = random_below(2) ? random_target(&t) : NULL;
    trial_run(unit, &t.job);
    trial_end(&t);
}

static reduce_source run_side(const reduce_unit *unit, trial *t, int first, int count)
{
    reduce_job side = t->job;
    side.sources += first;
    side.source_count = count;
    side.partial = true;
    side.result = add_buffer(t, true);
    unit->run(&side);
    return (reduce_source){.data = side.result, .partial = true};
}

void trial_split(const reduce_unit *unit, rdl_type type, rdl_op op, int source_count, size_t count)
{
    static trial t;
    trial_start(&t, type, op, source_count, count);
    t.job.result = add_buffer(&t, t.job.partial);
    unit->run(&t.job);

    int left = 1;
    while (2 * left < source_count)
        left *= 2;
    reduce_source sides[2];
    sides[0] = run_side(unit, &t, 0, left);
    sides[1] = run_side(unit, &t, left, source_count - left);
    reduce_job root = t.job;
    root.sources = sides;
    root.source_count = 2;
    root.result = add_buffer(&t, root.partial);
    unit->run(&root);
    expect_same(&t.job, t.job.result, root.result, "partial jobs differ from the whole");
    trial_end(&t);
}
