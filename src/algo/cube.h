/* Reduces over a hypercube, nearest neighbours first, which is the one reduction order. At level k
 * corner v meets corner v ^ 2^k. Both end with the sum of their two subtrees: of the whole vector,
 * or if the cube halves, of one half each of the part that they held.
 *
 * The members seldom fill the cube. Each empty corner is a ghost: it has no input, but takes its
 * part of the work, and the member half a cube below it does that work. With five members:
 *
 *   corner      0   1   2   3  |  4  (5) (6) (7)
 *   played by   0   1   2   3  |  4   1   2   3
 *   level 0     0 = 1   2 = 3  |  4 > 5               = an exchange
 *   level 1     0 = 2   1 = 3  |  4 > 6   5 > 7       > a message one way
 *   level 2     0 = 4, and the others meet their own ghosts
 *
 * So a member plays at most two corners, and has at most two peers a level.
 *
 * The first round may take several levels at once. Each corner then gets its part straight from
 * every member of its group, and what travels is still input, not a wide partial result.
 *
 * Private to this folder. */
#ifndef ROUNDEL_ALGO_CUBE_H
#define ROUNDEL_ALGO_CUBE_H

#include "algo/steps.h"

typedef struct cube {
    int members;        /* at least 2 */
    int spacing;        /* member m is rank m << spacing */
    int first_levels;   /* in the first round: at least 1, and not the last unless it is the only */
    int halvings;       /* the levels that halve, which come first */
    bool funnels;       /* at the other levels only one corner goes on: see cube_owner() */
    size_t items;       /* the vector is so many items, which are never split, */
    size_t item_length; /* of so many elements */
    span start; /* where a member's vector is at first; the counts of these two are unused */
    span end;   /* and where its result belongs */
} cube;

static inline int cube_levels(const cube *c)
{
    return ceil_log2(c->members);
}

/* The first corner of the upper half. */
static inline int cube_half(const cube *c)
{
    return floor_power(c->members - 1);
}

/* The rank that plays a corner. */
static inline int cube_player(const cube *c, int corner)
{
    return (corner < c->members ? corner : corner - cube_half(c)) << c->spacing;
}

/* The corner that the rank plays in the lower or the upper half, or -1. */
int cube_corner(const shape *s, const cube *c, bool upper);

/* In a cube that funnels: the corner that ends with the part that `corner` has once halving is
 * over. */
int cube_owner(const shape *s, const cube *c, int corner);

/* The part of a vector at `base` that a corner holds after so many levels. */
span cube_part(const cube *c, span base, int corner, int levels);

int cube_steps(const cube *c);
void cube_step(const shape *s, const cube *c, int number, step *out);

#endif
