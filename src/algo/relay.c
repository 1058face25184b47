/* Gathers and scatters through a binomial tree, so that the root needs few connections. Positions
 * count from the root. Blocks travel in bundles that fill a message: a rank collects the first
 * bundle of its subtree, and relays the others as they come. With two blocks in a bundle:
 *
 *   0 <- 1   2 <- 3   4 <- 5   6 <- 7
 *   0 <- 23           4 <- 67
 *   0 <- 45, then 67
 *
 * A scatter makes the same moves backwards. */
#include "algo/steps.h"

/* Blocks of consecutive positions, and the position at the other end of their way. */
typedef struct run {
    int peer;
    int first;
    int count;
} run;

/* One step of a gather: a run comes from a child or the rank itself, and one may go to the parent.
 */
typedef struct move {
    run below;
    run above;
    int bundle_start; /* the position whose block is first in the scratch */
} move;

typedef struct node {
    int position;
    int blocks; /* in its subtree */
    int bundle;
    int collecting; /* the moves that make up its first bundle */
    int moves;
} node;

static node node_of(const shape *s)
{
    int position = own_position(s);
    int blocks = position > 0 ? least(position & -position, s->size - position) : s->size;
    int bundle = blocks_a_message(s);
    int collecting = 1 + ceil_log2(least(bundle, blocks));
    return (node){position, blocks, bundle, collecting, collecting + (blocks - 1) / bundle};
}

static move move_of(const node *n, int number)
{
    int bundles = number + 1 - n->collecting;
    int skipped = bundles > 0 ? bundles * n->bundle : 0;
    int offset = bundles > 0 ? skipped : (1 << number) / 2;
    move m = {.below = {n->position, n->position, 1}, .bundle_start = n->position + skipped};
    if (offset > 0)
        m.below = (run){n->position + floor_power(offset), n->position + offset,
                        least(least(offset, n->bundle), n->blocks - offset)};
    if (bundles >= 0 && n->position > 0)
        m.above = (run){n->position & (n->position - 1), m.bundle_start,
                        least(n->bundle, n->blocks - skipped)};
    return m;
}

static bool gathers(const shape *s)
{
    return s->call->kind == RDL_GATHER;
}

static span own_buffer(const shape *s)
{
    return whole(s, gathers(s) ? SPAN_INPUT : SPAN_OUTPUT);
}

/* Where the rank holds a run. One that passes the last rank is in two places at the root, and so
 * takes two messages to or from it. Returns how many spans that makes. */
static int places_of(const shape *s, const node *n, const move *m, run r, span places[2])
{
    int count =
        blocks_of(s, gathers(s) ? SPAN_OUTPUT : SPAN_INPUT, rank_at(s, r.first), r.count, places);
    if (n->position == 0)
        return count;
    size_t start = (size_t)(r.first - m->bundle_start) * s->call->count;
    size_t total = (size_t)r.count * s->call->count;
    size_t before = r.peer == 0 ? places[0].count : total;
    bool alone = r.first == n->position && n->collecting == 1;
    places[0] = alone ? own_buffer(s) : (span){SPAN_WIRE, start, before};
    places[1] = (span){SPAN_WIRE, start + before, total - before};
    return r.peer == 0 ? count : 1;
}

static void carry(const shape *s, const node *n, const move *m, run r, bool receives, step *out)
{
    span places[2];
    int count = places_of(s, n, m, r, places);
    if (r.peer == n->position)
        copy_locally(s, out, receives ? own_buffer(s) : places[0],
                     receives ? places[0] : own_buffer(s));
    else
        for (int i = 0; i < count; i++)
            (receives ? receive : send_to)(out, rank_at(s, r.peer), places[i]);
}

bool relay_gather(const shape *s, int number, step *out)
{
    node n = node_of(s);
    if (number >= n.moves)
        return false;
    move m = move_of(&n, number);
    carry(s, &n, &m, m.below, true, out);
    if (m.above.count > 0)
        carry(s, &n, &m, m.above, false, out);
    return true;
}

bool relay_scatter(const shape *s, int number, step *out)
{
    node n = node_of(s);
    if (number >= n.moves)
        return false;
    move m = move_of(&n, n.moves - 1 - number);
    if (m.above.count > 0)
        carry(s, &n, &m, m.above, true, out);
    carry(s, &n, &m, m.below, false, out);
    return true;
}
