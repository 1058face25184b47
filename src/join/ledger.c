#include "join/ledger.h"

#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/process.h"

int64_t ledger_wind(ledger *l)
{
    int64_t now = clock_now() & ~(int64_t)LEDGER_EXACT;
    atomic_store_explicit(&l->now, now, memory_order_relaxed);
    return now;
}

/* If `now` has moved since the call began, the time that it copied is the nearer one. */
void ledger_linger(ledger *l, ledger_stub stub)
{
    if (ledger_holds(stub) && atomic_load(&stub.span->began) == atomic_load(&l->now))
        atomic_store_explicit(&stub.span->began, ledger_wind(l) | LEDGER_EXACT,
                              memory_order_relaxed);
}

/* A rank's streams finish its calls in order, so the first that is not over ends the search. */
static void settle_ring(ledger_span *ring, uint64_t latest, _Atomic uint64_t *cursor,
                        const uint64_t counters[2])
{
    int64_t now = 0;
    uint64_t number = atomic_load_explicit(cursor, memory_order_relaxed);
    if (latest > number + JOURNAL_ENTRIES)
        number = latest - JOURNAL_ENTRIES;
    for (; number < latest; number++) {
        _Atomic int64_t *ended = &ring[(number + 1) % JOURNAL_ENTRIES].ended;
        int64_t held = atomic_load_explicit(ended, memory_order_relaxed);
        uint64_t awaited = (uint64_t)(-1 - held);
        if (held > 0)
            continue;
        if (held == 0 || counters[awaited % 2] < awaited / 2)
            break;
        now = now ? now : clock_now() & ~(int64_t)LEDGER_EXACT;
        (void)atomic_compare_exchange_strong(ended, &held, now);
    }
    atomic_store_explicit(cursor, number, memory_order_relaxed);
}

void ledger_settle(const roster *r, ledger_cursor *at, const uint64_t counters[2])
{
    ledger *l = r->ledger;
    settle_ring(l->call_spans, atomic_load(&r->self->calls), &at->calls, counters);
    settle_ring(l->message_spans, atomic_load(&l->messages), &at->messages, counters);
}

void ledger_attach(roster *r)
{
    r->ledger = (ledger *)(void *)((char *)r->page + ledger_offset(r->size)) + r->rank;
    atomic_store(&r->page->seats, r->size);
    atomic_store(&r->page->layout, LEDGER_LAYOUT);
}

void ledger_open(roster *r, uint64_t run, const roster *parent, const char *device)
{
    ledger *l = r->ledger;
    l->about = (ledger_about){.communicator = hash_add(r->key, run),
                              .parent = parent ? parent->ledger->about.communicator : 0,
                              .pid_namespace = process_namespace(),
                              .created_at = ledger_wind(l),
                              .rank = r->rank,
                              .size = r->size};
    (void)gethostname(l->about.host, sizeof l->about.host - 1);
    (void)snprintf(l->about.device, sizeof l->about.device, "%s", device ? device : "");
    /* Others may be made on a thread that does nothing else. */
    if (parent)
        atomic_store(&l->thread, (uint64_t)pthread_self());
    atomic_store(&l->is_open, true);
}
