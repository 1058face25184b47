/* Who is in a communicator, who is still there, and the error that all of them share. It lives at
 * the start of the communicator's shared memory, so any rank can fail it without any peer's help.
 *
 * That memory holds the ranks of one host. Of each other rank there is a private mirror, which the
 * network (net/gossip.h) keeps up as far as it hears of that rank. */
#ifndef ROUNDEL_JOIN_ROSTER_H
#define ROUNDEL_JOIN_ROSTER_H

#include <pthread.h>
#include <stdalign.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/wait.h"
#include "join/segment.h"
#include "join/stance.h"

enum {
    ROSTER_MAX_RANKS = 4096,
    ROSTER_MAX_RANKS_A_HOST = 1024,
    JOURNAL_ENTRIES = 1024
};

_Static_assert(ROSTER_MAX_RANKS <= 64 * RANK_SET_WORDS, "a rank_set holds any rank");

typedef enum member_state {
    MEMBER_PRESENT,
    MEMBER_LEFT, /* with nothing outstanding: it destroyed the communicator, or called exit() */
    MEMBER_DEAD
} member_state;

typedef struct member_identity {
    uint64_t process; /* equal for ranks that share an address space */
    int32_t pid;
    unsigned char device[16];
    char host[48]; /* in a mirror: its address */
} member_identity;

/* These two belong to journal.h. */
typedef struct journal_mark {
    uint64_t number; /* the first call is 1 */
    uint64_t signature;
} journal_mark;

typedef struct journal_entry {
    _Atomic uint64_t number;
    _Atomic uint64_t signature;
    _Atomic uint64_t count;
    _Atomic uint64_t details;
} journal_entry;

typedef struct member {
    /* Read by peers at every message, and rarely written. */
    alignas(2 * CACHE_LINE) bell bell; /* wakes the rank's waiting calls */
    _Atomic uint32_t state;            /* member_state */
    member_identity identity;

    alignas(2 * CACHE_LINE) bell watchdog_bell;
    /* A robust mutex that a thread of the rank holds for as long as it is a member. The kernel
     * marks it when the process dies, whatever children it has forked. */
    pthread_mutex_t life;
    bool was_reset; /* in a mirror: its death is inferred from a reset, which a network can make */
    rdl_status failure;
    int failure_lost; /* 1 + the rank whose loss the failure reports, or 0 */
    char failure_text[ERROR_TEXT_BYTES];
    _Atomic bool withdrawn; /* it will be in no successor of this communicator */
    shared_stance stance;

    alignas(2 * CACHE_LINE) _Atomic uint64_t calls;
    alignas(CACHE_LINE) journal_entry journal[JOURNAL_ENTRIES];
} member;

typedef struct roster_page {
    _Atomic uint32_t failed_by; /* 1 + the seat whose `failure` counts, or 0 */
    uint32_t crowded;           /* ranks outnumber the cores that they may run on */
    _Atomic uint64_t layout;    /* this and `seats` are for readers from outside: see ledger.h */
    _Atomic int seats;
    _Atomic uint32_t recorded; /* belongs to comm/recorder.c */
    member members[];          /* and then a ledger for each */
} roster_page;

/* How a job's ranks lie on its hosts. Every rank knows the same. */
typedef struct placement {
    int ranks;
    int hosts;
    const int *host_of; /* by rank; NULL on one host */
    int most_on_a_host;
    int64_t latency; /* between hosts, one way */
} placement;

/* One rank's view. */
typedef struct roster {
    roster_page *page;
    member **members; /* by rank */
    member *mirrors;
    _Atomic int *users; /* further views that share those two tables and `arenas` */
    member *self;
    struct ledger *ledger; /* this rank's */
    int rank;
    int size;
    bool crowded;
    uint64_t key;      /* the same on every rank, and different in other communicators */
    journal_mark mark; /* of this rank's latest call */
    placement placement;
    struct network *network; /* NULL on one host */
    segment *segment;
    char *payload;      /* the page-aligned rest of the shared memory, for the executors */
    arena_view *arenas; /* by rank; unopened for ranks of this process */
} roster;

/* Rounds up to a multiple of the largest page that a machine may have. */
size_t roster_whole_pages(size_t bytes);
size_t roster_bytes(int size);

rdl_status roster_prepare(roster *r, int rank, int size);

/* Turns the roster of one host's ranks into that of the whole job, where this one is `rank`. */
rdl_status roster_widen(roster *r, int rank, int size, const placement *where);

/* For rank 0, before any other rank sees the page. */
rdl_status roster_enrol(roster *r, int rank, const member_identity *identity);

/* A second view, without the network, that lasts until it is closed itself. */
void roster_copy(const roster *r, roster *copy);
void roster_close(roster *r);

static inline bool roster_is_near(const roster *r, int rank)
{
    return !r->mirrors || r->members[rank] != &r->mirrors[rank];
}

/* A near rank's number among those of its host. */
static inline int roster_seat(const roster *r, int rank)
{
    return (int)(r->members[rank] - r->page->members);
}

/* Whether the rank is in this process. */
static inline bool roster_is_local(const roster *r, int rank)
{
    return r->members[rank]->identity.process == r->self->identity.process;
}

static inline member_state roster_state(const roster *r, int rank)
{
    /* Acquire: whatever a rank sent before it left is visible once it is seen to have left. */
    return (member_state)atomic_load_explicit(&r->members[rank]->state, memory_order_acquire);
}

/* The calling thread stands for the rank from roster_hold_life() until roster_drop_life(). */
void roster_hold_life(roster *r);
void roster_drop_life(roster *r);
void roster_leave(roster *r);

/* Those of this host. */
void roster_wake_everyone(roster *r);

/* Notes that a rank is gone, unless that is known, and wakes those of this host. */
void roster_mark(roster *r, int rank, member_state state);

/* Marks the near ranks that have died. Returns the first dead rank, or -1. */
int roster_find_dead(roster *r);

static inline bool roster_has_failed(const roster *r)
{
    return atomic_load_explicit(&r->page->failed_by, memory_order_relaxed) != 0;
}

/* The shared error with its text, or RDL_OK. */
rdl_status roster_error(const roster *r);

/* Fails the communicator with the calling thread's error text, unless it has failed already, and
 * wakes every rank. Returns roster_error(). */
rdl_status roster_fail(roster *r, rdl_status status);

/* The same, where the text reports the loss of the rank `lost`, unless that is -1. */
rdl_status roster_fail_naming(roster *r, rdl_status status, int lost);

/* The rank whose loss the shared error reports, or -1. */
int roster_lost(const roster *r);

/* As roster_fail(), for a failure of this rank's own, such as a driver's error: the text names the
 * rank. */
rdl_status roster_fail_locally(roster *r, rdl_status status);

/* The same because `rank` has died or left. */
rdl_status roster_fail_lost(roster *r, int rank);

#endif
