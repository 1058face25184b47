#include "comm/handle.h"

#include "join/journal.h"
#include "join/net/network.h"

/* No pointer has these bits, so none passes for a handle. */
#define HANDLE_MARK (UINT64_C(0x5244) << 48)

handle_slot handle_slots[HANDLE_SLOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t slots_used;
static uint32_t generation;

static void take_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    (void)pthread_mutex_unlock(&lock);
}

/* The child has neither the communicators' threads nor their shared memory. */
static void forget_handles(void)
{
    for (size_t i = 0; i < slots_used; i++) {
        atomic_store(&handle_slots[i].state, 0);
        atomic_store(&handle_slots[i].visitors, 0);
    }
    drop_lock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(take_lock, drop_lock, forget_handles);
}

/* A process that exits with its work complete has left, not died, so peers can finish theirs. */
__attribute__((destructor)) static void leave_at_exit(void)
{
    take_lock();
    for (size_t i = 0; i < slots_used; i++) {
        communicator *comm = handle_slots[i].comm;
        if (atomic_load(&handle_slots[i].state) && !watchdog_sees_work(&comm->watchdog)) {
            if (journal_check(&comm->roster) == RDL_MISMATCH && !atomic_load(&comm->error_was_told))
                communicator_warn_untold(comm);
            roster_leave(&comm->roster);
            if (comm->roster.network)
                network_leave(comm->roster.network);
        }
        if (atomic_load(&handle_slots[i].state))
            recorder_await(&comm->roster, &comm->settings);
    }
    drop_lock();
}

rdl_status handle_open(communicator *comm, rdl_comm **handle)
{
    take_lock();
    size_t index = 0;
    while (index < slots_used && handle_slots[index].comm)
        index++;
    if (index < HANDLE_SLOTS) {
        uintptr_t number = (uintptr_t)++generation * HANDLE_SLOTS + index;
        *handle = (rdl_comm *)(HANDLE_MARK | number << HANDLE_LOW_BITS);
        slots_used += index == slots_used;
        handle_slots[index].comm = comm;
        atomic_store(&handle_slots[index].state, (uintptr_t)*handle);
    }
    drop_lock();
    if (index == HANDLE_SLOTS)
        return error_set(RDL_OUT_OF_MEMORY, "a process holds at most %d communicators",
                         HANDLE_SLOTS);
    return RDL_OK;
}

/* Sequentially consistent, with handle_visit(): a visitor sees the handle gone, or is seen. */
void handle_close(const rdl_comm *handle)
{
    handle_slot *slot = handle_slot_of(handle);
    atomic_store(&slot->state, 0);
    for (waiter w = waiter_start(NULL, true); atomic_load(&slot->visitors) > 0;)
        waiter_pause(&w);
    take_lock();
    slot->comm = NULL;
    drop_lock();
}

static bool is_live(const rdl_comm *handle)
{
    uintptr_t state = atomic_load(&handle_slot_of(handle)->state);
    return handle && (state & ~(uintptr_t)HANDLE_CALLING) == (uintptr_t)handle;
}

static rdl_status refuse_dead(const rdl_comm *handle)
{
    REQUIRE(handle, "the communicator is NULL");
    return error_set(RDL_INVALID_ARGUMENT,
                     "%p is not a communicator: it is corrupt, destroyed, or a parent process's",
                     (const void *)handle);
}

rdl_status handle_refuse(const rdl_comm *handle)
{
    if (!is_live(handle))
        return refuse_dead(handle);
    return error_set(RDL_INVALID_USAGE, "another thread is in a call on this communicator");
}

rdl_status handle_visit(const rdl_comm *handle, communicator **comm)
{
    handle_slot *slot = handle_slot_of(handle);
    atomic_fetch_add(&slot->visitors, 1);
    if (!is_live(handle)) {
        handle_end_visit(handle);
        return refuse_dead(handle);
    }
    *comm = slot->comm;
    return RDL_OK;
}

void handle_end_visit(const rdl_comm *handle)
{
    atomic_fetch_sub(&handle_slot_of(handle)->visitors, 1);
}

rdl_status handle_enter_when_free(const rdl_comm *handle, communicator **comm)
{
    for (waiter w = waiter_start(NULL, true);; waiter_pause(&w)) {
        rdl_status status = handle_enter(handle, comm);
        if (status != RDL_INVALID_USAGE)
            return status;
        TRY(handle_visit(handle, comm));
        bool failed = roster_has_failed(&(*comm)->roster);
        handle_end_visit(handle);
        if (!failed)
            return status;
    }
}
