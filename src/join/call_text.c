/* The journal's lines as calls, and as words. */
#include "base/text.h"
#include "join/journal.h"
#include "reduce/reduce.h"

call journal_call_of(const journal_line *line)
{
    return (call){
        .count = line->count,
        .kind = (rdl_collective)(uint8_t)line->details,
        .type = (rdl_type)(uint8_t)(line->details >> 8),
        .op = (rdl_op)(uint8_t)(line->details >> 16),
        .root = (int)(uint32_t)(line->details >> 24),
        .purpose = (call_purpose)(line->details >> 56),
    };
}

bool journal_call_is_sound(const call *c)
{
    return (int)c->kind < CALL_KINDS && rdl_type_name(c->type) && reduce_op_name(c->op) &&
           c->root >= 0;
}

const char *journal_call_name(const call *c)
{
    if (c->purpose == CALL_FOR_USER)
        return call_kinds[c->kind].name;
    if (c->purpose == CALL_FOR_GROWTH)
        return "grow";
    if (c->purpose == CALL_FOR_VENDOR)
        return "start-up";
    return c->purpose == CALL_FOR_SPLIT ? "split" : "all_gather_offsets";
}

void journal_append_call(const call *c, char *text, size_t capacity)
{
    const call_traits *traits = &call_kinds[c->kind];
    text_append(text, capacity, "%s", journal_call_name(c));
    if (c->purpose != CALL_FOR_USER)
        return;
    if (c->kind == RDL_ALL_TO_ALL_V)
        text_append(text, capacity, " of %s", rdl_type_name(c->type));
    else if (c->kind != RDL_BARRIER)
        text_append(text, capacity, " of %ju %s", (uintmax_t)c->count, rdl_type_name(c->type));
    if (traits->reduces)
        text_append(text, capacity, " by %s", reduce_op_name(c->op));
    if (traits->rooted)
        text_append(text, capacity, " at root %d", c->root);
    if (call_is_message(c))
        text_append(text, capacity, " %s rank %d", c->kind == RDL_SEND ? "to" : "from", c->root);
}

const char *journal_differing_field(const call *a, const call *b)
{
    if (a->kind != b->kind || a->purpose != b->purpose)
        return "collective";
    if (a->type != b->type)
        return "type";
    if (a->op != b->op)
        return "operator";
    if (a->root != b->root)
        return "root";
    return a->count != b->count ? "count" : "count of each rank (the offsets)";
}
