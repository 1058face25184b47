/* Each rank's latest collective calls, in shared memory.
 *
 * A call's signature hashes its arguments and the signature before it. So two ranks agree on a
 * signature only if they agree on every call so far, and one comparison checks them all. Messages
 * and device flags carry the signature; the journal is what explains a difference, and what finds
 * one between ranks that never receive from each other. */
#ifndef ROUNDEL_JOIN_JOURNAL_H
#define ROUNDEL_JOIN_JOURNAL_H

#include "algo/call.h"
#include "base/hash.h"
#include "join/roster.h"

/* An entry's values. */
typedef struct journal_line {
    uint64_t number;
    uint64_t signature;
    uint64_t count;
    uint64_t details;
} journal_line;

/* A sequence lock. Each release keeps the stores before it in order, so a reader that sees the same
 * number before and after its reads has seen one whole entry. */
static inline void journal_write(member *m, journal_line line)
{
    journal_entry *e = &m->journal[line.number % JOURNAL_ENTRIES];
    atomic_store_explicit(&e->number, 0, memory_order_relaxed);
    atomic_store_explicit(&e->signature, line.signature, memory_order_release);
    atomic_store_explicit(&e->count, line.count, memory_order_release);
    atomic_store_explicit(&e->details, line.details, memory_order_release);
    atomic_store_explicit(&e->number, line.number, memory_order_release);
    atomic_store_explicit(&m->calls, line.number, memory_order_release);
}

/* Fails if the rank has not made that call, or has made too many since. */
bool journal_read(const member *m, uint64_t number, journal_line *line);

/* Whether a line from the network describes a call that could be. */
bool journal_line_is_sound(const journal_line *line);

static inline journal_mark journal_note(roster *r, const call *c)
{
    journal_mark *last = &r->mark;
    uint64_t details = (uint64_t)c->kind | (uint64_t)c->type << 8 | (uint64_t)c->op << 16 |
                       (uint64_t)c->root << 24 | (uint64_t)c->purpose << 56;
    uint64_t signature = hash_add(hash_add(last->signature + 1, details), c->count);
    for (int rank = 1; c->kind == RDL_ALL_GATHER_V && rank < r->size; rank++)
        signature = hash_add(signature, c->recv_offsets[rank]);
    *last = (journal_mark){last->number + 1, signature};

    journal_write(r->self, (journal_line){last->number, signature, c->count, details});
    return *last;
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
