#include "measure/samples.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/fail.h"

enum {
    MAX_SAMPLES = 1 << 21
};

samples samples_open(int64_t time, const char *format, const char *device)
{
    samples row = {.time = time,
                   .document = format ? document_create(format, 1) : NULL,
                   .values = allocate(MAX_SAMPLES, sizeof(double))};
    record_text(row.document, "device", device);
    if (!format)
        printf("# %s\n%-24s %9s %11s %11s %11s %11s\n", device, "# row", "samples", "median_us",
               "p99_us", "p999_us", "max_us");
    return row;
}

void samples_close(samples *row)
{
    free(row->values);
    document_print(row->document);
    finish_output();
}

bool wants_more(samples *row)
{
    if (row->count == 0)
        row->row_ends = now() + row->time;
    return row->count < 5 || (row->count < MAX_SAMPLES && now() < row->row_ends);
}

void sample(samples *row, int64_t start, int operations)
{
    row->values[row->count++] = (double)(now() - start) / MICROSECOND / operations;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void finish_row(samples *row, const char *name)
{
    static const char *const keys[] = {"median_us", "p99_us", "p999_us", "max_us"};
    static const double places[] = {0.5, 0.99, 0.999, 1};
    qsort(row->values, row->count, sizeof *row->values, compare);
    record *fields = document_add_result(row->document);
    record_text(fields, "row", name);
    record_integer(fields, "samples", (int64_t)row->count);
    if (!row->document)
        printf("%-24s %9zu", name, row->count);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        double value = row->values[(size_t)(places[i] * (double)(row->count - 1))];
        record_number(fields, keys[i], value);
        if (!row->document)
            printf(" %11.4f%s", value, i + 1 == COUNT_OF(keys) ? "\n" : "");
    }
    (void)fflush(stdout);
    row->count = 0;
}
