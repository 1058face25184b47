/* Binomial trees, for small messages among many ranks. The tree that reduces is always rooted at
 * rank 0, because that tree is the one reduction order:
 *
 *   0 <- 1    2 <- 3    4
 *   0 <------ 2         4          ((0+1)+(2+3))+4
 *   0 <---------------- 4
 */
#include "algo/steps.h"

/* Child k of the node at `position` is position + 2^k. */
static int child_count(int position, int size)
{
    int children = 0;
    while (!(position >> children & 1) && position + (1 << children) < size)
        children++;
    return children;
}

static int parent_of(int position)
{
    return position & (position - 1);
}

/* A rank takes one step for each child, or as a leaf just one. */
int tree_steps_up(const shape *s)
{
    int children = child_count(s->rank, s->size);
    return children > 0 ? children : 1;
}

void tree_step_up(const shape *s, int number, span_buffer final, step *out)
{
    bool last = number == tree_steps_up(s) - 1;
    span own = whole(s, number == 0 ? SPAN_INPUT : SPAN_PARTIAL);
    int child = s->rank + (1 << number);
    bool leaf = child_count(s->rank, s->size) == 0;
    if (!leaf || s->rank == 0) {
        receive(out, s->rank, own);
        if (!leaf)
            receive(out, child, whole(s, child_count(child, s->size) ? SPAN_PARTIAL : SPAN_INPUT));
        out->reduces = true;
        out->result = own = whole(s, last && s->rank == 0 ? final : SPAN_PARTIAL);
    }
    if (last && s->rank != 0)
        send_to(out, parent_of(s->rank), own);
    out->sends_alike = true;
}

/* The largest subtree has the furthest to go, so it is served first. */
void tree_step_down(const shape *s, int root, span_buffer at_root, step *out)
{
    int position = (s->rank - root + s->size) % s->size;
    if (position != 0)
        receive(out, (parent_of(position) + root) % s->size, whole(s, SPAN_OUTPUT));
    for (int k = child_count(position, s->size) - 1; k >= 0; k--)
        send_to(out, rank_after(s, 1 << k), whole(s, position == 0 ? at_root : SPAN_OUTPUT));
    out->sends_alike = true;
}

bool tree_all_reduce(const shape *s, int number, step *out)
{
    int up = tree_steps_up(s);
    if (number < up)
        tree_step_up(s, number, SPAN_OUTPUT, out);
    else if (number == up)
        tree_step_down(s, 0, SPAN_OUTPUT, out);
    return number <= up;
}

/* The result goes from rank 0 to the root down the tree's own edges until it is on the root's
 * host, so that no choice of root needs a new connection. */
static int next_hop(const shape *s, int from)
{
    const int *host_of = s->context->host_of;
    int root = s->call->root;
    return !host_of || host_of[from] == host_of[root] ? root : from + floor_power(root - from);
}

static bool hand_to_root(const shape *s, step *out)
{
    int root = s->call->root;
    int from = 0;
    while (from != root && next_hop(s, from) != s->rank)
        from = next_hop(s, from);
    if (from == root)
        return false;
    receive(out, from, whole(s, s->rank == root ? SPAN_OUTPUT : SPAN_WIRE));
    if (s->rank != root)
        send_to(out, next_hop(s, s->rank), whole(s, SPAN_WIRE));
    return true;
}

bool tree_reduce(const shape *s, int number, step *out)
{
    int up = tree_steps_up(s);
    if (number >= up)
        return number == up && hand_to_root(s, out);
    tree_step_up(s, number, s->call->root == 0 ? SPAN_OUTPUT : SPAN_WIRE, out);
    if (out->result.buffer == SPAN_WIRE)
        send_to(out, next_hop(s, 0), out->result);
    return true;
}

bool tree_broadcast(const shape *s, int number, step *out)
{
    bool root = s->rank == s->call->root;
    if (number == 0)
        tree_step_down(s, s->call->root, SPAN_INPUT, out);
    else if (number == 1 && root)
        copy_locally(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    return number < (root ? 2 : 1);
}
