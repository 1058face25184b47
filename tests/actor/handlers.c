#include <roundel/handler.h>

#include "handlers.h"

/* Each thread marks its own byte of the state. */
RDL_INLINE void report_shape(rdl_turn *turn)
{
    unsigned char *shared = (unsigned char *)turn->shared;
    unsigned char *marks = (unsigned char *)turn->state;
    for (uint32_t i = turn->thread; i < turn->shared_bytes; i += turn->threads)
        shared[i] = (unsigned char)(i + turn->block);
    rdl_turn_sync(turn);
    bool seen = true;
    for (uint32_t i = 0; i < turn->shared_bytes; i++)
        seen &= shared[i] == (unsigned char)(i + turn->block);
    marks[turn->block * turn->threads + turn->thread] = seen;
    (void)rdl_turn_barrier(turn);
    shape found = {turn->blocks,         turn->threads,
                   turn->queue_capacity, (uint32_t)turn->shared_bytes,
                   turn->message_bytes,  0};
    for (uint32_t i = 0; i < turn->state_bytes && rdl_turn_leads(turn); i++)
        found.witnesses += marks[i];
    rdl_turn_reply(turn, &found, sizeof found);
}

RDL_HANDLER(probe, turn)
{
    uint32_t *words = (uint32_t *)turn->data;
    uint32_t *state = (uint32_t *)turn->state;
    uint32_t everyone = turn->blocks * turn->threads;
    uint32_t self = turn->block * turn->threads + turn->thread;
    switch (turn->tag) {
    case COUNT:
        if (rdl_turn_leads(turn))
            *state += *words;
        rdl_turn_reply(turn, state, sizeof *state);
        return 0;
    case FORWARD:
        turn->tag = ECHO;
        rdl_turn_send(turn, 0, turn->data, turn->bytes);
        return 0;
    case SHAPE:
        report_shape(turn);
        return 0;
    case DOUBLE:
        for (size_t i = self; i < turn->bytes / sizeof *words; i += everyone)
            words[i] *= 2;
        rdl_turn_reply_reference(turn, words, turn->bytes);
        return 0;
    case RETURN_CODE:
        return self == everyone - 1 ? (int)*words : 0;
    case REFER_TO_STATE:
        rdl_turn_reply_reference(turn, state, sizeof *state);
        return 0;
    case WAIT_FOR_WORD:
        /* Bounded, so that a test that fails does not keep the GPU. */
        for (uint64_t polls = 0; polls < 1u << (turn->threads > 1 ? 27 : 31); polls++)
            if (*(volatile uint32_t *)words)
                break;
        return 0;
    case FAULT:
        *(volatile uint32_t *)(uint64_t)*words = 1;
        return 0;
    default:
        for (uint32_t i = 0; i < 1u + (turn->tag == REPLY_TWICE); i++)
            rdl_turn_reply(turn, turn->data,
                           turn->tag == REPLY_TOO_MUCH ? turn->message_bytes + 1 : turn->bytes);
        return 0;
    }
}

RDL_HANDLER(member, turn)
{
    team_call *call = (team_call *)turn->data;
    if (call->kind == ALL_REDUCE)
        (void)rdl_turn_all_reduce(turn, call + 1, call->count, (rdl_type)call->type,
                                  (rdl_op)call->op_or_root);
    else if (call->kind == BROADCAST)
        (void)rdl_turn_broadcast(turn, call + 1, call->count, (rdl_type)call->type,
                                 call->op_or_root);
    rdl_turn_reply(turn, &turn->rank, sizeof turn->rank);
    return 0;
}

RDL_HANDLER(stage, turn)
{
    stage_state *state = (stage_state *)turn->state;
    parcel *p = (parcel *)turn->data;
    if (!rdl_turn_leads(turn))
        return 0;
    if (p->number != state->expected[p->sender]++)
        return 1;
    p->hops++;
    if (state->is_last)
        rdl_turn_reply(turn, p, sizeof *p);
    else
        rdl_turn_send(turn, 0, p, sizeof *p);
    return 0;
}
