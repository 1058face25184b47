#include "join/roster.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "join/ledger.h"

enum {
    LARGEST_PAGE = 64 * 1024
};

size_t roster_whole_pages(size_t bytes)
{
    return (bytes + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE;
}

size_t roster_bytes(int size)
{
    return roster_whole_pages(ledger_offset(size) + (size_t)size * sizeof(ledger));
}

rdl_status roster_prepare(roster *r, int rank, int size)
{
    *r = (roster){.rank = rank, .size = size, .placement = {size, 1, NULL, size, 0}};
    r->arenas = calloc((size_t)size, sizeof *r->arenas);
    r->members = calloc((size_t)size, sizeof(member *));
    r->users = calloc(1, sizeof *r->users);
    return r->arenas && r->members && r->users ? RDL_OK : error_no_memory("a communicator");
}

static size_t mirror_bytes(int size)
{
    return (size_t)size * sizeof(member);
}

rdl_status roster_widen(roster *r, int rank, int size, const placement *where)
{
    roster wide = {.members = calloc((size_t)size, sizeof(member *)),
                   .arenas = calloc((size_t)size, sizeof(arena_view))};
    /* Most mirrors are never written, and so take no memory. */
    void *mirrors = !wide.members || !wide.arenas
                        ? MAP_FAILED
                        : mmap(NULL, mirror_bytes(size), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mirrors == MAP_FAILED) {
        free(wide.arenas);
        free(wide.members);
        return error_no_memory("a communicator");
    }
    (void)madvise(mirrors, mirror_bytes(size), MADV_NOHUGEPAGE);
    r->mirrors = mirrors;
    r->placement = *where;
    r->rank = rank;
    r->size = size;
    for (int other = 0, seat = 0; other < size; other++) {
        bool near = where->host_of[other] == where->host_of[rank];
        wide.members[other] = near ? r->members[seat] : &r->mirrors[other];
        if (near)
            wide.arenas[other] = r->arenas[seat++];
    }
    free(r->members);
    free(r->arenas);
    r->members = wide.members;
    r->arenas = wide.arenas;
    return RDL_OK;
}

rdl_status roster_enrol(roster *r, int rank, const member_identity *identity)
{
    member *m = &r->page->members[rank];
    pthread_mutexattr_t attributes;
    (void)pthread_mutexattr_init(&attributes);
    (void)pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    (void)pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    errno = pthread_mutex_init(&m->life, &attributes);
    rdl_status status = errno ? error_from_errno("cannot make a robust mutex") : RDL_OK;
    (void)pthread_mutexattr_destroy(&attributes);
    m->identity = *identity;
    return status;
}

void roster_copy(const roster *r, roster *copy)
{
    *copy = *r;
    copy->network = NULL;
    copy->placement.host_of = NULL;
    atomic_fetch_add(r->users, 1);
    segment_retain(r->segment);
}

static void free_tables(roster *r)
{
    for (int rank = 0; r->arenas && rank < r->size; rank++)
        arena_view_close(&r->arenas[rank]);
    free(r->arenas);
    free(r->members);
    free(r->users);
    if (r->mirrors)
        (void)munmap(r->mirrors, mirror_bytes(r->size));
}

void roster_close(roster *r)
{
    if (!r->users || atomic_fetch_sub(r->users, 1) == 0)
        free_tables(r);
    if (r->segment)
        segment_release(r->segment);
    *r = (roster){0};
}

void roster_wake_everyone(roster *r)
{
    for (int rank = 0; rank < r->size; rank++)
        if (roster_is_near(r, rank))
            bell_ring(&r->members[rank]->bell);
}

void roster_mark(roster *r, int rank, member_state state)
{
    uint32_t present = MEMBER_PRESENT;
    if (atomic_compare_exchange_strong(&r->members[rank]->state, &present, state))
        roster_wake_everyone(r);
}

void roster_hold_life(roster *r)
{
    /* A peer that died while it was looking at the mutex leaves it marked. */
    if (pthread_mutex_lock(&r->self->life) == EOWNERDEAD)
        (void)pthread_mutex_consistent(&r->self->life);
}

void roster_drop_life(roster *r)
{
    (void)pthread_mutex_unlock(&r->self->life);
}

void roster_leave(roster *r)
{
    roster_mark(r, r->rank, MEMBER_LEFT);
}

int roster_find_dead(roster *r)
{
    int first = -1;
    for (int rank = r->size - 1; rank >= 0; rank--) {
        pthread_mutex_t *life = &r->members[rank]->life;
        if (roster_state(r, rank) == MEMBER_PRESENT && roster_is_near(r, rank) &&
            !roster_is_local(r, rank)) {
            /* A member that leaves says so before it unlocks, and then this does nothing. */
            int taken = pthread_mutex_trylock(life);
            if (taken != EBUSY)
                roster_mark(r, rank, MEMBER_DEAD);
            if (taken == EOWNERDEAD)
                (void)pthread_mutex_consistent(life);
            if (taken == EOWNERDEAD || taken == 0)
                (void)pthread_mutex_unlock(life);
        }
        if (roster_state(r, rank) == MEMBER_DEAD)
            first = rank;
    }
    return first;
}

rdl_status roster_error(const roster *r)
{
    uint32_t failed_by = atomic_load_explicit(&r->page->failed_by, memory_order_acquire);
    if (failed_by == 0)
        return RDL_OK;
    const member *m = &r->page->members[failed_by - 1];
    return error_set(m->failure, "%s", m->failure_text);
}

int roster_lost(const roster *r)
{
    uint32_t failed_by = atomic_load_explicit(&r->page->failed_by, memory_order_acquire);
    return failed_by ? r->page->members[failed_by - 1].failure_lost - 1 : -1;
}

rdl_status roster_fail(roster *r, rdl_status status)
{
    return roster_fail_naming(r, status, -1);
}

rdl_status roster_fail_naming(roster *r, rdl_status status, int lost)
{
    /* Each rank writes its own text before it competes, so that one which dies here blocks nobody.
     * The lock keeps the rank's own threads from rewriting a text that has won. */
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    uint32_t nobody = 0;
    (void)pthread_mutex_lock(&writing);
    if (!roster_has_failed(r)) {
        r->self->failure = status;
        r->self->failure_lost = lost + 1;
        (void)snprintf(r->self->failure_text, ERROR_TEXT_BYTES, "%s", rdl_last_error());
        (void)atomic_compare_exchange_strong(&r->page->failed_by, &nobody,
                                             (uint32_t)roster_seat(r, r->rank) + 1);
    }
    (void)pthread_mutex_unlock(&writing);
    roster_wake_everyone(r);
    for (int rank = 0; rank < r->size; rank++)
        if (roster_is_near(r, rank))
            bell_ring(&r->members[rank]->watchdog_bell);
    return roster_error(r);
}

rdl_status roster_fail_locally(roster *r, rdl_status status)
{
    return roster_fail(r, error_set(status, "rank %d: %s", r->rank, rdl_last_error()));
}

rdl_status roster_fail_lost(roster *r, int rank)
{
    /* A rank that has left may only have given up on one that died, which is the one to name. */
    int dead = roster_state(r, rank) == MEMBER_DEAD ? rank : roster_find_dead(r);
    int named = dead >= 0 ? dead : rank;
    const member_identity *who = &r->members[named]->identity;
    error_note("rank %d (process %d%s%s)", named, who->pid, *who->host ? " on " : "", who->host);
    if (dead >= 0)
        error_note("%s died%s", rdl_last_error(),
                   r->members[dead]->was_reset ? ", or its connection was reset" : "");
    else
        error_note("%s exited or destroyed the communicator while rank %d was waiting for it",
                   rdl_last_error(), r->rank);
    return roster_fail_naming(r, RDL_PEER_LOST, named);
}
