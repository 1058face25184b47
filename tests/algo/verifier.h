/* Runs an algorithm's own step functions for all ranks, on symbols in place of numbers.
 *
 * One run is a proof for its problem. A rank blocks only on conditions that stay true once they
 * hold, so if one schedule finishes then all do, with the same values. The two hazards that do
 * depend on timing, crossed messages and overwritten loans, are judged by causality instead. */
#ifndef ROUNDEL_TESTS_VERIFIER_H
#define ROUNDEL_TESTS_VERIFIER_H

#include "algo/algorithm.h"

enum {
    VERIFIER_MOST_RANKS = 4096
};

typedef struct problem {
    algorithm_context context;
    rdl_collective kind;
    rdl_type type;
    size_t count; /* where blocks are uneven, the longest */
    int root;
    bool in_place;
    const algorithm *algorithm; /* or NULL for the library's choice */
} problem;

typedef struct verdict {
    char fault[256]; /* empty if the result and its order are right, and every rank finishes */
    algorithm_choice choice;
    size_t elements;  /* in the vector, with all its blocks */
    int most_steps;   /* of any rank */
    int rounds;       /* the longest chain of messages, each sent after the last was received */
    size_t most_sent; /* bytes, by any rank */
    size_t crossed;   /* bytes, between hosts */
    /* Messages between hosts that join ranks other than neighbours. See bounds.h. */
    size_t to_strangers;
    /* Those that carry an operand which its host could have reduced to fewer bytes. */
    size_t left_host_early;
} verdict;

verdict verify(const problem *p);

#endif
