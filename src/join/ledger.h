/* What a rank keeps beside its journal for people to read: who it is, when each call began and
 * ended, and its sends and receives. It follows the members in shared memory, so it outlives the
 * rank, and can be read while the rank is stopped. Peers never look at it in a call.
 *
 * Reading a clock takes longer than all the rest, so a call copies `now`, which the watchdog sets
 * at each look. Only a call that has already taken microseconds reads the clock for itself. */
#ifndef ROUNDEL_JOIN_LEDGER_H
#define ROUNDEL_JOIN_LEDGER_H

#include "join/roster.h"

enum {
    LEDGER_VERSION = 1,
    LEDGER_EXACT = 1 /* in a time: it was read from the clock, and not copied */
};

typedef struct ledger_about {
    uint64_t communicator; /* the same on every rank, and different in every other run */
    uint64_t parent;       /* the one that it was made from, or 0 */
    uint64_t pid_namespace;
    int64_t created_at;
    int32_t rank;
    int32_t size;
    char host[72];
    char device[48]; /* empty for host memory */
} ledger_about;

typedef struct ledger_span {
    _Atomic uint64_t number;
    _Atomic int64_t began;
    _Atomic int64_t ended; /* 0 while it is open; below 0 once it is on a stream */
} ledger_span;

typedef struct ledger {
    alignas(2 * CACHE_LINE) _Atomic int64_t now;
    _Atomic uint64_t thread; /* that made the latest call, or 0 */
    _Atomic uint64_t messages;
    _Atomic bool is_open; /* releases `about` */
    ledger_about about;

    ledger_span call_spans[JOURNAL_ENTRIES];
    ledger_span message_spans[JOURNAL_ENTRIES];
    journal_entry message_entries[JOURNAL_ENTRIES]; /* `signature` is a ledger_place() */
    _Atomic uint32_t posted[ROSTER_MAX_RANKS][2];   /* by peer, and by whether it is a send */
} ledger;

/* Tells a reader in another process whether its build lays the memory out alike. */
#define LEDGER_LAYOUT                                                                              \
    ((uint64_t)LEDGER_VERSION << 56 | (uint64_t)sizeof(ledger) << 28 | (uint64_t)sizeof(member))

/* Where the ledgers start in the shared memory of `seats` ranks. */
static inline size_t ledger_offset(int seats)
{
    return sizeof(roster_page) + (size_t)seats * sizeof(member);
}

/* The low halves of a message's number among those of its direction and peer, which is the same at
 * both ends, and of the number of collectives before it. */
static inline uint64_t ledger_place(uint32_t ordinal, uint64_t calls)
{
    return calls << 32 | ordinal;
}

/* A call's claim on its span, which a later call may have taken over. All zeros is none. */
typedef struct ledger_stub {
    ledger_span *span;
    uint64_t number;
} ledger_stub;

/* Sets `now`, and returns it. */
int64_t ledger_wind(ledger *l);

/* The journal's entry releases these stores. */
static inline ledger_stub ledger_begin(ledger *l, ledger_span *ring, uint64_t number)
{
    ledger_span *s = &ring[number % JOURNAL_ENTRIES];
    atomic_store_explicit(&s->number, number, memory_order_relaxed);
    atomic_store_explicit(&s->began, atomic_load_explicit(&l->now, memory_order_relaxed),
                          memory_order_relaxed);
    atomic_store_explicit(&s->ended, 0, memory_order_relaxed);
    atomic_store_explicit(&l->thread, (uint64_t)pthread_self(), memory_order_relaxed);
    return (ledger_stub){s, number};
}

static inline bool ledger_holds(ledger_stub stub)
{
    return stub.span &&
           atomic_load_explicit(&stub.span->number, memory_order_relaxed) == stub.number;
}

/* For a call that has just turned out to be long: takes the time for its beginning. */
void ledger_linger(ledger *l, ledger_stub stub) __attribute__((cold));

/* A call that fails is never ended, so that the record shows where the rank was. */
static inline void ledger_end(ledger *l, ledger_stub stub)
{
    if (!ledger_holds(stub) || atomic_load_explicit(&stub.span->ended, memory_order_relaxed) > 0)
        return;
    int64_t now = atomic_load_explicit(&l->now, memory_order_relaxed);
    if (__builtin_expect(atomic_load_explicit(&stub.span->began, memory_order_relaxed) != now, 0))
        now = ledger_wind(l) | LEDGER_EXACT;
    atomic_store_explicit(&stub.span->ended, now, memory_order_relaxed);
}

/* The call is on a stream, and over once counter `which` of ledger_settle() reaches `count`. */
static inline void ledger_defer(ledger_stub stub, bool which, uint64_t count)
{
    if (ledger_holds(stub))
        atomic_store_explicit(&stub.span->ended, -1 - (int64_t)(2 * count + which),
                              memory_order_relaxed);
}

/* How many calls and messages are known to have ended. It starts as zeros. */
typedef struct ledger_cursor {
    _Atomic uint64_t calls;
    _Atomic uint64_t messages;
} ledger_cursor;

/* From any thread: ends the deferred calls whose counters have come far enough. */
void ledger_settle(const roster *r, ledger_cursor *at, const uint64_t counters[2]);

/* Once the shared memory of this host's ranks is mapped. */
void ledger_attach(roster *r);

/* Once the roster is whole. `run` is the same on all ranks, and tells this communicator from one
 * with the same key in another run. `parent` and `device` may be NULL. */
void ledger_open(roster *r, uint64_t run, const roster *parent, const char *device);

#endif
