/* Large reductions across hosts. A cube that halves leaves each rank with one part of the result,
 * and the parts are collected by the same path backwards:
 *
 *   rank 0  a b c d      ab .      A . . .      A B . .      A B C D
 *   rank 1  a b c d  ->  .  cd ->  . . C .  ->  . . C D  ->  A B C D
 *   rank 2  a b c d      ab .      . B . .      A B . .      A B C D
 *   rank 3  a b c d      .  cd     . . . D      . . C D      A B C D
 *
 * The longest messages go to the nearest ranks, which share a host when placement is by blocks.
 *
 * A reduce stops halving early. Each part then goes up a tree of its own, and straight to the root.
 * No rank relays a result, so each sends every element once. */
#include "algo/cube.h"

static size_t chunk_count(const shape *s)
{
    size_t left = s->call->count - s->first;
    return left < s->slice ? left : s->slice;
}

static cube cube_of_ranks(const shape *s)
{
    return (cube){.members = s->size,
                  .first_levels = first_round_levels(s->context, s->call),
                  .halvings = ceil_log2(s->size)};
}

static cube cube_of_chunk(const shape *s, bool keeps_result)
{
    cube c = cube_of_ranks(s);
    c.items = chunk_count(s);
    c.item_length = 1;
    c.start = (span){SPAN_INPUT, s->first, 0};
    c.end = keeps_result ? (span){SPAN_OUTPUT, s->first, 0} : (span){SPAN_WIRE, 0, 0};
    return c;
}

/* A ghost would hold the same parts as its player, so it is sent none. It only serves members. */
static void share_part(const shape *s, const cube *c, int level, step *out)
{
    int other = s->rank ^ 1 << level;
    if (other >= s->size)
        return;
    send_to(out, other, cube_part(c, c->end, s->rank, level + 1));
    out->sends_paired = true;
}

static void collect_part(const shape *s, const cube *c, int level, step *out)
{
    int other = s->rank ^ 1 << level;
    if (cube_player(c, other) == s->rank)
        return;
    receive(out, cube_player(c, other), cube_part(c, c->end, other, level + 1));
    out->sources_paired = other < s->size;
}

static void share_as_ghost(const shape *s, const cube *c, int level, step *out)
{
    int ghost = cube_corner(s, c, true);
    int other = ghost ^ 1 << level;
    if (ghost >= s->size && other < s->size && other != s->rank)
        send_to(out, other, cube_part(c, c->end, ghost, level + 1));
}

bool halving_all_reduce(const shape *s, int number, step *out)
{
    static void (*const turns[])(const shape *, const cube *, int,
                                 step *) = {share_part, share_as_ghost, collect_part};
    const int turn_count = sizeof turns / sizeof *turns;
    cube c = cube_of_chunk(s, true);
    int back = number - cube_steps(&c);
    if (back >= turn_count * cube_levels(&c))
        return false;
    if (back < 0)
        cube_step(s, &c, number, out);
    else
        turns[back % turn_count](s, &c, cube_levels(&c) - 1 - back / turn_count, out);
    return true;
}

/* What an owner ends with. If it has met its own ghost, the last level has not halved that. */
static span owned_part(const cube *c, int owner)
{
    bool met_ghost = (owner ^ cube_half(c)) >= c->members;
    return cube_part(c, c->end, owner, cube_levels(c) - met_ghost);
}

static void gather_parts(const shape *s, const cube *c, step *out)
{
    int root = s->call->root;
    if (s->rank != root && cube_player(c, cube_owner(s, c, s->rank)) == s->rank)
        send_to(out, root, owned_part(c, s->rank));
    for (int part = 1; s->rank == root && part < 1 << c->halvings; part++) {
        int corner = cube_owner(s, c, root ^ part);
        if (corner < c->members || c->halvings < cube_levels(c))
            receive(out, cube_player(c, corner), owned_part(c, cube_player(c, corner)));
    }
}

/* A tree's top gets a part at every level, so with as many parts as levels it gets one vector at
 * most, and the root's peers still grow with the logarithm. Eight cover the widest first round. */
static int halvings_of_a_reduce(int levels)
{
    return levels > 8 ? ceil_log2(levels) : least(levels, 3);
}

bool halving_reduce(const shape *s, int number, step *out)
{
    cube c = cube_of_chunk(s, s->rank == s->call->root);
    c.halvings = halvings_of_a_reduce(c.halvings);
    c.funnels = true;
    int last = cube_steps(&c);
    if (number < last)
        cube_step(s, &c, number, out);
    else if (number == last)
        gather_parts(s, &c, out);
    return number <= last;
}

/* The next number in the order 0 4 2 6 1 5 3 7, whose top bit is `half`; 0 after the last. */
static int next_reversed(int number, int half)
{
    int bit = half;
    for (; number & bit; bit /= 2)
        number ^= bit;
    return number | bit;
}

/* Lays out the slice of each block so that halving leaves every rank with its own. */
static void pack_blocks(const shape *s, const cube *c, step *out)
{
    int block = 0;
    do {
        if (block < s->size)
            receive(
                out, s->rank,
                (span){SPAN_INPUT, call_block_start(s->call, block) + s->first, c->item_length});
        block = next_reversed(block, cube_half(c));
    } while (block != 0);
    out->result = cube_part(c, c->start, 0, 0);
}

bool halving_reduce_scatter(const shape *s, int number, step *out)
{
    cube c = cube_of_ranks(s);
    c.items = (size_t)s->size;
    c.item_length = chunk_count(s);
    c.start.buffer = SPAN_WIRE;
    int last = cube_steps(&c);
    if (number == 0)
        pack_blocks(s, &c, out);
    else if (number <= last)
        cube_step(s, &c, number - 1, out);
    if (number == last)
        out->result = (span){SPAN_OUTPUT, s->first, c.item_length};
    return number <= last;
}
