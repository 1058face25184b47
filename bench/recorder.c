/* Times what the call recorder adds to a call: the library's own inline code, on a ledger that
 * nothing else touches, less a loop that only makes up the calls. The median of many batches
 * counts. */
#include <stdio.h>
#include <stdlib.h>

#include "join/journal.h"

enum {
    BATCHES = 501,
    CALLS = 8 * JOURNAL_ENTRIES,
    PEERS = 8
};

static member self;
static ledger book;
static roster rank = {.self = &self, .ledger = &book, .size = PEERS};

static void do_nothing(const call *c)
{
    (void)c;
}

static void sign(const call *c)
{
    (void)journal_note(&rank, c);
}

static void record(const call *c)
{
    journal_mark mark;
    ledger_stub stub = journal_begin(&rank, c, &mark);
    __asm__ volatile("" ::
                         : "memory"); /* the call's work, across which nothing stays in registers */
    ledger_end(rank.ledger, stub);
}

static void record_long(const call *c)
{
    journal_mark mark;
    ledger_stub stub = journal_begin(&rank, c, &mark);
    ledger_linger(rank.ledger, stub);
    ledger_end(rank.ledger, stub);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_of(void (*volatile note)(const call *c), rdl_collective kind)
{
    double times[BATCHES];
    call c = {kind, RDL_FLOAT32, .count = 1};
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start = ledger_wind(&book);
        for (int i = 0; i < CALLS; i++) {
            c.root = i % PEERS;
            note(&c);
        }
        times[batch] = (double)(clock_now() - start) / CALLS;
    }
    qsort(times, BATCHES, sizeof *times, by_value);
    return times[BATCHES / 2];
}

int main(void)
{
    double loop = time_of(do_nothing, RDL_REDUCE);
    printf("%5.1f ns  a collective, with the signature that finds mismatches\n",
           time_of(record, RDL_REDUCE) - loop);
    printf("%5.1f ns  that signature alone\n", time_of(sign, RDL_REDUCE) - loop);
    printf("%5.1f ns  a send or receive\n", time_of(record, RDL_SEND) - loop);
    printf("%5.1f ns  a long call, which reads the clock twice\n",
           time_of(record_long, RDL_REDUCE) - loop);
    /* Everything was noted, and ended. */
    const ledger_span *last = &book.message_spans[book.messages % JOURNAL_ENTRIES];
    return self.calls == 3 * (uint64_t)BATCHES * CALLS && last->ended > 0 ? 0 : 1;
}
