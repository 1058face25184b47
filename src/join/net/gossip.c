#include <string.h>

#include "join/journal.h"
#include "join/net/state.h"

#define TIME_FOR_FAREWELL (100 * MILLISECOND)

enum {
    /* An older difference is still found, as signatures chain, but can then not be described. */
    MOST_CALLS_TOLD = 256
};

typedef struct head_count {
    uint64_t rank;
    uint64_t calls;
} head_count;

static void tell(network *net, int except, frame_kind kind, const void *body, size_t bytes)
{
    for (int place = 0; place < GOSSIP_NEIGHBOURS; place++)
        if (place != except)
            line_send(&net->gossip.lines[place], kind, body, bytes);
}

static void answer_roll_call(network *net)
{
    head_count own = {(uint64_t)net->rank, journal_calls(net->roster, net->rank)};
    if (net->gossip.answered != own.calls + 1)
        tell(net, -1, FRAME_COUNT, &own, sizeof own);
    net->gossip.answered = own.calls + 1;
}

static void pass_roll_call(network *net, int from, uint64_t number)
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

static bool hear_count(network *net, int place, head_count count)
{
    roster *r = net->roster;
    if (count.rank >= (uint64_t)r->size)
        return false;
    int rank = (int)count.rank;
    if (!roster_is_near(r, rank) && count.calls > journal_calls(r, rank))
        atomic_store_explicit(&r->members[rank]->calls, count.calls, memory_order_release);
    tell(net, place, FRAME_COUNT, &count, sizeof count);
    return true;
}

/* The roster itself shows what becomes of a near rank. */
static void mark_gone(network *net, int rank, member_state state)
{
    roster *r = net->roster;
    if (roster_state(r, rank) != MEMBER_PRESENT)
        return;
    if (!roster_is_near(r, rank)) {
        network_identify(net, rank);
        roster_mark(r, rank, state);
    }
    if (state == MEMBER_DEAD)
        bell_ring(&r->self->watchdog_bell);
}

/* Returns whether the frame made sense. */
static bool hear(network *net, int place, const frame *f)
{
    int rank = gossip_neighbour(net->rank, place);
    verdict failure;
    head_count count;
    uint64_t number = 0;
    if (f->kind == FRAME_JOURNAL)
        return hear_journal(net->roster, rank, f);
    if (frame_is(f, FRAME_COUNT, &count, sizeof count))
        return hear_count(net, place, count);
    if (frame_is(f, FRAME_VERDICT, &failure, sizeof failure) && failure.status != RDL_OK)
        (void)roster_fail(net->roster, verdict_status(&failure));
    else if (frame_is(f, FRAME_ROLL_CALL, &number, sizeof number))
        pass_roll_call(net, place, number);
    else if (f->kind == FRAME_LEFT)
        mark_gone(net, rank, MEMBER_LEFT);
    else
        return false;
    return true;
}

static void hear_line(network *net, int place)
{
    line *l = &net->gossip.lines[place];
    int rank = gossip_neighbour(net->rank, place);
    frame f;
    (void)line_flush(l);
    while (line_receive(l, &f))
        if (!hear(net, place, &f))
            (void)roster_fail(
                net->roster,
                error_set(RDL_MISMATCH, "rank %d has sent news that makes no sense", rank));
    if (!l->ended)
        return;
    if (greeting_state_of(l->cause) == GREETING_DROPPED) {
        mark_gone(net, rank, MEMBER_DEAD);
    } else if (roster_state(net->roster, rank) == MEMBER_PRESENT) {
        char buffer[96];
        error_note("%s", strerror_r(l->cause, buffer, sizeof buffer));
        (void)network_fail_cut(net, rank);
    }
    line_close(l);
}

static void tell_calls(network *net)
{
    gossip *g = &net->gossip;
    journal_line entries[MOST_CALLS_TOLD];
    uint64_t calls = journal_calls(net->roster, net->rank);
    uint64_t number =
        calls - g->calls_told > MOST_CALLS_TOLD ? calls - MOST_CALLS_TOLD : g->calls_told;
    size_t count = 0;
    while (number < calls)
        count += journal_read(net->roster->self, ++number, &entries[count]);
    if (count > 0)
        tell(net, -1, FRAME_JOURNAL, entries, count * sizeof *entries);
    g->calls_told = calls;
    if (g->roll_call > 0 && g->answered <= g->roll_call && calls >= g->roll_call)
        answer_roll_call(net);
}

void gossip_serve(network *net)
{
    for (int place = 0; place < GOSSIP_NEIGHBOURS; place++)
        hear_line(net, place);
    tell_calls(net);
    pass_roll_call(net, -1, atomic_load(&net->roll_call));
    if (roster_has_failed(net->roster) && !net->gossip.failure_told) {
        verdict failure = verdict_of(roster_error(net->roster));
        tell(net, -1, FRAME_VERDICT, &failure, sizeof failure);
        net->gossip.failure_told = true;
    }
}

void gossip_say_farewell(network *net)
{
    gossip_serve(net);
    tell(net, -1, FRAME_LEFT, NULL, 0);
    int64_t deadline = clock_deadline(TIME_FOR_FAREWELL);
    for (int place = 0; place < GOSSIP_NEIGHBOURS; place++)
        while (!line_flush(&net->gossip.lines[place]) && clock_now() < deadline)
            clock_sleep(MILLISECOND);
}
