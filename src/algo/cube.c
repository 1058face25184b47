#include "algo/cube.h"

#include "reduce/reduce.h"

/* A level is a send and a receive in the lower half, and then the same in the upper. A rank that
 * sent for both its corners first would need room for two messages on one link. */
enum {
    STEPS_A_LEVEL = 4
};

int cube_corner(const shape *s, const cube *c, bool upper)
{
    int member = s->rank >> c->spacing;
    int half = cube_half(c);
    if (upper == (member >= half))
        return member;
    return upper && member + half >= c->members ? member + half : -1;
}

span cube_part(const cube *c, span base, int corner, int levels)
{
    size_t first = 0;
    size_t count = c->items;
    for (int level = 0; c->halves && level < levels; level++) {
        size_t lower = (count + 1) / 2;
        bool upper = corner >> level & 1;
        first += upper ? lower : 0;
        count = upper ? count - lower : lower;
    }
    return (span){base.buffer, base.offset + first * c->item_length, count * c->item_length};
}

/* Whether the corner's subtree below `level` has any member. */
static bool has_data(const cube *c, int corner, int level)
{
    return corner >> level << level < c->members;
}

/* Where a corner's vector is when a level begins. Ghosts have the upper half of the scratch. */
static span home_of(const shape *s, const cube *c, int corner, int level)
{
    if (level == 0)
        return c->start;
    size_t scratch = PARTIAL_SLOTS * s->context->slot / reduce_types[s->call->type].partial_size;
    return (span){SPAN_PARTIAL, corner < c->members ? 0 : scratch / 2, 0};
}

static void give(const shape *s, const cube *c, int corner, int level, step *out)
{
    int other = corner ^ 1 << level;
    if (!has_data(c, corner, level) || cube_player(c, other) == s->rank)
        return;
    send_to(out, cube_player(c, other),
            cube_part(c, home_of(s, c, corner, level), other, level + 1));
    out->sends_paired = has_data(c, other, level);
}

/* A lone operand is reduced too, which widens it, and multiplies it by its owner's factor. */
static void take(const shape *s, const cube *c, int corner, int level, step *out)
{
    int bit = 1 << level;
    if (level > 0 && !has_data(c, corner ^ bit, level))
        return;
    int splits = cube_player(c, corner ^ bit) == s->rank ? level : level + 1;
    for (int from = corner & ~bit; from <= (corner | bit); from += bit)
        if (has_data(c, from, level))
            receive(out, cube_player(c, from),
                    cube_part(c, home_of(s, c, from, level), corner, splits));
    span to = level + 1 == cube_levels(c) ? c->end : home_of(s, c, corner, level + 1);
    out->result = cube_part(c, to, corner, splits);
    out->reduces = out->source_count > 0;
    out->sources_paired = out->source_count == 2;
}

/* The last level joins the halves, so it takes one turn. */
int cube_steps(const cube *c)
{
    return STEPS_A_LEVEL * cube_levels(c) - STEPS_A_LEVEL / 2;
}

void cube_step(const shape *s, const cube *c, int number, step *out)
{
    int level = number / STEPS_A_LEVEL;
    int corner =
        level + 1 < cube_levels(c) ? cube_corner(s, c, number / 2 % 2) : s->rank >> c->spacing;
    if (corner >= 0)
        (number % 2 ? take : give)(s, c, corner, level, out);
}
