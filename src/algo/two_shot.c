/* Each rank reduces one share of the vector, and then the shares are collected:
 *
 *   rank 0  a0 b0 c0        A  .  .        A B C
 *   rank 1  a1 b1 c1   ->   .  B  .   ->   A B C        A = (a0 + a1) + a2
 *   rank 2  a2 b2 c2        .  .  C        A B C
 *
 * Only inputs and final results travel, so nothing is widened on the way. */
#include "algo/steps.h"

static span share_of(const shape *s, size_t length, span_buffer buffer, int r)
{
    size_t count = s->call->count;
    size_t start = (size_t)r * length < count ? (size_t)r * length : count;
    return (span){buffer, start, count - start < length ? count - start : length};
}

static void send_shares(const shape *s, size_t length, step *out)
{
    for (int distance = 1; distance < s->size; distance++) {
        int peer = rank_after(s, distance);
        send_to(out, peer, share_of(s, length, SPAN_INPUT, peer));
    }
    out->sends_paired = true;
}

static void reduce_share(const shape *s, size_t length, span_buffer into, step *out)
{
    reduce_all(s, out, share_of(s, length, SPAN_INPUT, s->rank),
               share_of(s, length, into, s->rank));
    out->sources_paired = true;
}

static void receive_shares(const shape *s, size_t length, step *out)
{
    for (int distance = 1; distance < s->size; distance++) {
        int peer = rank_before(s, distance);
        receive(out, peer, share_of(s, length, SPAN_OUTPUT, peer));
    }
}

bool two_shot_all_reduce(const shape *s, int number, step *out)
{
    if (number >= 3)
        return false;
    size_t length = share_length(s);
    if (number == 0) {
        send_shares(s, length, out);
    } else if (number == 1) {
        reduce_share(s, length, SPAN_OUTPUT, out);
        send_to_all(s, out, out->result);
        out->sends_paired = true;
    } else {
        receive_shares(s, length, out);
        out->sources_paired = true;
    }
    return true;
}

bool two_shot_reduce(const shape *s, int number, step *out)
{
    bool root = s->rank == s->call->root;
    if (number >= (root ? 3 : 2))
        return false;
    size_t length = share_length(s);
    if (number == 0) {
        send_shares(s, length, out);
    } else if (number == 2) {
        receive_shares(s, length, out);
    } else if (root) {
        reduce_share(s, length, SPAN_OUTPUT, out);
    } else {
        reduce_share(s, length, SPAN_WIRE, out);
        out->result.offset = 0;
        send_to(out, s->call->root, out->result);
        out->sends_alike = true;
    }
    return true;
}
