/* Jobs of a given size, with their ranks dealt to hosts in several ways. */
#ifndef ROUNDEL_TESTS_JOBS_H
#define ROUNDEL_TESTS_JOBS_H

#include "verifier.h"

typedef enum placement {
    ONE_HOST,
    HOST_EACH,
    BLOCKS_OF_4,
    BLOCKS_OF_6,
    TWO_HOSTS,
    UNEVEN,      /* hosts of 1, 2, 3 ... ranks */
    INTERLEAVED, /* round-robin over three hosts */
    PLACEMENTS
} placement;

static inline int job_host_of(placement how, int size, int rank)
{
    int triangle = 0;
    while (how == UNEVEN && (triangle + 1) * (triangle + 2) / 2 <= rank)
        triangle++;
    const int hosts[PLACEMENTS] = {0,        rank,    rank / 4, rank / 6, 2 * rank / size,
                                   triangle, rank % 3};
    return hosts[how];
}

/* Valid until the next call. */
static inline algorithm_context job_of(placement how, int size, size_t slot, int64_t latency)
{
    static int host_of[VERIFIER_MOST_RANKS];
    int hosts = 1;
    for (int r = 0; r < size; r++) {
        host_of[r] = job_host_of(how, size, r);
        hosts = host_of[r] < hosts ? hosts : host_of[r] + 1;
    }
    return (algorithm_context){.size = size,
                               .hosts = hosts,
                               .host_of = hosts > 1 ? host_of : NULL,
                               .slot = slot,
                               .latency = latency};
}

#endif
