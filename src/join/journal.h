/* Each rank's latest collective calls, in shared memory.
 *
 * A call's signature hashes its arguments and the signature before it. So two ranks agree on a
 * signature only if they agree on every call so far, and one comparison checks them all. Messages
 * and device flags carry the signature; the journal is what explains a difference, and what finds
 * one between ranks that never receive from each other. The ledger adds times and messages. */
#ifndef ROUNDEL_JOIN_JOURNAL_H
#define ROUNDEL_JOIN_JOURNAL_H

#include "algo/call.h"
#include "base/hash.h"
#include "join/ledger.h"

/* An entry's values. */
typedef struct journal_line {
    uint64_t number;
    uint64_t signature;
    uint64_t count;
    uint64_t details;
} journal_line;

/* A sequence lock. Each release keeps the stores before it in order, so a reader that sees the same
 * number before and after its reads has seen one whole entry. */
static inline void journal_entry_write(journal_entry *ring, journal_line line)
{
    journal_entry *e = &ring[line.number % JOURNAL_ENTRIES];
    atomic_store_explicit(&e->number, 0, memory_order_relaxed);
    atomic_store_explicit(&e->signature, line.signature, memory_order_release);
    atomic_store_explicit(&e->count, line.count, memory_order_release);
    atomic_store_explicit(&e->details, line.details, memory_order_release);
    atomic_store_explicit(&e->number, line.number, memory_order_release);
}

static inline bool journal_entry_read(const journal_entry *ring, uint64_t number,
                                      journal_line *line)
{
    const journal_entry *e = &ring[number % JOURNAL_ENTRIES];
    if (number == 0 || atomic_load_explicit(&e->number, memory_order_acquire) != number)
        return false;
    line->number = number;
    line->signature = atomic_load_explicit(&e->signature, memory_order_acquire);
    line->count = atomic_load_explicit(&e->count, memory_order_acquire);
    line->details = atomic_load_explicit(&e->details, memory_order_acquire);
    return atomic_load_explicit(&e->number, memory_order_acquire) == number;
}

static inline void journal_write(member *m, journal_line line)
{
    journal_entry_write(m->journal, line);
    atomic_store_explicit(&m->calls, line.number, memory_order_release);
}

/* Fails if the rank has not made that call, or has made too many since. */
static inline bool journal_read(const member *m, uint64_t number, journal_line *line)
{
    return journal_entry_read(m->journal, number, line);
}

static inline uint64_t journal_details(const call *c)
{
    return (uint64_t)c->kind | (uint64_t)c->type << 8 | (uint64_t)c->op << 16 |
           (uint64_t)c->root << 24 | (uint64_t)c->purpose << 56;
}

/* A line's call, without its buffers. The three that name it take only one that is sound. */
call journal_call_of(const journal_line *line);
bool journal_call_is_sound(const call *c);
const char *journal_call_name(const call *c);
void journal_append_call(const call *c, char *text, size_t capacity);
const char *journal_differing_field(const call *a, const call *b);

/* Whether a line from the network describes a call that could be. */
bool journal_line_is_sound(const journal_line *line);

static inline journal_mark journal_note(roster *r, const call *c)
{
    journal_mark *last = &r->mark;
    uint64_t details = journal_details(c);
    uint64_t signature = hash_add(hash_add(last->signature + 1, details), c->count);
    for (int rank = 1; c->kind == RDL_ALL_GATHER_V && rank < r->size; rank++)
        signature = hash_add(signature, c->recv_offsets[rank]);
    *last = (journal_mark){last->number + 1, signature};

    journal_write(r->self, (journal_line){last->number, signature, c->count, details});
    return *last;
}

static inline ledger_stub journal_note_message(roster *r, const call *c)
{
    ledger *l = r->ledger;
    _Atomic uint32_t *posted = &l->posted[c->root][c->kind == RDL_SEND];
    uint32_t ordinal = atomic_load_explicit(posted, memory_order_relaxed) + 1;
    uint64_t number = atomic_load_explicit(&l->messages, memory_order_relaxed) + 1;
    ledger_stub stub = ledger_begin(l, l->message_spans, number);
    atomic_store_explicit(posted, ordinal, memory_order_relaxed);
    journal_entry_write(l->message_entries,
                        (journal_line){number, ledger_place(ordinal, r->mark.number), c->count,
                                       journal_details(c)});
    atomic_store_explicit(&l->messages, number, memory_order_release);
    return stub;
}

/* Notes any call, and when it began. A collective also gets its `mark`. */
static inline ledger_stub journal_begin(roster *r, const call *c, journal_mark *mark)
{
    if (call_is_message(c))
        return journal_note_message(r, c);
    ledger_stub stub = ledger_begin(r->ledger, r->ledger->call_spans, r->mark.number + 1);
    *mark = journal_note(r, c);
    return stub;
}

static inline uint64_t journal_calls(const roster *r, int rank)
{
    return atomic_load_explicit(&r->members[rank]->calls, memory_order_acquire);
}

/* Appends such as "call 7 (all_reduce of 1024 float32)". */
void journal_describe(const roster *r, uint64_t number, char *text, size_t capacity);

/* Fails the communicator if this rank's calls differ from a peer's, as far as both have come, or
 * if a peer has left without making them. Returns roster_error(). */
rdl_status journal_check(roster *r);

/* As roster_fail_lost(), unless a difference in the calls explains why `peer` did not stay. */
rdl_status journal_fail_lost(roster *r, int peer);

/* Fails the communicator because `peer` sent the wrong signature. */
rdl_status journal_fail_mismatch(roster *r, int peer);

/* The same for the two ends of one message, which the journal does not hold. */
typedef struct journal_end {
    int rank;
    rdl_type type;
    uint64_t count;
} journal_end;

rdl_status journal_fail_message(roster *r, const char *what, journal_end sender,
                                journal_end receiver);

#endif
