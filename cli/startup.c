#include "startup.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fail.h"
#include "measure/report.h"

#define SETTLING (100 * MILLISECOND)
#define IDLING (500 * MILLISECOND)
#define MIB (1024.0 * 1024.0)

/* A device stages its first call on a buffer and maps it for later ones, and both take memory. */
enum {
    ROUNDS = 2
};

typedef enum figure {
    DEVICE_GET,
    STREAM_CREATE,
    COMM_CREATE,
    PSS,
    RSS,
    GPU_MEMORY,
    SOCKETS,
    IDLE_CPU,
    FIGURE_COUNT
} figure;

static const struct {
    const char *name;
    double unit;
    int least_device; /* the figure means nothing on the kinds before this one */
} columns[FIGURE_COUNT] = {
    [DEVICE_GET] = {"device_get_ms", MILLISECOND, ON_CPU_DEVICE},
    [STREAM_CREATE] = {"first_stream_ms", MILLISECOND, ON_CPU_DEVICE},
    [COMM_CREATE] = {"comm_create_ms", MILLISECOND, ON_HOST},
    [PSS] = {"host_pss_mib", MIB, ON_HOST},
    [RSS] = {"host_rss_mib", MIB, ON_HOST},
    [GPU_MEMORY] = {"gpu_mib", MIB, ON_CUDA},
    [SOCKETS] = {"sockets", 1, ON_HOST},
    [IDLE_CPU] = {"idle_cpu_percent", IDLING / 100.0, ON_HOST},
};

/* Only CUDA is asked how much of a GPU's memory is free. */
static bool has_column(const plan *wanted, int column)
{
    return wanted->device >= columns[column].least_device &&
           (column != GPU_MEMORY || wanted->device == ON_CUDA);
}

/* The figure of a line such as "Pss: 12 kB", or 0 if the line has another label. */
static int64_t bytes_in_line(const char *line, const char *label)
{
    size_t length = strlen(label);
    return strncmp(line, label, length) == 0 ? strtoll(line + length, NULL, 10) * 1024 : 0;
}

static void add_host_memory(int sign, int64_t *figures)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    if (!file)
        file = fopen("/proc/self/smaps", "re");
    if (!file)
        fail("cannot read /proc/self/smaps: %s", strerror(errno));
    char line[512];
    while (fgets(line, sizeof line, file)) {
        figures[PSS] += sign * bytes_in_line(line, "Pss:");
        figures[RSS] += sign * bytes_in_line(line, "Rss:");
    }
    (void)fclose(file);
}

static int count_sockets(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        fail("cannot read /proc/self/fd: %s", strerror(errno));
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat file;
        count += fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISSOCK(file.st_mode);
    }
    closedir(folder);
    return count;
}

/* Called with -1 before a step and +1 after it, while all ranks stand still. The driver tells only
 * the whole GPU's memory, so each of its ranks is charged an equal part. */
static void add_resources(bench *part, int sign, int64_t *figures)
{
    const plan *wanted = part->wanted;
    const player *self = part->players;
    team_barrier(&part->members);
    add_host_memory(sign, figures);
    figures[SOCKETS] += sign * count_sockets();
    if (wanted->device == ON_CUDA) {
        int ordinal = player_ordinal(wanted, self->rank);
        int sharers = (wanted->ranks - 1 - ordinal) / wanted->device_count + 1;
        figures[GPU_MEMORY] -= sign * (int64_t)cuda_free_bytes(&self->gpu) / sharers;
    }
    team_barrier(&part->members);
}

/* The context and the stream are the application's. What rdl_device_get() adds is ours. */
static void open_device(bench *part, int64_t *figures)
{
    player *self = part->players;
    if (part->wanted->device == ON_CUDA)
        self->gpu = cuda_open(player_ordinal(part->wanted, self->rank));
    add_resources(part, -1, figures);
    int64_t start = team_start_together(&part->members);
    self->device = player_device(part->wanted, self->rank);
    figures[DEVICE_GET] = now() - start;
    add_resources(part, +1, figures);
    start = team_start_together(&part->members);
    player_equip(self, part->wanted, NULL);
    figures[STREAM_CREATE] = now() - start;
}

static void call_each_operation(const bench *part, buffers *space)
{
    for (int operation = 0; operation < OPERATION_COUNT; operation++) {
        if (!plan_includes(part->wanted, (rdl_collective)operation))
            continue;
        shape call = plan_shape(
            part->wanted, (cell){(rdl_collective)operation, part->wanted->type, space->bytes});
        workload work = workload_create(&call, space);
        for (int round = 0; round < ROUNDS; round++) {
            workload_prepare(&work);
            roundel_contender.call(&work, NULL);
            player_synchronize(work.owner);
            workload_check(&work, &roundel_contender);
        }
        workload_destroy(&work);
    }
}

static void rest(int64_t duration)
{
    struct timespec left = {duration / SECOND, duration % SECOND};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static int64_t idle_cpu_time(void)
{
    rest(SETTLING);
    int64_t before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    rest(IDLING);
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) - before;
}

static void print_line(const plan *wanted, const char *label, const int64_t *figures)
{
    printf("%-6s", label);
    for (int i = 0; i < FIGURE_COUNT; i++) {
        if (!has_column(wanted, i))
            continue;
        if (figures)
            printf("  %*.2f", (int)strlen(columns[i].name), (double)figures[i] / columns[i].unit);
        else
            printf("  %s", columns[i].name);
    }
    putchar('\n');
}

static void record_figures(const plan *wanted, record *fields, const int64_t *figures)
{
    for (int i = 0; i < FIGURE_COUNT; i++)
        if (has_column(wanted, i))
            record_number(fields, columns[i].name, (double)figures[i] / columns[i].unit);
}

/* `table` has a row for each rank, then one with the largest of each figure. */
static void print_table(const bench *part, int64_t (*table)[FIGURE_COUNT])
{
    const plan *wanted = part->wanted;
    record *document = report_describe(part, "roundel-startup");
    record_integer(document, "bytes", (int64_t)plan_largest_size(wanted));
    record_figures(wanted, document, table[wanted->ranks]);
    if (!document) {
        printf("# Memory and sockets are the growth after calls on %zu bytes, buffers aside.\n",
               plan_largest_size(wanted));
        print_line(wanted, "# rank", NULL);
    }
    for (int rank = 0; rank < wanted->ranks; rank++) {
        char label[16];
        (void)snprintf(label, sizeof label, "%d", rank);
        record *fields = document_add_result(document);
        record_integer(fields, "rank", rank);
        record_figures(wanted, fields, table[rank]);
        if (!document)
            print_line(wanted, label, table[rank]);
    }
    if (!document)
        print_line(wanted, "most", table[wanted->ranks]);
    document_print(document);
    finish_output();
}

static void report_figures(bench *part, const int64_t *figures)
{
    int ranks = part->wanted->ranks;
    int64_t(*table)[FIGURE_COUNT] = allocate((size_t)ranks + 1, sizeof *table);
    for (int i = 0; i < FIGURE_COUNT; i++) {
        table[ranks][i] = team_max(&part->members, figures[i]);
        for (int rank = 0; rank < ranks; rank++)
            table[rank][i] = team_value_of(&part->members, rank);
    }
    if (part->members.index == 0)
        print_table(part, table);
    free(table);
}

void startup_measure(bench *part, void *context)
{
    (void)context;
    player *self = part->players;
    int64_t figures[FIGURE_COUNT] = {0};
    open_device(part, figures);

    /* The buffers become resident before the baseline, so that they are not counted. */
    buffers space = buffers_create(self, part->wanted, plan_largest_size(part->wanted));
    buffers_poison(&space, space.send.address, space.bytes);
    buffers_poison(&space, space.recv.address, space.bytes);

    add_resources(part, -1, figures);
    figures[COMM_CREATE] = player_connect(self, &part->members);
    call_each_operation(part, &space);
    add_resources(part, +1, figures);
    figures[IDLE_CPU] = idle_cpu_time();

    report_figures(part, figures);
    buffers_destroy(&space);
    player_retire(self);
}
