/* All-gathers that take several rounds. */
#include "algo/steps.h"

/* Each block travels round the ring: at step k a rank gets, and passes on, the block of the rank
 * k before it. A rank talks to its two neighbours only. */
bool ring_all_gather(const shape *s, int number, step *out)
{
    if (number >= s->size)
        return false;
    span block = block_of(s, SPAN_OUTPUT, rank_before(s, number));
    if (number == 0)
        copy_locally(s, out, own_block(s), block);
    else
        receive(out, rank_before(s, 1), block);
    if (number < s->size - 1)
        send_to(out, rank_after(s, 1), block);
    out->sources_paired = out->sends_paired = s->size == 2;
    return true;
}

/* At step k, rank k broadcasts its block. */
bool broadcasts_all_gather(const shape *s, int number, step *out)
{
    if (number >= s->size)
        return false;
    span block = block_of(s, SPAN_OUTPUT, number);
    if (number == s->rank) {
        copy_locally(s, out, own_block(s), block);
        send_to_all(s, out, own_block(s));
    } else {
        receive(out, number, block);
    }
    return true;
}

/* The blocks that a rank holds once it has `width` of them start at its own, or among a power of
 * two of ranks at a multiple of the width. */
static void move_window(const shape *s, int owner, int width, int count, int peer,
                        void (*move)(step *, int, span), step *out)
{
    span runs[2];
    int first = is_power(s->size) ? owner / width * width : owner;
    int run_count = blocks_of(s, SPAN_OUTPUT, first, count, runs);
    for (int i = 0; i < run_count; i++)
        move(out, peer, runs[i]);
}

/* Each round doubles what a rank holds, until that fills a message. From then on, windows of that
 * width travel round a ring. Rank 0 of seven, with room for two blocks in a message:
 *
 *   holds 0      gets 1 from rank 1      gets 2 3, then 4 5, then 6 from rank 2
 *
 * No rank gets a block twice. Among a power of two of ranks, the doubling rounds are exchanges. */
bool doubling_all_gather(const shape *s, int number, step *out)
{
    int widest = blocks_a_message(s);
    int round = number / 2;
    int width = 1 << least(round, floor_log2(widest));
    int held = width * (1 + round - floor_log2(width));
    if (held >= s->size)
        return false;
    int count = least(width, s->size - held);
    bool exchanges = is_power(s->size) && width < widest;
    int to = exchanges ? s->rank ^ width : rank_before(s, width);
    int from = exchanges ? to : rank_after(s, width);
    if (number == 0)
        copy_locally(s, out, own_block(s), block_of(s, SPAN_OUTPUT, s->rank));
    if (number % 2 == 0)
        move_window(s, rank_after(s, held - width), width, count, to, send_to, out);
    else
        move_window(s, exchanges ? from : rank_after(s, held), width, count, from, receive, out);
    out->sources_paired = out->sends_paired = to == from;
    return true;
}
