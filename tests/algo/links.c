/* Links. One within a host follows link.h: message k of each side is either one of a pair, or is
 * answered by a filler. One between hosts holds a single unread message each way. */
#include <stdlib.h>
#include <string.h>

#include "bounds.h"
#include "model.h"
#include "reduce/reduce.h"

bool links_are_shared(const model *m, int to)
{
    const int *host_of = m->problem->context.host_of;
    return !host_of || host_of[m->running] == host_of[to];
}

static channel *channel_between(model *m, int from, int to)
{
    if (from == to || from < 0 || to < 0 || from >= m->size || to >= m->size)
        fault(m, "there is no link from rank %d to rank %d", from, to);
    int low = from < to ? from : to;
    int *number = &m->channel_numbers[(size_t)low * (size_t)m->size + (size_t)(from + to - low)];
    if (*number == 0) {
        m->channels = model_grow(m, m->channels, m->channel_count / 2, 2 * sizeof(channel));
        m->channel_count += 2;
        *number = (int)m->channel_count;
    }
    return &m->channels[*number - 1 - (from < to)];
}

bool links_have_room(model *m, int to)
{
    const channel *out = channel_between(m, m->running, to);
    if (!links_are_shared(m, to))
        return out->sent == out->received;
    return out->sent < channel_between(m, to, m->running)->sent + LINK_DEPTH;
}

/* Whether the operand is part of a whole subtree on one host, whose partial result is shorter than
 * its operands together. For narrow inputs that takes more than two. */
static bool could_shrink_at_home(const model *m, symbol value)
{
    const reduce_type_info *type = &reduce_types[m->problem->type];
    int width =
        2 * (value.form == FORM_INPUT ? type->partial_size / type->size : value.high - value.low);
    int first = value.low / width * width;
    return value.form != FORM_FINAL && (width & (width - 1)) == 0 &&
           m->run_ends[first] >= first + width;
}

static void account(model *m, int to, const message *sent, size_t bytes)
{
    const problem *p = m->problem;
    verdict *v = &m->verdict;
    m->processes[m->running].sent += bytes;
    if (links_are_shared(m, to))
        return;
    v->crossed += bytes;
    bool delivers = p->kind == RDL_REDUCE && to == p->root;
    v->to_strangers +=
        !(delivers ? bounds_may_deliver : bounds_are_neighbours)(m->size, m->running, to);
    if (call_kinds[m->processes[to].call.kind].reduces && sent->count > 0 &&
        sent->symbols[0].form != FORM_JUNK)
        v->left_host_early += could_shrink_at_home(m, sent->symbols[0]);
}

/* An unpaired message skips its filler at once, so the directions must be level. A paired one must
 * not land on a message that is still unread. */
static void take_turn(model *m, int to, bool paired)
{
    const channel *out = channel_between(m, m->running, to);
    channel *in = channel_between(m, to, m->running);
    if (out->sent - in->received >= (paired ? LINK_DEPTH : 1))
        fault(m, "sends to rank %d while it owes a paired receive", to);
    const message *opposite = in->sent > out->sent ? in->unread[out->sent % MAILBOXES] : NULL;
    if (opposite && !(paired && opposite->paired))
        fault(m, "an unpaired message crosses another, with rank %d", to);
    in->received += !paired;
}

void links_post(model *m, int to, span s, bool paired, int board)
{
    const reduce_type_info *type = &reduce_types[m->problem->type];
    bool wide = s.buffer == SPAN_PARTIAL;
    size_t bytes = s.count * (wide ? type->partial_size : type->size);
    if (bytes > m->problem->context.slot)
        fault(m, "a message of %zu elements is longer than a slot", s.count);
    if (links_are_shared(m, to))
        take_turn(m, to, paired);
    const symbol *payload = memory_at(m, s);
    loan *lent = loans_lend(m, s);
    channel *out = channel_between(m, m->running, to);
    message *sent = malloc(sizeof *sent + s.count * sizeof(symbol));
    if (!sent)
        fault(m, "the verifier is out of memory");
    *sent = (message){m->processes[m->running].last_event, board, wide, paired, lent, s.count};
    memcpy(sent->symbols, payload, s.count * sizeof(symbol));
    out->unread[out->sent++ % MAILBOXES] = sent;
    account(m, to, sent, bytes);
    machine_wake(m, to);
}

const message *links_peek(model *m, int from, span expected, bool paired)
{
    const channel *in = channel_between(m, from, m->running);
    if (in->received >= in->sent)
        return NULL;
    const message *next = in->unread[in->received % MAILBOXES];
    uint64_t ahead = channel_between(m, m->running, from)->sent - in->received;
    if (!next || (links_are_shared(m, from) && (next->paired != paired || (ahead > 0) != paired)))
        fault(m, "disagrees with rank %d on whether a message is paired", from);
    if (next->count != expected.count || next->wide != (expected.buffer == SPAN_PARTIAL))
        fault(m, "rank %d sends %zu elements for %zu, or of another width", from, next->count,
              expected.count);
    return next;
}

void links_release(model *m, int from, bool paired)
{
    channel *in = channel_between(m, from, m->running);
    message **place = &in->unread[in->received % MAILBOXES];
    if (in->received >= in->sent || !*place)
        fault(m, "reduces two messages from rank %d at once", from);
    loans_note_receipt(m, *place);
    if ((*place)->board >= 0)
        m->processes[from].board_readers[(*place)->board]--;
    free(*place);
    *place = NULL;
    in->received++;
    if (links_are_shared(m, from) && !paired)
        channel_between(m, m->running, from)->sent++;
    machine_wake(m, from);
}

/* Links that end as they began let any call follow this one. */
void links_check_empty(model *m)
{
    for (size_t i = 0; i < m->channel_count; i++)
        if (m->channels[i].sent != m->channels[i].received)
            fault(m, "some rank's message is never received");
}

void links_free(model *m)
{
    for (size_t i = 0; i < m->channel_count; i++)
        for (int k = 0; k < MAILBOXES; k++)
            free(m->channels[i].unread[k]);
}
