#include "exec/bridge/tiers.h"

#include "device/kernels/abi.h"

/* An estimate of where the two further meetings of the devices begin to pay. */
#define LEAST_BYTES ((size_t)1 << 20)

enum {
    PIECE_ALIGNMENT = 256 /* elements: kernels and copy engines are slower on odd addresses */
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool hosts_are_subtrees(const placement *where)
{
    int seats = where->most_on_a_host;
    if (seats * where->hosts != where->ranks || (seats & (seats - 1)) != 0)
        return false;
    for (int rank = 0; rank < where->ranks; rank++)
        if (where->host_of[rank] != where->host_of[rank - rank % seats])
            return false;
    return true;
}

/* The device executor stages as much as the scratch holds, so each gets half of the setting. */
tiers tiers_of(const settings *resolved, const placement *where, size_t slot_bytes)
{
    int seats = where->most_on_a_host;
    if (where->hosts < 2 || seats < 2 || seats > KERNEL_MAX_RANKS || !resolved->peer_access ||
        !hosts_are_subtrees(where))
        return (tiers){0};
    size_t scratch = smaller((size_t)resolved->staging / 2, (size_t)seats * slot_bytes);
    return (tiers){where->hosts, seats, slot_bytes, roster_whole_pages(scratch),
                   resolved->algorithm == ALGORITHM_TWO_SHOT ? 0 : LEAST_BYTES};
}

static size_t ranks_in(const tiers *t)
{
    return (size_t)t->hosts * (size_t)t->seats;
}

static bool widens(const call *c)
{
    const reduce_type_info *type = &reduce_types[c->type];
    return call_kinds[c->kind].reduces && type->partial_size > type->size;
}

static size_t longest_piece(const tiers *t, const call *c)
{
    size_t room = smaller(t->slot_bytes / (size_t)t->hosts, t->scratch_bytes / ranks_in(t));
    size_t length = room / (call_bytes(c, 1) + (widens(c) ? sizeof(float) : 0));
    return length > PIECE_ALIGNMENT ? length - length % PIECE_ALIGNMENT : length;
}

static size_t pieces_in_count(const tiers *t, const call *c)
{
    return c->kind == RDL_ALL_REDUCE ? ranks_in(t) : 1;
}

/* A pre-multiplied sum would need its scalar widened too, which may be on the device. */
uint64_t tiers_rounds(const tiers *t, const call *c)
{
    bool suits = c->kind == RDL_ALL_GATHER || c->kind == RDL_REDUCE_SCATTER ||
                 (c->kind == RDL_ALL_REDUCE && c->count >= ranks_in(t));
    if (t->hosts == 0 || !suits || c->op == REDUCE_PREMUL_SUM || c->count == 0)
        return 0;
    size_t pieces = pieces_in_count(t, c);
    if (call_bytes(c, c->count) < t->least_bytes / (ranks_in(t) / pieces))
        return 0;
    return (c->count - 1) / (pieces * longest_piece(t, c)) + 1;
}

tier_round tiers_round(const tiers *t, const call *c, uint64_t round)
{
    size_t pieces = pieces_in_count(t, c);
    size_t longest = longest_piece(t, c);
    tier_round r = {.first = round * pieces * longest,
                    .reduces = c->kind != RDL_ALL_GATHER,
                    .gathers = c->kind != RDL_REDUCE_SCATTER,
                    .partial_type = widens(c) ? RDL_FLOAT32 : c->type,
                    .partial_op = c->op == RDL_AVERAGE ? RDL_SUM : c->op};
    r.length = smaller(longest, (c->count - r.first - 1) / pieces + 1);
    r.piece_bytes = call_bytes(c, r.length);
    r.partial_piece_bytes = r.length * reduce_types[r.partial_type].size;
    r.elements_in_slot = widens(c) ? (size_t)t->hosts * r.partial_piece_bytes : 0;
    r.elements_in_scratch = (size_t)t->seats * r.elements_in_slot;
    return r;
}
