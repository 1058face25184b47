/* One round of messages, each straight from the rank that has the data to the rank that wants it.
 * Step 0 sends and step 1 receives. Local copies come after the sends, while peers are busy. */
#include "algo/steps.h"

bool direct_all_reduce(const shape *s, int number, step *out)
{
    out->sources_paired = out->sends_paired = true;
    if (number == 0)
        send_to_all(s, out, whole(s, SPAN_INPUT));
    else if (number == 1)
        reduce_all(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    return number < 2;
}

bool direct_reduce(const shape *s, int number, step *out)
{
    if (number > 0)
        return false;
    if (s->rank == s->call->root)
        reduce_all(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    else
        send_to(out, s->call->root, whole(s, SPAN_INPUT));
    return true;
}

static void send_blocks(const shape *s, step *out)
{
    for (int distance = 1; distance < s->size; distance++) {
        int peer = rank_after(s, distance);
        send_to(out, peer, block_of(s, SPAN_INPUT, peer));
    }
}

static void receive_blocks(const shape *s, step *out)
{
    copy_locally(s, out, own_block(s), block_of(s, SPAN_OUTPUT, s->rank));
    for (int distance = 1; distance < s->size; distance++) {
        int peer = rank_before(s, distance);
        receive(out, peer, block_of(s, SPAN_OUTPUT, peer));
    }
}

bool direct_reduce_scatter(const shape *s, int number, step *out)
{
    out->sources_paired = out->sends_paired = true;
    if (number == 0)
        send_blocks(s, out);
    else if (number == 1)
        reduce_all(s, out, block_of(s, SPAN_INPUT, s->rank), whole(s, SPAN_OUTPUT));
    return number < 2;
}

bool direct_broadcast(const shape *s, int number, step *out)
{
    if (s->rank != s->call->root) {
        if (number == 0)
            receive(out, s->call->root, whole(s, SPAN_OUTPUT));
        return number < 1;
    }
    if (number == 0)
        send_to_all(s, out, whole(s, SPAN_INPUT));
    else if (number == 1)
        copy_locally(s, out, whole(s, SPAN_INPUT), whole(s, SPAN_OUTPUT));
    return number < 2;
}

bool direct_all_gather(const shape *s, int number, step *out)
{
    out->sources_paired = out->sends_paired = true;
    if (number == 0)
        send_to_all(s, out, own_block(s));
    else if (number == 1)
        receive_blocks(s, out);
    return number < 2;
}

bool direct_gather(const shape *s, int number, step *out)
{
    if (number > 0)
        return false;
    if (s->rank == s->call->root)
        receive_blocks(s, out);
    else
        send_to(out, s->call->root, own_block(s));
    return true;
}

bool direct_scatter(const shape *s, int number, step *out)
{
    if (s->rank != s->call->root) {
        if (number == 0)
            receive(out, s->call->root, whole(s, SPAN_OUTPUT));
        return number < 1;
    }
    if (number == 0)
        send_blocks(s, out);
    else if (number == 1)
        copy_locally(s, out, block_of(s, SPAN_INPUT, s->rank), whole(s, SPAN_OUTPUT));
    return number < 2;
}

static span block_for(const shape *s, int peer)
{
    const call *c = s->call;
    return c->send_counts ? (span){SPAN_INPUT, c->send_offsets[peer], c->send_counts[peer]}
                          : block_of(s, SPAN_INPUT, peer);
}

static span block_from(const shape *s, int peer)
{
    const call *c = s->call;
    return c->recv_counts ? (span){SPAN_OUTPUT, c->recv_offsets[peer], c->recv_counts[peer]}
                          : block_of(s, SPAN_OUTPUT, peer);
}

bool direct_all_to_all(const shape *s, int number, step *out)
{
    if (number >= 2)
        return false;
    out->sources_paired = out->sends_paired = true;
    if (number == 1)
        copy_locally(s, out, block_for(s, s->rank), block_from(s, s->rank));
    for (int distance = 1; distance < s->size; distance++) {
        int peer = number == 0 ? rank_after(s, distance) : rank_before(s, distance);
        if (number == 0)
            send_to(out, peer, block_for(s, peer));
        else
            receive(out, peer, block_from(s, peer));
    }
    return true;
}
