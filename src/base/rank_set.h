/* A set of ranks, as bits. All zeros is the empty set. */
#ifndef ROUNDEL_BASE_RANK_SET_H
#define ROUNDEL_BASE_RANK_SET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    RANK_SET_WORDS = 64
};

typedef struct rank_set {
    uint64_t words[RANK_SET_WORDS];
} rank_set;

static inline bool rank_set_has(const rank_set *set, int rank)
{
    return set->words[rank / 64] >> rank % 64 & 1;
}

static inline void rank_set_add(rank_set *set, int rank)
{
    set->words[rank / 64] |= UINT64_C(1) << rank % 64;
}

#endif
