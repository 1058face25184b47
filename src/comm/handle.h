/* An rdl_comm pointer is never followed: it is a slot's number and generation. So a NULL, stale or
 * corrupt one is an error and not a crash, also while another thread destroys it. A forked child
 * has none of its parent's. */
#ifndef ROUNDEL_COMM_HANDLE_H
#define ROUNDEL_COMM_HANDLE_H

#include "comm/communicator.h"
#include "comm/recorder.h"

enum {
    HANDLE_SLOTS = 1 << 14,
    HANDLE_CALLING = 1, /* in a slot's state; a handle's low bits are 0 */
    HANDLE_LOW_BITS = 2
};

typedef struct handle_slot {
    alignas(CACHE_LINE) _Atomic uintptr_t state; /* the handle, or 0 */
    _Atomic int visitors;
    communicator *comm;
} handle_slot;

extern handle_slot handle_slots[HANDLE_SLOTS];

static inline handle_slot *handle_slot_of(const rdl_comm *handle)
{
    return &handle_slots[((uintptr_t)handle >> HANDLE_LOW_BITS) % HANDLE_SLOTS];
}

rdl_status handle_open(communicator *comm, rdl_comm **handle);

/* Ends the caller's handle_enter() and the handle with it, and waits for visitors to go. */
void handle_close(const rdl_comm *handle);

/* Says why handle_enter() failed. */
rdl_status handle_refuse(const rdl_comm *handle) __attribute__((cold));

/* For calls, which one thread makes at a time. */
static inline rdl_status handle_enter(const rdl_comm *handle, communicator **comm)
{
    handle_slot *slot = handle_slot_of(handle);
    uintptr_t idle = (uintptr_t)handle;
    /* Acquires the previous call's work, whichever thread made it. */
    if (!handle || (idle & HANDLE_CALLING) ||
        !atomic_compare_exchange_strong_explicit(&slot->state, &idle, idle | HANDLE_CALLING,
                                                 memory_order_acquire, memory_order_relaxed)) {
        rdl_status refusal = handle_refuse(handle);
        return refusal == RDL_INVALID_USAGE ? RDL_INVALID_USAGE : RDL_INVALID_ARGUMENT;
    }
    *comm = slot->comm;
    watchdog_call_begins(&slot->comm->watchdog);
    return RDL_OK;
}

/* The same, but on a failed communicator it waits for another thread's call, which is ending. */
rdl_status handle_enter_when_free(const rdl_comm *handle, communicator **comm);

/* Returns `status`. */
static inline rdl_status handle_exit(const rdl_comm *handle, rdl_status status)
{
    handle_slot *slot = handle_slot_of(handle);
    watchdog_call_ends(&slot->comm->watchdog);
    if (status != RDL_OK && !atomic_load(&slot->comm->error_was_told))
        recorder_await(&slot->comm->roster, &slot->comm->settings);
    (void)communicator_tell(slot->comm, status);
    atomic_store_explicit(&slot->state, (uintptr_t)handle, memory_order_release);
    return status;
}

/* For queries, which any thread makes at any time. The communicator lasts until the visit ends. */
rdl_status handle_visit(const rdl_comm *handle, communicator **comm);
void handle_end_visit(const rdl_comm *handle);

#endif
