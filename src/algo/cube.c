#include "algo/cube.h"

#include "reduce/reduce.h"

/* A round is a send and a receive in the lower half, and then the same in the upper. A rank that
 * sent for both its corners first would need room for two messages on one link. */
enum {
    STEPS_A_ROUND = 4
};

int cube_corner(const shape *s, const cube *c, bool upper)
{
    int member = s->rank >> c->spacing;
    int half = cube_half(c);
    if (upper == (member >= half))
        return member;
    return upper && member + half >= c->members ? member + half : -1;
}

/* An owner differs from the root in its part's low bits, repeated all the way up. So the parts'
 * ways divide within any run of that many levels, and no host of any size lies on them all. */
int cube_owner(const shape *s, const cube *c, int corner)
{
    int root = s->call->root;
    int pattern = (corner ^ root) & ((1 << c->halvings) - 1);
    for (int filled = c->halvings; filled < cube_levels(c); filled *= 2)
        pattern |= pattern << filled;
    return root ^ (pattern & (2 * cube_half(c) - 1));
}

span cube_part(const cube *c, span base, int corner, int levels)
{
    size_t first = 0;
    size_t count = c->items;
    for (int level = 0; level < least(levels, c->halvings); level++) {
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

/* The level after the round that begins at `level`. */
static int level_after(const cube *c, int level)
{
    return level == 0 ? c->first_levels : level + 1;
}

/* The part that `wanted` holds after `levels`, where `corner` has it when `level` begins. The
 * scratch holds only what the first round leaves, and ghosts have its upper half. */
static span held_part(const shape *s, const cube *c, int corner, int level, int wanted, int levels)
{
    if (level == 0)
        return cube_part(c, c->start, wanted, levels);
    size_t scratch = PARTIAL_SLOTS * s->context->slot / reduce_types[s->call->type].partial_size;
    span home = {SPAN_PARTIAL, corner < c->members ? 0 : scratch / 2, 0};
    span part = cube_part(c, home, wanted, levels);
    part.offset -= cube_part(c, (span){0}, corner, c->first_levels).offset;
    return part;
}

static bool is_funnel(const cube *c, int level)
{
    return c->funnels && level >= c->halvings;
}

/* Whether the corner still has a part to hold after so many levels. */
static bool goes_on(const shape *s, const cube *c, int corner, int levels)
{
    return !is_funnel(c, levels - 1) ||
           ((corner ^ cube_owner(s, c, corner)) & ((1 << levels) - 1)) == 0;
}

/* Sends to those of the round's other corners that have data of their own, or to the rest. */
static void give_to(const shape *s, const cube *c, int corner, int level, bool with_data, step *out)
{
    int after = level_after(c, level);
    for (int distance = 1 << level; distance < 1 << after; distance += 1 << level) {
        int other = corner ^ distance;
        if (has_data(c, other, level) != with_data || cube_player(c, other) == s->rank ||
            !goes_on(s, c, other, after))
            continue;
        send_to(out, cube_player(c, other), held_part(s, c, corner, level, other, after));
        out->sends_paired = with_data && !is_funnel(c, level);
    }
}

static void give(const shape *s, const cube *c, int corner, int level, step *out)
{
    if (has_data(c, corner, level))
        give_to(s, c, corner, level, level == 0 || has_data(c, corner ^ 1 << level, level), out);
}

/* A lone operand is reduced too, which widens it, and multiplies it by its owner's factor. A member
 * that meets its own ghost keeps the parts of both. */
static void take(const shape *s, const cube *c, int corner, int level, step *out)
{
    int bit = 1 << level;
    int after = level_after(c, level);
    int kept = cube_player(c, corner ^ bit) == s->rank ? level : after;
    if ((level > 0 && !has_data(c, corner ^ bit, level)) || !goes_on(s, c, corner, kept))
        return;
    int first = corner & ~((1 << after) - bit);
    for (int i = 0, from = first; i < 1 << (after - level); i++, from += bit)
        if (has_data(c, from, level))
            receive(out, cube_player(c, from), held_part(s, c, from, level, corner, kept));
    out->result = after == cube_levels(c) ? cube_part(c, c->end, corner, kept)
                                          : held_part(s, c, corner, after, corner, kept);
    out->reduces = out->source_count > 0;
    out->sources_paired = has_data(c, corner, level) && !is_funnel(c, level);
}

/* The last round joins the halves, so it takes one turn. */
int cube_steps(const cube *c)
{
    return 1 + STEPS_A_ROUND * (cube_levels(c) - c->first_levels) + STEPS_A_ROUND / 2;
}

/* Ghosts answer nothing in the first round, so the sends to them are a step of their own. */
void cube_step(const shape *s, const cube *c, int number, step *out)
{
    int member = s->rank >> c->spacing;
    if (number-- == 0) {
        give_to(s, c, member, 0, false, out);
        return;
    }
    int round = number / STEPS_A_ROUND;
    int level = round > 0 ? c->first_levels + round - 1 : 0;
    int corner = level + 1 < cube_levels(c) ? cube_corner(s, c, number / 2 % 2) : member;
    if (corner >= 0)
        (number % 2 ? take : give)(s, c, corner, level, out);
}
