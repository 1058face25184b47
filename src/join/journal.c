#include "join/journal.h"

#include "base/text.h"

#define WAIT_FOR_EXPLANATION (400 * MILLISECOND)

typedef struct record {
    uint64_t signature;
    call call;
} record;

bool journal_line_is_sound(const journal_line *line)
{
    call c = journal_call_of(line);
    return journal_call_is_sound(&c) && !call_is_message(&c);
}

static bool read_record(const roster *r, int rank, uint64_t number, record *out)
{
    journal_line line;
    if (!journal_read(r->members[rank], number, &line))
        return false;
    *out = (record){line.signature, journal_call_of(&line)};
    return true;
}

void journal_describe(const roster *r, uint64_t number, char *text, size_t capacity)
{
    record noted;
    text_append(text, capacity, "call %ju", (uintmax_t)number);
    if (!read_record(r, r->rank, number, &noted))
        return;
    text_append(text, capacity, " (");
    journal_append_call(&noted.call, text, capacity);
    text_append(text, capacity, ")");
}

static bool differ_at(const roster *r, const int ranks[2], uint64_t number, record both[2])
{
    return read_record(r, ranks[0], number, &both[0]) &&
           read_record(r, ranks[1], number, &both[1]) && both[0].signature != both[1].signature;
}

/* Sets the error text, and returns true, if the journals show a difference. */
static bool explain_difference(const roster *r, int peer)
{
    const int ranks[2] = {r->rank < peer ? r->rank : peer, r->rank < peer ? peer : r->rank};
    uint64_t own = journal_calls(r, r->rank);
    uint64_t theirs = journal_calls(r, peer);
    uint64_t number = own < theirs ? own : theirs;
    record both[2];
    record earlier[2];
    if (!differ_at(r, ranks, number, both))
        return false;
    for (; differ_at(r, ranks, number - 1, earlier); number--) {
        both[0] = earlier[0];
        both[1] = earlier[1];
    }
    if (number > 1 && !(read_record(r, ranks[0], number - 1, &earlier[0]) &&
                        read_record(r, ranks[1], number - 1, &earlier[1]))) {
        error_note("rank %d and rank %d made different calls, at or before call %ju", ranks[0],
                   ranks[1], (uintmax_t)number);
        return true;
    }
    char calls[2][ERROR_TEXT_BYTES / 4] = {"", ""};
    journal_append_call(&both[0].call, calls[0], sizeof calls[0]);
    journal_append_call(&both[1].call, calls[1], sizeof calls[1]);
    error_note("the %s differs in call %ju: rank %d called %s, but rank %d called %s",
               journal_differing_field(&both[0].call, &both[1].call), (uintmax_t)number, ranks[0],
               calls[0], ranks[1], calls[1]);
    return true;
}

rdl_status journal_check(roster *r)
{
    for (int peer = 0; peer < r->size && !roster_has_failed(r); peer++)
        if (peer != r->rank && explain_difference(r, peer))
            return roster_fail(r, RDL_MISMATCH);
    /* The state is read first: the count of a rank that has left is final. */
    for (int peer = 0; peer < r->size && !roster_has_failed(r); peer++)
        if (roster_state(r, peer) == MEMBER_LEFT &&
            journal_calls(r, peer) < journal_calls(r, r->rank))
            return roster_fail_lost(r, peer);
    return roster_error(r);
}

rdl_status journal_fail_lost(roster *r, int peer)
{
    TRY(journal_check(r));
    return roster_fail_lost(r, peer);
}

rdl_status journal_fail_mismatch(roster *r, int peer)
{
    TRY(journal_check(r));
    /* Ranks on other hosts compare their journals with their neighbours', and can say more. */
    int64_t deadline = roster_is_near(r, peer) ? 0 : clock_deadline(WAIT_FOR_EXPLANATION);
    while (!roster_has_failed(r) && clock_now() < deadline)
        clock_sleep(MILLISECOND);
    return roster_fail(
        r, error_set(RDL_MISMATCH, "rank %d and rank %d are in different calls", r->rank, peer));
}

rdl_status journal_fail_message(roster *r, const char *what, journal_end sender,
                                journal_end receiver)
{
    error_note("the %s differs in %s: rank %d sends %ju %s, but rank %d expects %ju %s",
               sender.type != receiver.type ? "type" : "count", what, sender.rank,
               (uintmax_t)sender.count, rdl_type_name(sender.type), receiver.rank,
               (uintmax_t)receiver.count, rdl_type_name(receiver.type));
    return roster_fail(r, RDL_MISMATCH);
}
