/* A small all-reduce across hosts. Each aligned group of about a host's size reduces up a tree to
 * its first rank. These leaders exchange whole vectors over a cube, and pass the result down:
 *
 *   0 <- 1   2 <- 3   4 <- 5   6 <- 7
 *   0 ====== 2        4 ====== 6             two ranks a host
 *   0 =============== 4, and 2 with 6
 *   0 -> 1   2 -> 3   4 -> 5   6 -> 7
 *
 * That waits for the network half as often as one tree over all the ranks. */
#include "algo/cube.h"

static void shift_peers(step *out, int by)
{
    for (int i = 0; i < out->source_count; i++)
        out->sources[i].peer += by;
    for (int i = 0; i < out->send_count; i++)
        out->sends[i].peer += by;
}

bool doubling_all_reduce(const shape *s, int number, step *out)
{
    int spacing = local_levels(s->context);
    int leader = s->rank >> spacing << spacing;
    shape group = *s;
    group.rank -= leader;
    group.size = least(1 << spacing, s->size - leader);
    cube leaders = {
        .members = ((s->size - 1) >> spacing) + 1,
        .spacing = spacing,
        .first_levels = 1,
        .items = 1,
        .item_length = s->call->count,
        .start.buffer = spacing > 0 ? SPAN_PARTIAL : SPAN_INPUT,
        .end.buffer = SPAN_OUTPUT,
    };
    int up = spacing > 0 ? tree_steps_up(&group) : 0;
    int down = up + (s->rank == leader ? cube_steps(&leaders) : 0);
    if (number >= up && number < down) {
        cube_step(s, &leaders, number - up, out);
        return true;
    }
    if (number < up)
        tree_step_up(&group, number, SPAN_PARTIAL, out);
    else if (number == down)
        tree_step_down(&group, 0, SPAN_OUTPUT, out);
    shift_peers(out, leader);
    return number <= down;
}
