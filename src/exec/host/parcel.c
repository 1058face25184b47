#include "exec/host/parcel.h"

loan loan_of(const void *buffer, size_t bytes)
{
    arena_block block;
    if (bytes < LEAST_BYTES_TO_LEND)
        return (loan){.allowed = false};
    if (!arena_find(buffer, &block) ||
        bytes > block.bytes - (size_t)((const char *)buffer - block.base))
        return (loan){.allowed = true};
    return (loan){.allowed = true, .in_arena = true, .bias = (uintptr_t)block.base - block.offset};
}

char *board_take(host *h, int *reader_left)
{
    unsigned buffer = (h->board_turn + 1) % BOARD_BUFFERS;
    for (int rank = 0; rank < h->choice.size; rank++) {
        peer *p = &h->peers[rank];
        if (!link_consumed(&p->collective, p->board_until[buffer])) {
            *reader_left = rank;
            return NULL;
        }
    }
    h->board_turn++;
    return h->board + buffer * link_room_bytes(h->slot);
}

/* Sequentially consistent, as are the stores to `busy` and the failure itself: either the reader
 * sees the failure, or the lender sees the reader. */
static bool has_failed(const host *h)
{
    return atomic_load(&h->base.roster->page->failed_by) != 0;
}

const char *parcel_borrow(host *h, int from, uint64_t place, size_t bytes)
{
    roster *r = h->base.roster;
    uint64_t where = place >> PLACE_BITS;
    h->borrowing = true;
    if (place % (1 << PLACE_BITS) == PLACE_POINTER) {
        atomic_store(&h->readers[h->seat].busy, true);
        return has_failed(h) ? NULL : (const char *)(uintptr_t)where;
    }
    rdl_status status = arena_view_extend(&r->arenas[from], where + bytes);
    if (status == RDL_OK)
        return r->arenas[from].base + where;
    (void)roster_fail_locally(r, status);
    return NULL;
}

/* A lender takes its buffer back early only after a failure. */
bool parcel_return(host *h)
{
    h->borrowing = false;
    atomic_store(&h->readers[h->seat].busy, false);
    return !has_failed(h);
}

void parcel_recall(host *h)
{
    (void)parcel_return(h);
    for (int seat = 0; seat < h->seats; seat++)
        for (waiter w = waiter_start(NULL, true); atomic_load(&h->readers[seat].busy);)
            waiter_pause(&w);
}
