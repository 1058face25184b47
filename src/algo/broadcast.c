/* Large broadcasts across hosts. A rank passes each slice on and takes the next, so the slices
 * follow one another down the path. Positions count from the root. */
#include "algo/steps.h"

/* A child at position 0 or past the last is none. */
static bool pass_on(const shape *s, int number, int parent, const int children[2], step *out)
{
    bool root = s->rank == s->call->root;
    if (number == 1 && root)
        copy_locally(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    if (number > 0)
        return number == 1 && root;
    if (!root)
        receive(out, rank_at(s, parent), whole(s, SPAN_OUTPUT));
    for (int i = 0; i < 2; i++)
        if (children[i] > 0 && children[i] < s->size)
            send_to(out, rank_at(s, children[i]), whole(s, root ? SPAN_INPUT : SPAN_OUTPUT));
    out->sends_alike = true;
    return true;
}

/* 0 -> 1 -> 2 -> 3. Each rank sends the vector once, and the first slice takes long to arrive. */
bool ring_broadcast(const shape *s, int number, step *out)
{
    int position = own_position(s);
    return pass_on(s, number, position - 1, (int[]){position + 1, 0}, out);
}

/* A rank sends the vector at most twice, to ranks a power of two away. Every subtree is a run of
 * ranks, so few edges leave a host:
 *
 *   0 ----------> 4
 *           2 <---+---> 6
 *         1   3       5   7
 *
 * Where a right child is past the last rank, its nearest left descendant stands in. */
bool binary_tree_broadcast(const shape *s, int number, step *out)
{
    int position = own_position(s);
    int bit = position & -position;
    int after = s->size - 1 - position;
    int reach = position > 0 ? least(bit / 2, after) : after;
    bool left_child = !(position & 2 * bit) && position + bit < s->size;
    int children[] = {reach > 0 ? position + floor_power(reach) : 0,
                      bit > 1 ? position - bit / 2 : 0};
    return pass_on(s, number, left_child ? position + bit : position - bit, children, out);
}
