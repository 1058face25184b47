/* A bounded FIFO of messages in each direction between two ranks, over shared memory.
 *
 * The two directions advance together: each side's message k goes into the mailbox from which that
 * side read the other's message k - LINK_DEPTH. Its cache lines are then in the writer's cache
 * already, so a line crosses between cores once a message, not twice. It also needs no credits:
 * having read a mailbox is the right to write it.
 *
 *   message k            0   1  | 2   3  | 4 ...
 *   side 0 writes to     A0  A1 | B0  B1 | A0
 *   side 1 writes to     B0  B1 | A0  A1 | B0
 *
 * A message is `paired` if the other side sends one too. Otherwise its receiver sends an empty
 * filler back, which the sender skips. Counters have 56 bits, and do not wrap in a job's life.
 *
 * AMD's cores are three times slower to overwrite a line that another core has read than one that
 * it has written. So there, a side that writes less than it read also soils the rest. A long copy
 * needs no such help: see link_copy().
 *
 * Nothing here blocks. One thread at a time uses each end. */
#ifndef ROUNDEL_LINK_LINK_H
#define ROUNDEL_LINK_LINK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/wait.h"

enum {
    LINK_DEPTH = 2, /* deeper links spread over more of the cache, and were slower */
    LINK_TINY_BYTES = 32,
    LINK_LAG_BITS = 8,
    LINK_LEAST_BYTES_IN_LINES = 8192, /* below this, starting a string instruction costs more */
    LINK_LINE_PAIR = 2 * CACHE_LINE   /* processors fetch cache lines in aligned pairs */
};

typedef struct link_header {
    uint64_t signature; /* of the call, for the receiver to compare with its own */
    uint64_t place;     /* 0 if the payload is in the mailbox; else the sender says where it is */
    uint64_t scalar;    /* the sender's factor in a pre-multiplied sum */
} link_header;

/* How a long payload lies in its room. */
typedef struct link_form {
    uint8_t skew; /* bytes before it, fewer than a cache line's */
    bool in_lines;
} link_form;

typedef struct link_mailbox {
    /* The message's number + 1, and below that how far the writer's reading lags behind. */
    _Atomic uint64_t stamp;
    link_header header;
    union {
        char tiny[LINK_TINY_BYTES]; /* a payload that fits shares the stamp's cache line */
        link_form form;
    };
    char payload[];
} link_mailbox;

typedef struct link_end {
    char *mailboxes;
    size_t stride;
    _Atomic uint64_t *own_consumed;
    _Atomic uint64_t *peer_consumed;
    bell *peer_bell;
    uint64_t side;
    uint64_t sent;
    uint64_t received;
    uint64_t known_consumed; /* how many of `sent` the peer is known to have finished with */
    bool soils;
    bool writes_lines;
    link_form next_form;           /* kept here until the stamp, as the peer is polling that line */
    size_t read_bytes[LINK_DEPTH]; /* in the next outboxes, by the message's number */
} link_end;

/* The room that link_copy() needs for a payload of up to `slot_bytes`. */
static inline size_t link_room_bytes(size_t slot_bytes)
{
    return slot_bytes + (slot_bytes < LINK_LEAST_BYTES_IN_LINES ? 0 : CACHE_LINE);
}

/* The shared memory that a link needs, which must start as zeros and on a pair of cache lines. */
size_t link_bytes(size_t slot_bytes);
void link_open(link_end *l, char *memory, size_t slot_bytes, int side, bell *peer_bell);

static inline link_mailbox *link_mailbox_at(const link_end *l, uint64_t number, uint64_t side)
{
    uint64_t index = (number + side * LINK_DEPTH) % (2 * (uint64_t)LINK_DEPTH);
    return (link_mailbox *)(void *)(l->mailboxes + index * l->stride);
}

/* For a sender that makes its payload in the mailbox. */
static inline char *link_outlet(link_mailbox *m, size_t bytes)
{
    return bytes <= LINK_TINY_BYTES ? m->tiny : m->payload;
}

link_form link_copy_lines(char *room, const char *data, size_t bytes);

/* Copies the next message's payload to `room`, which starts a cache line, and returns where it is.
 * On AMD's Zen 5, a string instruction overwrites lines that another core has read at full speed,
 * but only if source and target start equally far into a line. */
static inline char *link_copy(link_end *l, char *room, const char *data, size_t bytes)
{
    if (bytes < LINK_LEAST_BYTES_IN_LINES || !l->writes_lines)
        return memcpy(room, data, bytes);
    l->next_form = link_copy_lines(room, data, bytes);
    return room + l->next_form.skew;
}

static inline link_form link_form_of(const link_mailbox *m, size_t bytes)
{
    return bytes < LINK_LEAST_BYTES_IN_LINES ? (link_form){0, false} : m->form;
}

static inline const char *link_payload(link_mailbox *m, size_t bytes)
{
    return link_outlet(m, bytes) + link_form_of(m, bytes).skew;
}

/* Whether the peer's message `count` - 1 is in the mailbox. Acquires what it wrote before. */
static inline bool link_holds(link_end *l, link_mailbox *m, uint64_t count)
{
    uint64_t stamp = atomic_load_explicit(&m->stamp, memory_order_acquire);
    if (stamp >> LINK_LAG_BITS != count)
        return false;
    uint64_t consumed = count - (uint8_t)stamp;
    if (consumed > l->known_consumed)
        l->known_consumed = consumed;
    return true;
}

/* Where the next message goes. It may be written once link_outbox() has returned it. */
static inline link_mailbox *link_next_outbox(const link_end *l)
{
    return link_mailbox_at(l, l->sent, l->side);
}

/* The mailbox for the next message, or NULL while the peer is LINK_DEPTH messages behind. */
static inline link_mailbox *link_outbox(link_end *l)
{
    link_mailbox *m = link_next_outbox(l);
    if (l->sent < LINK_DEPTH || link_holds(l, m, l->sent + 1 - LINK_DEPTH))
        return m;
    return NULL;
}

static inline void link_soil(volatile char *payload, size_t written, size_t read)
{
    if (read > written + LINK_TINY_BYTES)
        for (size_t at = written; at < read; at += CACHE_LINE)
            payload[at] = 0;
}

static inline void link_stamp(link_end *l, link_mailbox *m, size_t written)
{
    size_t *read = &l->read_bytes[l->sent % LINK_DEPTH];
    link_soil(m->payload, written, *read);
    *read = 0;
    uint64_t count = ++l->sent;
    /* Releases the payload, and the end of this side's reads of every message it has received. */
    atomic_store_explicit(&m->stamp, count << LINK_LAG_BITS | (count - l->received),
                          memory_order_release);
    bell_nudge(l->peer_bell);
}

/* Sends a payload of `bytes`, which was written to link_outbox() unless it has a place. */
static inline void link_post(link_end *l, link_header header, size_t bytes, bool paired)
{
    link_mailbox *m = link_next_outbox(l);
    m->header = header;
    if (bytes >= LINK_LEAST_BYTES_IN_LINES) {
        m->form = l->next_form;
        l->next_form = (link_form){0, false};
        bytes += m->form.skew;
    }
    l->received += !paired;
    link_stamp(l, m, header.place ? 0 : bytes);
}

/* Where the next message will be. It may be read once link_inbox() has returned it. */
static inline link_mailbox *link_next_inbox(const link_end *l)
{
    return link_mailbox_at(l, l->received, l->side ^ 1);
}

/* The next message, or NULL if it has not come. It stays there until link_release(). */
static inline link_mailbox *link_inbox(link_end *l)
{
    link_mailbox *m = link_next_inbox(l);
    return link_holds(l, m, l->received + 1) ? m : NULL;
}

/* No real call has the signature 0, so a peer that expected data sees a mismatch. */
static inline void link_fill(link_end *l, uint64_t place)
{
    link_mailbox *filler = link_next_outbox(l);
    filler->header = (link_header){.place = place};
    link_stamp(l, filler, 0);
}

static inline void link_release(link_end *l, size_t bytes, bool paired)
{
    const link_mailbox *m = link_next_inbox(l);
    bool lent = m->header.place != 0;
    bool to_soil = l->soils && !lent && !link_form_of(m, bytes).in_lines;
    l->received++;
    if (!paired)
        link_fill(l, 0);
    if (to_soil)
        l->read_bytes[(l->received - 1) % LINK_DEPTH] = bytes;
    if (lent) {
        /* Releases the end of this side's reads of the lent memory. */
        atomic_store_explicit(l->own_consumed, l->received, memory_order_release);
        bell_nudge(l->peer_bell);
    }
}

/* Whether the peer has finished with the first `count` messages, the last of which had a `place`.
 */
static inline bool link_consumed(link_end *l, uint64_t count)
{
    if (l->known_consumed >= count)
        return true;
    uint64_t consumed = atomic_load_explicit(l->peer_consumed, memory_order_acquire);
    if (consumed > l->known_consumed)
        l->known_consumed = consumed;
    return consumed >= count;
}

#endif
