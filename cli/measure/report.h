/* Results as a table that grows row by row, or as JSON at the end. Only one thread reports. */
#ifndef ROUNDEL_CLI_REPORT_H
#define ROUNDEL_CLI_REPORT_H

#include "measure/json.h"
#include "measure/timing.h"

typedef struct report {
    const bench *part;
    const contender *peer; /* or NULL */
    record *document;      /* NULL for a table */
    int rows;
    double log_ratio_sum;
    double least_ratio;
} report;

/* Says what is measured and where: prints that, or returns a JSON document that holds it. */
record *report_describe(const bench *part, const char *format);

report report_begin(const bench *part, const contender *peer, double empty_span_ns);

/* `results` has Roundel's timing, then the peer's. */
void report_row(report *out, const shape *call, const timing *results);

void report_end(report *out);

/* In place of all that, a line for bench/compare.py. Tabs part its fields: "cell", the cell as in
 * --cells, Roundel's algorithm, and then each contender's name and microseconds. */
void report_cell(const bench *part, cell chosen, const contender *contenders, const timing *results,
                 int count);

#endif
