/* Where a message's payload is. A small one is in its mailbox. One that several peers want is on
 * the sender's board, and a longer send goes on trays. A large one that the peer can reach stays in
 * the sender's buffer, on loan. */
#ifndef ROUNDEL_EXEC_HOST_PARCEL_H
#define ROUNDEL_EXEC_HOST_PARCEL_H

#include <string.h>

#include "exec/host/state.h"

enum {
    /* A loan saves a copy, and costs the wait for its return. */
    LEAST_BYTES_TO_LEND = 8192,
    /* A board saves copies, and costs each reader a second trip to the writer's cache. */
    LEAST_BYTES_FOR_BOARD = 128
};

/* The low bits of a link_header's `place`. The rest is an offset or an address. */
enum {
    PLACE_SHARED = 1,
    PLACE_ARENA = 2,
    PLACE_POINTER = 3,
    PLACE_BITS = 2
};

static inline uint64_t place_of(int kind, uint64_t where)
{
    return where << PLACE_BITS | (uint64_t)kind;
}

static inline bool place_is_shared(uint64_t place)
{
    return place % (1 << PLACE_BITS) == PLACE_SHARED;
}

static inline uint64_t place_in_shared(const host *h, const char *data)
{
    return place_of(PLACE_SHARED, (uint64_t)(data - h->shared));
}

static inline char *shared_at(const host *h, uint64_t place)
{
    return h->shared + (place >> PLACE_BITS);
}

loan loan_of(const void *buffer, size_t bytes);

/* The place of `data` if the peer can borrow it, else 0. */
static inline uint64_t loan_place(const loan *l, bool local, const char *data, size_t bytes)
{
    if (bytes < LEAST_BYTES_TO_LEND || !l->allowed)
        return 0;
    if (local)
        return place_of(PLACE_POINTER, (uintptr_t)data);
    return l->in_arena ? place_of(PLACE_ARENA, (uintptr_t)data - l->bias) : 0;
}

/* The board's next buffer, or NULL while `*reader_left` has yet to finish with it. */
char *board_take(host *h, int *reader_left);

static inline void board_note_reader(host *h, peer *p)
{
    p->board_until[h->board_turn % BOARD_BUFFERS] = p->collective.sent + 1;
}

const char *parcel_borrow(host *h, int from, uint64_t place, size_t bytes);
bool parcel_return(host *h);

/* The payload, or NULL if the communicator has failed. Nothing may block until parcel_close(). */
static inline const char *parcel_open(host *h, int from, link_mailbox *m, size_t bytes)
{
    uint64_t place = m->header.place;
    if (place == 0)
        return link_payload(m, bytes);
    return place_is_shared(place) ? shared_at(h, place) : parcel_borrow(h, from, place, bytes);
}

/* Closes every open parcel. Returns false if what was read cannot be trusted. */
static inline bool parcel_close(host *h)
{
    return !h->borrowing || parcel_return(h);
}

/* After a failure: returns once no thread of this process can be reading this rank's buffers. */
void parcel_recall(host *h);

static inline void host_copy(const host *h, char *to, const char *from, size_t bytes,
                             bool streaming)
{
    if (streaming)
        h->unit->copy_streaming(to, from, bytes);
    else if (bytes > 0)
        memcpy(to, from, bytes);
}

#endif
