/* The communicators of the whole job: the first, and each that a shrink or a growth has made. */
#ifndef ROUNDEL_SIMULATION_GENERATION_H
#define ROUNDEL_SIMULATION_GENERATION_H

#include "plan.h"

typedef struct generation {
    const struct generation *parent;
    int depth;
    unsigned members; /* a bit for each player; their ranks are in that order */
    uint64_t seed;    /* of its calls */
    /* The rest is the referee's. */
    unsigned takers;               /* the players that a call has given it to */
    unsigned arrived[MOST_STAGES]; /* the players that have begun each stage */
    int64_t shrink_began_at;       /* or 0 */
} generation;

void generations_reset(const plan *p);
generation *generation_first(void);

/* Players that agree on the parent and the members get the same one. */
generation *generation_after(const generation *parent, unsigned members);

/* The players that were given another successor of the same parent. */
unsigned generation_dissenters(const generation *g);

/* Whether one of the two has come from the other, or they are the same. */
bool generations_are_in_line(const generation *a, const generation *b);

#endif
