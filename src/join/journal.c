#include "join/journal.h"

#include "base/text.h"
#include "reduce/reduce.h"

#define WAIT_FOR_EXPLANATION (400 * MILLISECOND)

typedef struct record {
    uint64_t signature;
    uint64_t count;
    rdl_collective kind;
    rdl_type type;
    rdl_op op;
    int root;
    call_purpose purpose;
} record;

bool journal_read(const member *m, uint64_t number, journal_line *line)
{
    const journal_entry *e = &m->journal[number % JOURNAL_ENTRIES];
    if (number == 0 || atomic_load_explicit(&e->number, memory_order_acquire) != number)
        return false;
    line->number = number;
    line->signature = atomic_load_explicit(&e->signature, memory_order_acquire);
    line->count = atomic_load_explicit(&e->count, memory_order_acquire);
    line->details = atomic_load_explicit(&e->details, memory_order_acquire);
    return atomic_load_explicit(&e->number, memory_order_acquire) == number;
}

static record record_of(const journal_line *line)
{
    return (record){
        .signature = line->signature,
        .count = line->count,
        .kind = (rdl_collective)(uint8_t)line->details,
        .type = (rdl_type)(uint8_t)(line->details >> 8),
        .op = (rdl_op)(uint8_t)(line->details >> 16),
        .root = (int)(uint32_t)(line->details >> 24),
        .purpose = (call_purpose)(line->details >> 56),
    };
}

bool journal_line_is_sound(const journal_line *line)
{
    record c = record_of(line);
    return c.kind <= RDL_BARRIER && rdl_type_name(c.type) && reduce_op_name(c.op);
}

static bool read_record(const roster *r, int rank, uint64_t number, record *out)
{
    journal_line line;
    if (!journal_read(r->members[rank], number, &line))
        return false;
    *out = record_of(&line);
    return true;
}

static void append_call(const record *c, char *text, size_t capacity)
{
    const call_traits *traits = &call_kinds[c->kind];
    if (c->purpose != CALL_FOR_USER) {
        text_append(text, capacity, c->purpose == CALL_FOR_SPLIT ? "split" : "all_gather_offsets");
        return;
    }
    text_append(text, capacity, "%s", traits->name);
    if (c->kind == RDL_ALL_TO_ALL_V)
        text_append(text, capacity, " of %s", rdl_type_name(c->type));
    else if (c->kind != RDL_BARRIER)
        text_append(text, capacity, " of %ju %s", (uintmax_t)c->count, rdl_type_name(c->type));
    if (traits->reduces)
        text_append(text, capacity, " by %s", reduce_op_name(c->op));
    if (traits->rooted)
        text_append(text, capacity, " at root %d", c->root);
}

void journal_describe(const roster *r, uint64_t number, char *text, size_t capacity)
{
    record noted;
    text_append(text, capacity, "call %ju", (uintmax_t)number);
    if (!read_record(r, r->rank, number, &noted))
        return;
    text_append(text, capacity, " (");
    append_call(&noted, text, capacity);
    text_append(text, capacity, ")");
}

static const char *differing_field(const record *a, const record *b)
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
    append_call(&both[0], calls[0], sizeof calls[0]);
    append_call(&both[1], calls[1], sizeof calls[1]);
    error_note("the %s differs in call %ju: rank %d called %s, but rank %d called %s",
               differing_field(&both[0], &both[1]), (uintmax_t)number, ranks[0], calls[0], ranks[1],
               calls[1]);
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
