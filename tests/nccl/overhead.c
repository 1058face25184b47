/* Measures what libnccl adds to a call: the same calls on a host communicator of one rank, through
 * each interface in alternating batches. The fastest batch counts, since noise only adds. */
#include <stdio.h>
#include <stdlib.h>

#include <roundel/roundel.h>

#include "crew.h"

enum {
    BATCHES = 300,
    CALLS = 1000,
    MOST_NANOSECONDS = 50
};

static rdl_comm *native;
static ncclComm_t drop_in;
static float values[2];

static int reduce_native(void)
{
    return (int)rdl_all_reduce(native, values, values, 1, RDL_FLOAT32, RDL_SUM, NULL);
}

static int reduce_drop_in(void)
{
    return (int)ncclAllReduce(values, values, 1, ncclFloat32, ncclSum, drop_in, NULL);
}

static int exchange_native(void)
{
    return rdl_group_start() || rdl_send(native, &values[0], 1, RDL_FLOAT32, 0, NULL) ||
           rdl_recv(native, &values[1], 1, RDL_FLOAT32, 0, NULL) || rdl_group_end();
}

static int exchange_drop_in(void)
{
    return ncclGroupStart() || ncclSend(&values[0], 1, ncclFloat32, 0, drop_in, NULL) ||
           ncclRecv(&values[1], 1, ncclFloat32, 0, drop_in, NULL) || ncclGroupEnd();
}

static void time_batch(int (*call)(void), double *best)
{
    double start = seconds();
    for (int i = 0; i < CALLS; i++)
        CHECK(call() == 0);
    double nanoseconds = (seconds() - start) * 1e9 / CALLS;
    *best = nanoseconds < *best ? nanoseconds : *best;
}

static bool compare(const char *what, int calls, int (*direct)(void), int (*through)(void))
{
    double best[2] = {1e9, 1e9};
    for (int batch = 0; batch < BATCHES; batch++) {
        time_batch(direct, &best[0]);
        time_batch(through, &best[1]);
    }
    double added = (best[1] - best[0]) / calls;
    printf("%-26s Roundel %6.1f ns, libnccl %6.1f ns: %4.1f ns more a call\n", what, best[0],
           best[1], added);
    return added <= MOST_NANOSECONDS;
}

int main(void)
{
    hide_gpus();
    CHECK(rdl_comm_create_all(1, NULL, NULL, &native) == RDL_OK);
    OK(ncclCommInitAll(&drop_in, 1, NULL));
    bool thin = compare("all-reduce", 1, reduce_native, reduce_drop_in);
    thin &= compare("start, send, receive, end", 4, exchange_native, exchange_drop_in);
    OK(ncclCommDestroy(drop_in));
    CHECK(rdl_comm_destroy(native) == RDL_OK);
    return thin ? EXIT_SUCCESS : EXIT_FAILURE;
}
