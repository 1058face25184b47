/* Collectives among the blocks of one kernel.
 *
 * In a round, every block writes cells to its own board, and reads those of all the others. A cell
 * holds 8 bytes of data, the call's signature and the round's number, so nothing needs a fence, and
 * a call that differs is seen before its data is used. Each block has two boards and alternates:
 * it can finish a round only when all have begun it, and so have done with the one before.
 *
 * The engine's own votes, before and after each message, are rounds too. So a member that returns
 * while others make a call is a mismatch like any other, and no wait needs a timeout. */
#ifndef ROUNDEL_ENGINE_TEAM_H
#define ROUNDEL_ENGINE_TEAM_H

#include <roundel/engine/fold.h>

enum rdl_call_kind {
    RDL_CALL_ALL_REDUCE,
    RDL_CALL_BROADCAST,
    RDL_CALL_BARRIER,
    RDL_CALL_VOTE
};

enum {
    RDL_GROUP = 8,       /* blocks whose cells are loaded together: a subtree of the order */
    RDL_GROUP_LEVELS = 8 /* bits in the number of a group */
};

typedef struct rdl_call {
    uint32_t kind;
    uint32_t count;
    rdl_type type;
    rdl_op op;
    uint32_t root;
} rdl_call;

/* One to one in each field, so calls that differ in a single field never look alike. */
RDL_STEP uint32_t rdl_signature(rdl_call call)
{
    return call.count * 0x9e3779b1u + (call.kind | call.type << 2 | call.op << 6 | call.root << 9);
}

RDL_STEP uint64_t rdl_board_cell(const rdl_seat *seat, uint32_t place, uint32_t index)
{
    uint32_t board = 2 * place + seat->round % 2;
    return seat->lease.boards +
           (RDL_FIRST_BOARD + board * RDL_BOARD_CELLS + index) * sizeof(rdl_cell);
}

/* Waits for cell `index` of the group's blocks. Returns false if the team has failed. */
RDL_STEP bool rdl_collect(rdl_seat *seat, uint32_t first, uint32_t index, uint32_t signature,
                          uint64_t *values)
{
    for (uint32_t polls = 1;; polls++) {
        rdl_cell cells[RDL_GROUP];
        RDL_UNROLL
        for (uint32_t i = 0; i < RDL_GROUP; i++) {
            uint32_t place = rdl_lesser(first + i, seat->places - 1);
            cells[i] = rdl_cell_load(rdl_board_cell(seat, place, index), seat->round);
        }
        bool all = true;
        bool differs = false;
        RDL_UNROLL
        for (uint32_t i = 0; i < RDL_GROUP; i++) {
            all &= cells[i].lap == seat->round;
            differs |= cells[i].lap == seat->round && cells[i].words[2] != signature;
            values[i] = (uint64_t)cells[i].words[1] << 32 | cells[i].words[0];
        }
        if (differs)
            rdl_store(seat->lease.boards, 1);
        if (all || differs)
            return !differs;
        if (polls % 16 == 0 && rdl_load(seat->lease.boards))
            return false;
        rdl_relax(seat, polls);
    }
}

/* `left` covers the blocks before `split`, and `right` those from it on. */
RDL_STEP uint64_t rdl_join(rdl_call call, uint32_t split, uint64_t left, uint64_t right)
{
    if (call.kind == RDL_CALL_BROADCAST)
        return call.root < split ? left : right;
    return rdl_apply_packed(call.type, call.op == RDL_AVERAGE ? RDL_SUM : call.op, left, right);
}

RDL_STEP uint64_t rdl_fold_group(rdl_call call, uint32_t first, uint32_t places, uint64_t *values)
{
    RDL_UNROLL
    for (uint32_t half = 1; half < RDL_GROUP; half *= 2) {
        RDL_UNROLL
        for (uint32_t i = 0; i < RDL_GROUP; i += 2 * half)
            if (first + i + half < places)
                values[i] = rdl_join(call, first + i + half, values[i], values[i + half]);
    }
    return values[0];
}

/* Groups combine as in counting: each takes in the finished subtrees that it carries over, and the
 * last takes in all. That is the one reduction order. */
RDL_STEP bool rdl_fold_cell(rdl_seat *seat, rdl_call call, uint32_t index, uint64_t *result)
{
    uint64_t subtrees[RDL_GROUP_LEVELS];
    for (uint32_t group = 0;; group++) {
        uint64_t values[RDL_GROUP];
        if (!rdl_collect(seat, group * RDL_GROUP, index, rdl_signature(call), values))
            return false;
        *result = rdl_fold_group(call, group * RDL_GROUP, seat->places, values);
        bool last = (group + 1) * RDL_GROUP >= seat->places;
        uint32_t carried = last ? group : group & ~(group + 1);
        uint32_t level = 0;
        for (; carried >> level; level++)
            if (carried >> level & 1)
                *result =
                    rdl_join(call, (group >> level << level) * RDL_GROUP, subtrees[level], *result);
        if (last)
            return true;
        subtrees[level] = *result;
    }
}

/* `words` are of 4 bytes. Without any, the blocks still meet, in one empty cell. */
RDL_STEP bool rdl_round(rdl_seat *seat, rdl_call call, char *data, uint32_t words)
{
    uint32_t cells = words ? (words + 1) / 2 : 1;
    seat->round++;
    for (uint32_t i = seat->turn.thread; i < cells; i += seat->turn.threads) {
        rdl_cell cell = {{0, 0, rdl_signature(call)}, seat->round};
        RDL_UNROLL
        for (uint32_t half = 0; half < 2; half++)
            if (2 * i + half < words)
                memcpy(&cell.words[half], __builtin_assume_aligned(data + 8 * i + 4 * half, 4), 4);
        rdl_cell_store(rdl_board_cell(seat, seat->place, i), cell);
    }
    /* No thread waits before its whole block has written, for threads may share a processor. */
    rdl_block_sync(seat);
    bool good = true;
    for (uint32_t i = seat->turn.thread; i < cells && good; i += seat->turn.threads) {
        uint64_t result = 0;
        good = rdl_fold_cell(seat, call, i, &result);
        uint64_t divisor = (uint64_t)seat->places << (rdl_is_wide(call.type) ? 0 : 32);
        if (call.op == RDL_AVERAGE)
            result = rdl_apply_packed(call.type, RDL_AVERAGE, result, divisor | seat->places);
        RDL_UNROLL
        for (uint32_t half = 0; half < 2; half++) {
            uint32_t word = (uint32_t)(result >> 32 * half);
            if (good && 2 * i + half < words)
                memcpy(__builtin_assume_aligned(data + 8 * i + 4 * half, 4), &word, 4);
        }
    }
    return !rdl_block_any(seat, !good);
}

RDL_STEP bool rdl_collective_call(rdl_seat *seat, rdl_call call, void *data)
{
    bool valid = rdl_can_fold(call.type, call.op) && call.root < seat->places;
    if (!valid)
        rdl_fail(seat, RDL_CAUSE_BAD_COLLECTIVE, call.kind);
    /* This also makes what any thread wrote to `data` visible to the one that sends it. */
    if (rdl_block_any(seat, seat->failure != 0))
        return false;
    if (seat->places == 1)
        return true;
    uint64_t words = (uint64_t)call.count << rdl_is_wide(call.type);
    for (char *at = (char *)data;; at += 8 * RDL_BOARD_CELLS) {
        uint32_t part = words < 2 * RDL_BOARD_CELLS ? (uint32_t)words : 2 * RDL_BOARD_CELLS;
        if (!rdl_round(seat, call, at, part)) {
            rdl_fail(seat, RDL_CAUSE_MISMATCH, call.kind);
            return false;
        }
        words -= part;
        if (words == 0)
            return true;
    }
}

/* The greatest of the blocks' ballots, or 0 if one of them has failed. The fences make it a barrier
 * for memory: each follows or precedes a barrier of the block, and so speaks for all its threads.
 */
RDL_STEP uint64_t rdl_vote(rdl_seat *seat, uint32_t kind, uint64_t ballot)
{
    rdl_call call = {kind, 1, RDL_UINT64, RDL_MAX, 0};
    rdl_block_sync(seat);
    if (seat->turn.thread == 0) {
        seat->desk->ballot = ballot;
        rdl_fence_device();
    }
    bool agreed = rdl_collective_call(seat, call, &seat->desk->ballot);
    if (seat->turn.thread == 0)
        rdl_fence_device();
    rdl_block_sync(seat);
    return agreed ? seat->desk->ballot : 0;
}

RDL_TURN_FUNCTION void rdl_turn_sync(rdl_turn *turn)
{
    rdl_block_sync((rdl_seat *)turn);
}

RDL_TURN_FUNCTION bool rdl_turn_all_reduce(rdl_turn *turn, void *data, uint32_t count,
                                           rdl_type type, rdl_op op)
{
    rdl_call call = {RDL_CALL_ALL_REDUCE, count, type, op, 0};
    return rdl_collective_call((rdl_seat *)turn, call, data);
}

RDL_TURN_FUNCTION bool rdl_turn_broadcast(rdl_turn *turn, void *data, uint32_t count, rdl_type type,
                                          uint32_t root)
{
    rdl_call call = {RDL_CALL_BROADCAST, count, type, RDL_SUM, root};
    return rdl_collective_call((rdl_seat *)turn, call, data);
}

RDL_TURN_FUNCTION bool rdl_turn_barrier(rdl_turn *turn)
{
    return rdl_vote((rdl_seat *)turn, RDL_CALL_BARRIER, 1) != 0;
}

#endif
