/* Buffers that a pair of ranks passes back and forth, for messages too long for a mailbox.
 *
 * Each direction of messages has a link of its own, so no reply overwrites a mailbox that was just
 * read. A tray gets that benefit back: its receiver keeps it for its own next message, unless it
 * has enough, and else returns it in the filler. A side keeps one only while it holds fewer than it
 * began with. It has at most LINK_DEPTH more under way, so the other side is left with LINK_DEPTH,
 * and has a tray whenever it has a mailbox. */
#ifndef ROUNDEL_LINK_TRAYS_H
#define ROUNDEL_LINK_TRAYS_H

#include "link/link.h"

enum {
    TRAYS_A_SIDE = 2 * LINK_DEPTH,
    TRAYS_A_PAIR = 2 * TRAYS_A_SIDE
};

/* A tray is known by its place, which is not 0. */
typedef struct tray_stack {
    uint64_t places[TRAYS_A_PAIR];
    int count;
} tray_stack;

static inline void trays_push(tray_stack *s, uint64_t place)
{
    s->places[s->count++] = place;
}

/* Once for each message, before anything is written to its outbox. */
static inline void trays_collect(tray_stack *s, const link_mailbox *outbox)
{
    if (outbox->header.place)
        trays_push(s, outbox->header.place);
}

/* The latest is the likeliest to be in this core's cache. */
static inline uint64_t trays_take(tray_stack *s)
{
    return s->places[--s->count];
}

/* In place of link_release(), for a message whose `bytes` came on the tray at `room`. */
static inline void trays_release(tray_stack *s, link_end *in, char *room, size_t bytes)
{
    const link_mailbox *m = link_next_inbox(in);
    uint64_t place = m->header.place;
    bool keeps = s->count < TRAYS_A_SIDE;
    if (keeps)
        trays_push(s, place);
    else if (in->soils && !link_form_of(m, bytes).in_lines)
        link_soil(room, 0, bytes);
    in->received++;
    link_fill(in, keeps ? 0 : place);
}

#endif
