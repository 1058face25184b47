/* A peer may read a send from the input or the output in place, at any time until it receives it.
 * So the sender may overwrite that memory only after a chain of messages that began with the
 * receipt. That the receipt came first in this schedule proves nothing. */
#include "model.h"

loan *loans_lend(model *m, span s)
{
    process *p = &m->processes[m->running];
    bool withheld = s.buffer == SPAN_INPUT && m->algorithm->overwrites_input &&
                    p->buffers[SPAN_INPUT] == p->buffers[SPAN_OUTPUT];
    if (s.buffer > SPAN_OUTPUT || s.count == 0 || withheld)
        return NULL;
    symbol *start = memory_at(m, s);
    for (size_t i = 0; i < s.count; i++)
        start[i].lent = true;
    if (!m->problem->in_place && s.buffer == SPAN_INPUT)
        return NULL; /* nothing may write there */
    loan *l = model_allocate(m, 1, sizeof *l);
    *l = (loan){p->loans, start, s.count, 0};
    p->loans = l;
    return l;
}

static bool follows(model *m, int later, int earlier)
{
    for (int at = later; at >= earlier && m->events[at].seen_by != m->searches;
         at = m->events[at].previous) {
        m->events[at].seen_by = m->searches;
        if (m->events[at].rank == m->events[earlier].rank ||
            follows(m, m->events[at].cause, earlier))
            return true;
    }
    return false;
}

void loans_check_returned(model *m, const symbol *start, size_t count)
{
    process *p = &m->processes[m->running];
    uintptr_t first = (uintptr_t)start;
    for (loan **at = &p->loans; *at;) {
        loan *l = *at;
        if (first >= (uintptr_t)(l->start + l->count) ||
            (uintptr_t)l->start >= (uintptr_t)(start + count)) {
            at = &l->next;
            continue;
        }
        m->searches++;
        if (!l->returned || !follows(m, p->last_event, l->returned))
            fault(m, "overwrites a loan that a peer may still be reading");
        *at = l->next;
    }
}

void loans_note_receipt(model *m, const message *received)
{
    process *p = &m->processes[m->running];
    int round = m->events[received->cause].round + 1;
    if (round < m->events[p->last_event].round)
        round = m->events[p->last_event].round;
    m->events = model_grow(m, m->events, m->event_count, sizeof *m->events);
    m->events[m->event_count] = (event){m->running, p->last_event, received->cause, round, 0};
    p->last_event = (int)m->event_count++;
    if (received->loan)
        received->loan->returned = p->last_event;
    if (round > m->verdict.rounds)
        m->verdict.rounds = round;
}
