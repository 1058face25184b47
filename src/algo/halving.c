/* Large reductions across hosts. A cube that halves leaves each rank with one part of the result,
 * and the parts are collected by the same path backwards:
 *
 *   rank 0  a b c d      ab .      A . . .      A B . .      A B C D
 *   rank 1  a b c d  ->  .  cd ->  . . C .  ->  . . C D  ->  A B C D
 *   rank 2  a b c d      ab .      . B . .      A B . .      A B C D
 *   rank 3  a b c d      .  cd     . . . D      . . C D      A B C D
 *
 * The longest messages go to the nearest ranks, which share a host when placement is by blocks. */
#include "algo/cube.h"

static size_t chunk_count(const shape *s)
{
    size_t left = s->call->count - s->first;
    return left < s->slice ? left : s->slice;
}

static cube cube_of_chunk(const shape *s, bool keeps_result)
{
    return (cube){
        .members = s->size,
        .halves = true,
        .items = chunk_count(s),
        .item_length = 1,
        .start = {SPAN_INPUT, s->first, 0},
        .end = keeps_result ? (span){SPAN_OUTPUT, s->first, 0} : (span){SPAN_WIRE, 0, 0},
    };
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

/* Of the corners that agree with the root above `level`, those that differ there send their part.
 */
static void gather_part(const shape *s, const cube *c, int level, step *out)
{
    int root = s->call->root;
    int corner = level + 1 == cube_levels(c) ? s->rank : cube_corner(s, c, root >= cube_half(c));
    if (corner < 0)
        return;
    int other = corner ^ 1 << level;
    int peer = cube_player(c, other);
    if (peer != s->rank && corner >> level == root >> level)
        receive(out, peer, cube_part(c, c->end, other, level + 1));
    else if (peer != s->rank && other >> level == root >> level)
        send_to(out, peer, cube_part(c, c->end, corner, level + 1));
}

bool halving_reduce(const shape *s, int number, step *out)
{
    cube c = cube_of_chunk(s, s->rank == s->call->root);
    int back = number - cube_steps(&c);
    if (back >= cube_levels(&c))
        return false;
    if (back < 0)
        cube_step(s, &c, number, out);
    else
        gather_part(s, &c, cube_levels(&c) - 1 - back, out);
    return true;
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
    cube c = {
        .members = s->size,
        .halves = true,
        .items = (size_t)s->size,
        .item_length = chunk_count(s),
        .start.buffer = SPAN_WIRE,
    };
    int last = cube_steps(&c);
    if (number == 0)
        pack_blocks(s, &c, out);
    else if (number <= last)
        cube_step(s, &c, number - 1, out);
    if (number == last)
        out->result = (span){SPAN_OUTPUT, s->first, c.item_length};
    return number <= last;
}
