/* The cost model, which chooses an algorithm in a job with several hosts. docs/scaling.md explains
 * it. It works in integers, so that no rank's floating-point mode can sway its choice. */
#ifndef ROUNDEL_ALGO_COST_H
#define ROUNDEL_ALGO_COST_H

#include "algo/algorithm.h"

/* Only the network's latency is measured. These stand for a common server with a 25 Gbit/s card. */
enum {
    COST_MESSAGE_NS = 2000, /* a rank's own work to send, or to receive, over the network */
    COST_SHARED_LATENCY_NS = 300,
    COST_NETWORK_BYTES_A_NS = 3, /* for all the ranks of a host together */
    COST_MEMORY_BYTES_A_NS = 10  /* for each rank, to copy or to reduce */
};

/* Both give nanoseconds. */
static inline int64_t cost_network(int64_t bytes)
{
    return bytes / COST_NETWORK_BYTES_A_NS;
}

static inline int64_t cost_memory(int64_t bytes)
{
    return bytes / COST_MEMORY_BYTES_A_NS;
}

algorithm_choice cost_cheapest(const algorithm_context *context, const call *c);

#endif
