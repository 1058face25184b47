/* A suite is a program with a table of cases. Its argument, if any, is a pattern for their names.
 */
#ifndef ROUNDEL_TESTS_NCCL_SUITE_H
#define ROUNDEL_TESTS_NCCL_SUITE_H

#include "operations.h"

typedef struct test_case {
    const char *name;
    bool (*crew)(int size, body *run);
    int size;
    body *run;
} test_case;

/* clang-format off */
#define PROCESSES(size, run) {#run "/processes/" #size, in_processes, size, run}
#define THREADS(size, run) {#run "/threads/" #size, in_threads, size, run}
/* clang-format on */

int suite_run(const test_case *cases, size_t count, const char *pattern);

#define RUN_SUITE(cases, argv) suite_run(cases, sizeof(cases) / sizeof *(cases), (argv)[1])

#endif
