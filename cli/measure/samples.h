/* A table whose rows are the percentiles of single timings, printed as they finish or as JSON. */
#ifndef ROUNDEL_CLI_SAMPLES_H
#define ROUNDEL_CLI_SAMPLES_H

#include <stddef.h>

#include "measure/json.h"

typedef struct samples {
    int64_t time; /* for each row */
    record *document;
    double *values; /* microseconds */
    size_t count;
    int64_t row_ends;
} samples;

/* Without a JSON `format`, it prints the table's heading. */
samples samples_open(int64_t time, const char *format, const char *device);
void samples_close(samples *row);

/* A row has at least five samples, however long they take. */
bool wants_more(samples *row);

/* The time since `start`, divided among the operations. */
void sample(samples *row, int64_t start, int operations);
void finish_row(samples *row, const char *name);

#endif
