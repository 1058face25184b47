/* The smallest Roundel program. Run it as `roundel run -n 4 example-all-reduce`. */
#include <stdio.h>
#include <stdlib.h>

#include <roundel/roundel.h>

static void check(rdl_status status)
{
    if (status != RDL_OK) {
        (void)fprintf(stderr, "example-all-reduce: %s\n", rdl_last_error());
        exit(1);
    }
}

int main(void)
{
    rdl_comm *comm = NULL;
    int rank = 0;
    check(rdl_comm_create_from_env(NULL, NULL, &comm));
    check(rdl_comm_rank(comm, &rank));

    float values[2] = {1, (float)rank};
    check(rdl_all_reduce(comm, values, values, 2, RDL_FLOAT32, RDL_SUM, NULL));
    printf("rank %d: there are %g ranks, and their numbers add up to %g\n", rank, values[0],
           values[1]);

    check(rdl_comm_destroy(comm));
    return 0;
}
