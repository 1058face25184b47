/* A worker for compare_federated.py. For each line "BYTES ROUNDS" on standard input it makes that
 * many all-reduces in place, checks the result, and prints the seconds that they took. */
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/fail.h"

static uint32_t input_of(int rank, size_t index)
{
    return (uint32_t)index + (uint32_t)rank;
}

/* Every round after the first multiplies the sum by the number of ranks. */
static void check(const uint32_t *values, size_t count, int size, unsigned long rounds)
{
    uint32_t factor = 1;
    for (unsigned long round = 1; round < rounds; round++)
        factor *= (uint32_t)size;
    for (size_t i = 0; i < count; i++)
        if (values[i] != factor * (uint32_t)(i * (size_t)size + (size_t)(size * (size - 1) / 2)))
            fail("element %zu is wrong", i);
}

static void run(rdl_comm *comm, size_t count, unsigned long rounds)
{
    int rank = 0;
    int size = 0;
    uint32_t ready = 0;
    must(rdl_comm_rank(comm, &rank));
    must(rdl_comm_size(comm, &size));
    uint32_t *values = allocate(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = input_of(rank, i);
    must(rdl_all_reduce(comm, &ready, &ready, 1, RDL_UINT32, RDL_SUM, NULL));
    int64_t start = now();
    for (unsigned long round = 0; round < rounds; round++)
        must(rdl_all_reduce(comm, values, values, count, RDL_UINT32, RDL_SUM, NULL));
    must(rdl_all_reduce(comm, &ready, &ready, 1, RDL_UINT32, RDL_SUM, NULL));
    double seconds = (double)(now() - start) / 1e9;
    check(values, count, size, rounds);
    free(values);
    printf("%.9f\n", seconds);
    finish_output();
}

int main(void)
{
    rdl_comm *comm = NULL;
    program_name = "roundel-federated-rank";
    must(rdl_comm_create_from_env(NULL, NULL, &comm));
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest = NULL;
        size_t bytes = strtoull(line, &rest, 10);
        unsigned long rounds = strtoul(rest, NULL, 10);
        if (rounds == 0)
            refuse("a line must be BYTES ROUNDS");
        run(comm, bytes / sizeof(uint32_t), rounds);
    }
    must(rdl_comm_destroy(comm));
    return 0;
}
