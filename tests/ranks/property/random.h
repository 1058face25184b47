/* Numbers that depend on a seed alone, so that every rank can work out what any other rank drew. */
#ifndef ROUNDEL_TESTS_RANDOM_H
#define ROUNDEL_TESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t random_derive(uint64_t seed, uint64_t label)
{
    uint64_t x = seed + (label + 1) * UINT64_C(0x9e3779b97f4a7c15);
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}

static inline uint64_t random_next(uint64_t *state)
{
    *state = random_derive(*state, 0);
    return *state;
}

static inline size_t random_below(uint64_t *state, size_t limit)
{
    return random_next(state) % limit;
}

#endif
