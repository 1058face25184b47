#include "generation.h"

#include "../../ranks/property/random.h"

enum {
    MOST_GENERATIONS = 64
};

static generation all[MOST_GENERATIONS];
static int count;

void generations_reset(const plan *p)
{
    all[0] = (generation){.members = BIT(p->founders) - 1, .seed = p->seed};
    count = 1;
}

generation *generation_first(void)
{
    return all;
}

generation *generation_after(const generation *parent, unsigned members)
{
    for (generation *g = all; g < all + count; g++)
        if (g->parent == parent && g->members == members)
            return g;
    if (count == MOST_GENERATIONS)
        kernel_fail("the job shrinks and grows without end");
    all[count] = (generation){.parent = parent,
                              .depth = parent->depth + 1,
                              .members = members,
                              .seed = random_derive(parent->seed, members)};
    return &all[count++];
}

unsigned generation_dissenters(const generation *g)
{
    unsigned dissenters = 0;
    for (const generation *other = all; other < all + count; other++)
        dissenters |= other != g && other->parent == g->parent ? other->takers : 0;
    return dissenters;
}

bool generations_are_in_line(const generation *a, const generation *b)
{
    while (a->depth > b->depth)
        a = a->parent;
    while (b->depth > a->depth)
        b = b->parent;
    return a == b;
}
