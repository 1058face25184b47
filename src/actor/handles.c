#include "actor/handles.h"

#include <pthread.h>
#include <stdalign.h>

#include "base/error.h"
#include "base/wait.h"

enum {
    KIND_BITS = 3,
    SLOT_BITS = 14,
    SLOTS = 1 << SLOT_BITS
};

typedef struct slot {
    alignas(CACHE_LINE) _Atomic uintptr_t handle; /* 0 once revoked */
    _Atomic int visitors;
    void *object; /* NULL while the slot is free */
} slot;

static slot slots[SLOTS];
static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t generation;

static slot *slot_of(const void *handle)
{
    return &slots[((uintptr_t)handle >> KIND_BITS) % SLOTS];
}

static void lock_slots(void)
{
    (void)pthread_mutex_lock(&slots_lock);
}

static void unlock_slots(void)
{
    (void)pthread_mutex_unlock(&slots_lock);
}

static void revoke_all(void)
{
    for (size_t i = 0; generation && i < SLOTS; i++)
        if (slots[i].object)
            atomic_store(&slots[i].handle, 0);
    unlock_slots();
}

__attribute__((constructor)) static void guard_slots_across_forks(void)
{
    (void)pthread_atfork(lock_slots, unlock_slots, revoke_all);
}

rdl_status object_open(object_kind kind, void *object, void **handle)
{
    lock_slots();
    uintptr_t index = 0;
    while (index < SLOTS && slots[index].object)
        index++;
    if (index < SLOTS) {
        uintptr_t made = (++generation << SLOT_BITS | index) << KIND_BITS | kind;
        slots[index].object = object;
        *handle = (void *)made;
        atomic_store(&slots[index].handle, made);
    }
    unlock_slots();
    if (index == SLOTS)
        return error_set(RDL_OUT_OF_MEMORY,
                         "a process holds at most %d runtimes, handlers, actors and topics", SLOTS);
    return RDL_OK;
}

bool object_is(object_kind kind, const void *handle)
{
    return handle && (uintptr_t)handle % (1 << KIND_BITS) == kind;
}

void *object_visit(object_kind kind, const void *handle)
{
    static const char *const names[] = {"runtime", "handler", "actor", "topic", "control block"};
    slot *s = slot_of(handle);
    /* Sequentially consistent, with object_close(): it sees this visitor, or this sees it. */
    atomic_fetch_add(&s->visitors, 1);
    if (object_is(kind, handle) && atomic_load(&s->handle) == (uintptr_t)handle)
        return s->object;
    object_leave(handle);
    error_note("the %s %s", names[kind],
               handle ? "has been destroyed, or this is no handle of one" : "is NULL");
    return NULL;
}

void object_leave(const void *handle)
{
    atomic_fetch_sub_explicit(&slot_of(handle)->visitors, 1, memory_order_release);
}

static bool revoke_handle(const void *handle)
{
    uintptr_t expected = (uintptr_t)handle;
    return atomic_compare_exchange_strong(&slot_of(handle)->handle, &expected, 0);
}

void object_close(const void *handle)
{
    if (!handle)
        return;
    slot *s = slot_of(handle);
    (void)revoke_handle(handle);
    for (waiter w = waiter_start(NULL, true); atomic_load(&s->visitors) != 0;)
        waiter_pause(&w);
    lock_slots();
    s->object = NULL;
    unlock_slots();
}

void *object_take(object_kind kind, const void *handle)
{
    void *object = object_visit(kind, handle);
    if (!object)
        return NULL;
    bool first = revoke_handle(handle);
    object_leave(handle);
    if (!first)
        return object_visit(kind, handle); /* fails, and says why */
    object_close(handle);
    return object;
}
