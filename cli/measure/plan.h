/* What to measure, as the command line of a benchmark gives it. */
#ifndef ROUNDEL_CLI_PLAN_H
#define ROUNDEL_CLI_PLAN_H

#include "common/args.h"
#include "measure/operation.h"

enum {
    MOST_SIZES = 64,
    MOST_CELLS = 1024,
    MOST_BATCHES = 1001
};

/* The values of options, in the order of their names below. */
enum {
    ON_HOST,
    ON_CPU_DEVICE,
    ON_CUDA,
    ON_HIP
};
enum {
    AS_PROCESSES,
    AS_THREADS,
    AS_GROUP
};
enum {
    STREAMS_SHARED,
    STREAMS_SEPARATE
};
enum {
    MEMORY_ORDINARY,
    MEMORY_ALLOC,
    MEMORY_FRESH,
    MEMORY_POOL,
    MEMORY_PINNED
};
enum {
    BETWEEN_NONE,
    BETWEEN_SYNC,
    BETWEEN_KERNEL
};
enum {
    FLOOR_COPY,
    FLOOR_LOOP,
    FLOOR_SOCKET,
    FLOOR_SWITCH,
    FLOOR_COUNT
};

extern const char *const plan_device_names[];
extern const char *const plan_ranks_as_names[];
extern const char *const plan_streams_names[];
extern const char *const plan_memory_names[];
extern const char *const plan_between_names[];
extern const char *const plan_floor_names[];

/* One call to time. */
typedef struct cell {
    rdl_collective operation;
    rdl_type type;
    size_t bytes;
} cell;

typedef struct plan {
    unsigned operations; /* a bit for each */
    rdl_type type;
    rdl_op op;
    size_t sizes[MOST_SIZES];
    int size_count;
    size_t min_bytes, max_bytes;
    int factor;
    bool range_given;
    cell cells[MOST_CELLS]; /* as listed, or else each operation at each size */
    int cell_count;
    bool cells_listed;
    unsigned floors; /* a bit for each */
    bool in_place;
    int memory;
    int64_t time_per_size;
    int least_batches;
    bool json;

    int ranks; /* 0 until it is given or found */
    int ranks_as;
    int device;
    int device_count;
    int streams;
    int between;
} plan;

plan plan_defaults(void);

/* Take the next argument if it is about the calls, or about where ranks run. */
bool plan_read_call_option(plan *wanted, args *line);
bool plan_read_place_option(plan *wanted, args *line);

extern const char plan_call_help[];
extern const char plan_place_help[];

/* Fills in the cells, and refuses options that contradict each other. */
void plan_finish(plan *wanted);

/* Leaves an operation out of a list, or refuses with the `reason` if nothing would be left. */
void plan_exclude(plan *wanted, rdl_collective operation, const char *reason);

/* These need the number of ranks. The largest size is at least an element for each. */
size_t plan_largest_size(const plan *wanted);

/* Refuses buffers that cannot fit, where Linux would grant them and then kill some process. */
void plan_require_memory(const plan *wanted);

bool plan_includes(const plan *wanted, rdl_collective operation);
shape plan_shape(const plan *wanted, cell chosen);

#endif
