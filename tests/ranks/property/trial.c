#include "trial.h"

#include <string.h>

#include "random.h"

enum {
    /* Inputs repeat after this many elements, which keeps the oracle cheap for long vectors. It is
     * prime, so that data from the wrong slice or round does not look right. */
    PERIOD = 251
};

enum {
    LABEL_SHAPE,
    LABEL_INPUTS,
    LABEL_SCALARS,
    LABEL_COUNTS
};

bool trial_reduces(const trial *t)
{
    return t->operation == RDL_ALL_REDUCE || t->operation == RDL_REDUCE ||
           t->operation == RDL_REDUCE_SCATTER;
}

bool trial_set_combination(trial *t, int combination)
{
    t->op = combination % OPERATOR_COUNT;
    t->type = combination / OPERATOR_COUNT % TYPE_COUNT;
    t->operation = combination / OPERATOR_COUNT / TYPE_COUNT;
    if (!trial_reduces(t))
        return t->op == 0 && (t->operation != RDL_BARRIER || t->type == 0);
    return !oracle_is_float(t->type) || t->op < RDL_AND || t->op > RDL_XOR;
}

const char *trial_operator_name(const trial *t)
{
    if (t->op < PREMUL_HOST)
        return trial_reduces(t) ? rdl_op_name(t->op) : "copy";
    return t->op == PREMUL_HOST ? "premul(host)" : "premul(device)";
}

static bool has_blocks(const trial *t)
{
    return t->operation >= RDL_ALL_GATHER && t->operation <= RDL_ALL_TO_ALL_V;
}

/* Mostly within two elements of a multiple of a power of two in bytes: vectors, cache lines, slots
 * and staging rounds all end there, whether counted by the block or by the whole vector. */
static size_t draw_count(const trial *t, uint64_t *state, size_t most_bytes)
{
    size_t width = rdl_type_size(t->type);
    size_t most = most_bytes / width / (has_blocks(t) ? (size_t)t->size : 1);
    size_t style = random_below(state, 16);
    if (most_bytes > SMALL_TRIAL_BYTES)
        return most - random_below(state, most / 2);
    if (style < 2)
        return style;
    if (style < 5)
        return random_below(state, style == 2 ? most : 200);
    size_t count = ((size_t)16 << random_below(state, 14)) / width;
    if (style == 5)
        count /= (size_t)t->size;
    else if (style < 9)
        count *= style == 6 ? (size_t)t->size : 3;
    while (count + 2 > most)
        count /= 2;
    count += random_below(state, 5);
    return count < 2 ? count : count - 2;
}

void trial_draw_shape(trial *t, size_t most_bytes)
{
    uint64_t state = random_derive(t->seed, LABEL_SHAPE);
    t->root = (int)random_below(&state, (size_t)t->size);
    t->symmetric = random_below(&state, 2);
    t->count = draw_count(t, &state, most_bytes);
}

uint64_t trial_scalar(const trial *t, int index)
{
    return oracle_scalar(t->type, random_derive(random_derive(t->seed, LABEL_SCALARS), index));
}

/* How much `from` gives `to` in a v form: nothing, the most, or something between. */
static size_t share(const trial *t, int from, int to)
{
    int pair = t->symmetric && from > to ? to * MOST_RANKS + from : from * MOST_RANKS + to;
    uint64_t state = random_derive(random_derive(t->seed, LABEL_COUNTS), pair);
    size_t style = random_below(&state, 4);
    return style < 2 ? style * t->count : random_below(&state, t->count + 1);
}

/* Where the block for `peer` starts in an all-to-all-v buffer. Blocks have gaps between them, and
 * odd ranks keep them in reverse order. */
static size_t block_offset(const trial *t, int index, int peer, bool sending)
{
    size_t offset = 0;
    for (int r = 0; r < t->size; r++)
        if (index % 2 ? r > peer : r < peer)
            offset += (sending ? share(t, index, r) : share(t, r, index)) + (size_t)r % 3;
    return offset;
}

static void add_piece(role *r, piece p)
{
    r->pieces[r->piece_count++] = p;
    if (p.at + p.count > r->recv_count)
        r->recv_count = p.at + p.count;
}

static void plan_all_to_all_v(const trial *t, int index, role *r)
{
    call_blocks *b = &r->blocks;
    r->send_count = 0;
    r->may_be_in_place = t->symmetric;
    for (int peer = 0; peer < t->size; peer++) {
        b->send_counts[peer] = share(t, index, peer);
        b->recv_counts[peer] = share(t, peer, index);
        b->send_offsets[peer] = block_offset(t, index, peer, true);
        b->recv_offsets[peer] = block_offset(t, index, peer, false);
        if (b->send_offsets[peer] + b->send_counts[peer] > r->send_count)
            r->send_count = b->send_offsets[peer] + b->send_counts[peer];
        add_piece(r, (piece){b->recv_offsets[peer], b->recv_counts[peer], peer,
                             block_offset(t, peer, index, true)});
    }
}

static void plan_gather(const trial *t, int index, role *r)
{
    call_blocks *b = &r->blocks;
    for (int peer = 0; peer < t->size; peer++) {
        size_t count = t->operation == RDL_ALL_GATHER_V ? share(t, peer, peer) : t->count;
        size_t from = t->operation == RDL_ALL_TO_ALL ? t->count * index : 0;
        b->recv_offsets[peer + 1] = b->recv_offsets[peer] + count;
        add_piece(r, (piece){b->recv_offsets[peer], count, peer, from});
    }
    if (t->operation == RDL_ALL_TO_ALL) {
        r->send_count = r->recv_count;
    } else {
        r->send_count = r->pieces[index].count;
        r->send_within = r->pieces[index].at;
    }
}

static void plan_scatter(const trial *t, int index, role *r)
{
    bool sends = t->operation == RDL_REDUCE_SCATTER || index == t->root;
    int source = t->operation == RDL_REDUCE_SCATTER ? FROM_ALL_RANKS : t->root;
    r->send_count = sends ? t->count * t->size : 0;
    r->recv_within = t->count * index;
    r->may_be_in_place = sends;
    add_piece(r, (piece){0, t->count, source, r->recv_within});
}

static void plan_message(const trial *t, int index, role *r)
{
    r->may_be_in_place = false;
    if (t->operation == SHIFT) {
        add_piece(r, (piece){0, t->count, (index + t->size - t->root) % t->size, 0});
        return;
    }
    if (index != t->root)
        r->send_count = 0;
    if (index == (t->root + 1) % t->size)
        add_piece(r, (piece){0, t->count, t->root, 0});
}

role trial_role(const trial *t, int index)
{
    role r = {.send_count = t->count, .may_be_in_place = true};
    bool rooted = t->operation == RDL_REDUCE || t->operation == RDL_GATHER;
    if (rooted && index != t->root)
        return r;
    switch (t->operation) {
    case RDL_ALL_REDUCE:
    case RDL_REDUCE:
        add_piece(&r, (piece){0, t->count, FROM_ALL_RANKS, 0});
        break;
    case RDL_BROADCAST:
        r.send_count = index == t->root ? t->count : 0;
        add_piece(&r, (piece){0, t->count, t->root, 0});
        break;
    case RDL_ALL_GATHER:
    case RDL_ALL_GATHER_V:
    case RDL_GATHER:
    case RDL_ALL_TO_ALL:
        plan_gather(t, index, &r);
        break;
    case RDL_REDUCE_SCATTER:
    case RDL_SCATTER:
        plan_scatter(t, index, &r);
        break;
    case RDL_ALL_TO_ALL_V:
        plan_all_to_all_v(t, index, &r);
        break;
    case ONE_MESSAGE:
    case SHIFT:
        plan_message(t, index, &r);
        break;
    case RDL_BARRIER:
        r.send_count = 0;
        break;
    }
    return r;
}

static uint64_t element_at(const trial *t, const reduction *how, int source, size_t position)
{
    uint64_t inputs[MOST_RANKS];
    uint64_t seed = random_derive(random_derive(t->seed, LABEL_INPUTS), position % PERIOD);
    if (source != FROM_ALL_RANKS)
        return oracle_input(t->type, seed, source);
    for (int r = 0; r < t->size; r++)
        inputs[r] = oracle_input(t->type, seed, r);
    return oracle_reduce(how, inputs);
}

void trial_write_piece(const trial *t, const piece *p, unsigned char *buffer)
{
    uint64_t scalars[MOST_RANKS];
    reduction how = {t->type, RDL_SUM, t->size, scalars, t->order};
    size_t width = rdl_type_size(t->type);
    unsigned char *to = buffer + p->at * width;
    if (t->op < PREMUL_HOST) {
        how.op = t->op;
        how.scalars = NULL;
    }
    for (int r = 0; r < t->size; r++)
        scalars[r] = trial_scalar(t, r);
    for (size_t i = 0; i < p->count && i < PERIOD; i++) {
        uint64_t element = element_at(t, &how, p->source, p->from + i);
        memcpy(to + i * width, &element, width);
    }
    for (size_t done = PERIOD; done < p->count; done *= 2)
        memcpy(to + done * width, to, (done < p->count - done ? done : p->count - done) * width);
}
