/* All-gathers that take one step for each rank. */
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
