/* A collective as the team kernel sees it: one whole vector of bytes, with who gives and who gets
 * each of them. */
#ifndef ROUNDEL_EXEC_DEVICE_GEOMETRY_H
#define ROUNDEL_EXEC_DEVICE_GEOMETRY_H

#include "algo/call.h"
#include "device/kernels/abi.h"
#include "reduce/reduce.h"

enum {
    STAGED_ALIGNMENT = 256 /* of rounds, and of the GPUs' shares in them */
};

typedef struct geometry {
    team_work work;
    team_party from;
    team_party to;
    uint64_t bytes; /* of the whole vector; in a transpose, of one block */
} geometry;

typedef struct range {
    uint64_t first;
    uint64_t end;
} range;

/* It is empty unless `first` is below `end`. */
static inline range geometry_overlap(range a, range b)
{
    return (range){a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end};
}

static inline uint64_t geometry_block_start(const call *c, int rank)
{
    return (uint64_t)call_block_start(c, rank) * reduce_types[c->type].size;
}

static inline geometry geometry_of(const call *c, int size)
{
    static const geometry kinds[RDL_BARRIER + 1] = {
        [RDL_ALL_REDUCE] = {TEAM_REDUCE, TEAM_ALL, TEAM_ALL, 0},
        [RDL_REDUCE] = {TEAM_REDUCE, TEAM_ALL, TEAM_ROOT, 0},
        [RDL_REDUCE_SCATTER] = {TEAM_REDUCE, TEAM_ALL, TEAM_OWNER, 0},
        [RDL_BROADCAST] = {TEAM_COPY, TEAM_ROOT, TEAM_ALL, 0},
        [RDL_ALL_GATHER] = {TEAM_COPY, TEAM_OWNER, TEAM_ALL, 0},
        [RDL_ALL_GATHER_V] = {TEAM_COPY, TEAM_OWNER, TEAM_ALL, 0},
        [RDL_GATHER] = {TEAM_COPY, TEAM_OWNER, TEAM_ROOT, 0},
        [RDL_SCATTER] = {TEAM_COPY, TEAM_ROOT, TEAM_OWNER, 0},
        [RDL_ALL_TO_ALL] = {TEAM_TRANSPOSE, TEAM_ALL, TEAM_ALL, 0},
        [RDL_BARRIER] = {TEAM_COPY, TEAM_ROOT, TEAM_ALL, 0},
    };
    geometry g = kinds[c->kind];
    g.bytes = geometry_block_start(c, g.from == TEAM_OWNER || g.to == TEAM_OWNER ? size : 1);
    return g;
}

/* The bytes that `rank` gives, or gets, if the givers or getters are `party`. */
static inline range geometry_range(const geometry *g, team_party party, const call *c, int rank)
{
    if (party == TEAM_OWNER)
        return (range){geometry_block_start(c, rank), geometry_block_start(c, rank + 1)};
    return (range){0, party == TEAM_ALL || rank == c->root ? g->bytes : 0};
}

/* The bytes of a rank's block that are in a round. With `by_block`, the round's range counts from
 * the start of each block, and a staging slot holds one such stretch at each `staged_stride`. */
static inline range geometry_stretch(const team_args *round, int rank, bool by_block)
{
    uint64_t start = rank == 0 ? 0 : round->members[rank - 1].end;
    uint64_t first = round->first + (by_block ? start : 0);
    return geometry_overlap((range){start, round->members[rank].end},
                            (range){first, first + round->length});
}

#endif
