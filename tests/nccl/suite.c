#include "suite.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static void run_case(void **state)
{
    const test_case *c = *state;
    assert_true(c->crew(c->size, c->run));
}

int suite_run(const test_case *cases, size_t count, const char *pattern)
{
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    CHECK(tests);
    CHECK(setenv("ROUNDEL_INTERFACE", "lo", 0) == 0);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){cases[i].name, run_case, .initial_state = (void *)&cases[i]};
    if (pattern)
        cmocka_set_test_filter(pattern);
    int failures = _cmocka_run_group_tests("nccl", tests, count, NULL, NULL);
    free(tests);
    return failures > 0;
}
