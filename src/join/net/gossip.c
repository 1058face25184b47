#include <errno.h>
#include <string.h>

#include "join/journal.h"
#include "join/net/state.h"

enum {
    /* An older difference is still found, as signatures chain, but can then not be described. */
    MOST_CALLS_TOLD = 256
};

typedef struct head_count {
    uint64_t rank;
    uint64_t calls;
} head_count;

static void tell(network *net, const contact *except, frame_kind kind, const void *body,
                 size_t bytes)
{
    for (contact *c = net->contact_list; c; c = c->next)
        if (c != except)
            line_send(&c->news, kind, body, bytes);
}

static void note_calls(roster *r, int rank, uint64_t calls)
{
    if (!roster_is_near(r, rank) && calls > journal_calls(r, rank))
        atomic_store_explicit(&r->members[rank]->calls, calls, memory_order_release);
}

static void pass_count(network *net, const contact *from, head_count count)
{
    if (count.calls < net->gossip.counts[count.rank])
        return;
    net->gossip.counts[count.rank] = count.calls + 1;
    note_calls(net->roster, (int)count.rank, count.calls);
    tell(net, from, FRAME_COUNT, &count, sizeof count);
}

static void answer_roll_call(network *net)
{
    pass_count(net, NULL, (head_count){(uint64_t)net->rank, journal_calls(net->roster, net->rank)});
}

static void pass_roll_call(network *net, const contact *from, uint64_t number)
{
    if (number <= net->gossip.roll_call)
        return;
    net->gossip.roll_call = number;
    tell(net, from, FRAME_ROLL_CALL, &number, sizeof number);
    answer_roll_call(net);
}

static bool hear_journal(roster *r, int rank, const frame *f)
{
    for (size_t at = 0; at + sizeof(journal_line) <= f->bytes; at += sizeof(journal_line)) {
        journal_line entry;
        memcpy(&entry, f->body + at, sizeof entry);
        if (!journal_line_is_sound(&entry))
            return false;
        if (!roster_is_near(r, rank))
            journal_write(r->members[rank], entry);
    }
    (void)journal_check(r);
    return true;
}

/* The roster itself shows what becomes of a near rank. */
static void mark_gone(network *net, contact *c, member_state state)
{
    roster *r = net->roster;
    if (roster_state(r, c->rank) == MEMBER_PRESENT && !roster_is_near(r, c->rank)) {
        network_identify(net, c->rank);
        r->members[c->rank]->was_reset = c->news.cause != 0;
        roster_mark(r, c->rank, state);
    }
    line_close(&c->news);
    if (state == MEMBER_DEAD)
        bell_ring(&r->self->watchdog_bell);
}

/* Returns whether the frame made sense. */
static bool hear(network *net, contact *from, const frame *f)
{
    verdict failure;
    head_count count;
    uint64_t number = 0;
    if (f->kind == FRAME_JOURNAL)
        return hear_journal(net->roster, from->rank, f);
    if (frame_is(f, FRAME_COUNT, &count, sizeof count) && count.rank < (uint64_t)net->size) {
        pass_count(net, from, count);
    } else if (frame_is(f, FRAME_VERDICT, &failure, sizeof failure) && failure.status != RDL_OK) {
        from->knows_of_failure = true;
        int lost = failure.lost > 0 && failure.lost <= net->size ? failure.lost - 1 : -1;
        (void)roster_fail_naming(net->roster, verdict_status(&failure), lost);
    } else if (frame_is(f, FRAME_ROLL_CALL, &number, sizeof number)) {
        pass_roll_call(net, from, number);
    } else if (frame_is(f, FRAME_LEFT, &number, sizeof number)) {
        note_calls(net->roster, from->rank, number);
        mark_gone(net, from, MEMBER_LEFT);
    } else {
        return false;
    }
    return true;
}

static bool is_neighbour(const network *net, int rank)
{
    int ahead = (rank - net->rank + net->size) % net->size;
    for (int distance = 1; distance < net->size; distance *= GOSSIP_STRIDE)
        if (distance == ahead || distance == net->size - ahead)
            return true;
    return false;
}

/* Neighbours finish their greetings during start-up. On any other line the dialer shows that it has
 * the answer, by a roll call that asks nothing. */
void gossip_open(const network *net, contact *with, wire *w, bool dialled)
{
    const uint64_t no_call = 0;
    with->news.wire = w;
    if (is_neighbour(net, with->rank))
        return;
    with->awaits_first_word = !dialled;
    if (dialled)
        line_send(&with->news, FRAME_ROLL_CALL, &no_call, sizeof no_call);
}

void gossip_hear(network *net, contact *from)
{
    line *l = &from->news;
    frame f;
    (void)line_flush(l);
    for (; line_receive(l, &f); from->awaits_first_word = false)
        if (!hear(net, from, &f))
            (void)roster_fail(
                net->roster,
                error_set(RDL_MISMATCH, "rank %d has sent news that makes no sense", from->rank));
    if (!l->ended)
        return;
    /* Whoever hears a farewell hangs up, and whoever leaves drops its dials without one. */
    if (net->gossip.said_farewell || (from->awaits_first_word && l->cause != ETIMEDOUT)) {
        line_close(l);
        return;
    }
    if (greeting_state_of(l->cause) == GREETING_DROPPED) {
        mark_gone(net, from, MEMBER_DEAD);
        return;
    }
    char buffer[96];
    error_note("%s", strerror_r(l->cause, buffer, sizeof buffer));
    (void)network_fail_cut(net, from->rank);
    line_close(l);
}

static void tell_calls(network *net)
{
    gossip *g = &net->gossip;
    contact *after = net->contacts[(net->rank + 1) % net->size];
    contact *before = net->contacts[(net->rank + net->size - 1) % net->size];
    journal_line entries[MOST_CALLS_TOLD];
    uint64_t calls = journal_calls(net->roster, net->rank);
    uint64_t number =
        calls - g->calls_told > MOST_CALLS_TOLD ? calls - MOST_CALLS_TOLD : g->calls_told;
    size_t count = 0;
    while (number < calls)
        count += journal_read(net->roster->self, ++number, &entries[count]);
    if (count > 0 && after)
        line_send(&after->news, FRAME_JOURNAL, entries, count * sizeof *entries);
    if (count > 0 && before && before != after)
        line_send(&before->news, FRAME_JOURNAL, entries, count * sizeof *entries);
    g->calls_told = calls;
    if (g->roll_call > 0 && g->counts[net->rank] <= g->roll_call && calls >= g->roll_call)
        answer_roll_call(net);
}

void gossip_tell(network *net)
{
    tell_calls(net);
    pass_roll_call(net, NULL, atomic_load(&net->roll_call));
    if (!roster_has_failed(net->roster))
        return;
    verdict failure = verdict_of(roster_error(net->roster));
    failure.lost = roster_lost(net->roster) + 1;
    for (contact *c = net->contact_list; c; c = c->next) {
        if (c->news.wire && !c->knows_of_failure) {
            line_send(&c->news, FRAME_VERDICT, &failure, sizeof failure);
            c->knows_of_failure = true;
        }
    }
}

void gossip_say_farewell(network *net)
{
    uint64_t calls = journal_calls(net->roster, net->rank);
    gossip_tell(net);
    tell(net, NULL, FRAME_LEFT, &calls, sizeof calls);
    net->gossip.said_farewell = true;
}
