/* Who comes late. In a call where every rank needs every other, all leave together, so the one that
 * spent the least time in it came last. That compares durations, and so needs no common clock. */
#include <stdlib.h>

#include "common/fail.h"
#include "trace/findings.h"

#define SHORTEST_EXACT_WAIT MILLISECOND
#define SHORTEST_COPIED_WAIT (50 * MILLISECOND) /* a copied time may be a watchdog's tick old */
#define SHORTEST_TOTAL (50 * MILLISECOND)

enum {
    MOST_RANKS_NAMED = 4
};

typedef struct tally {
    int calls;
    double total; /* nanoseconds */
    int64_t longest;
    uint64_t longest_call;
} tally;

static bool joins_everyone(const snapshot_call *c)
{
    call made = journal_call_of(&c->line);
    return !call_kinds[made.kind].rooted && !call_is_empty(&made) &&
           made.kind != RDL_ALL_GATHER_V && made.kind != RDL_ALL_TO_ALL_V;
}

/* The longest time that a rank is known to have spent in the call, or -1 unless all have ended it.
 */
static int64_t longest_stay(const comm_record *comm, uint64_t number)
{
    int64_t longest = 0;
    FOR_EACH_MEMBER (r, comm) {
        const snapshot_call *c = rank_call(r, number);
        if (!c || !c->ended)
            return -1;
        int64_t stay = call_duration(r, c);
        if (stay > longest &&
            stay >= (c->began & LEDGER_EXACT ? SHORTEST_EXACT_WAIT : SHORTEST_COPIED_WAIT))
            longest = stay;
    }
    return longest;
}

static void count_late_ranks(const comm_record *comm, uint64_t number, int64_t longest,
                             tally *tallies)
{
    for (int i = 0; i < comm->rank_count; i++) {
        int64_t stay = call_duration(&comm->ranks[i], rank_call(&comm->ranks[i], number));
        tally *t = &tallies[i];
        if (stay >= longest / 2)
            continue;
        t->calls++;
        t->total += (double)(longest - stay);
        if (longest - stay > t->longest) {
            t->longest = longest - stay;
            t->longest_call = number;
        }
    }
}

void tell_lateness(FILE *out, const comm_record *comm)
{
    const snapshot *first = &comm->ranks->seen;
    tally *tallies = allocate((size_t)comm->rank_count, sizeof *tallies);
    int compared = 0;
    for (const snapshot_call *c = first->calls; c < first->calls + first->head.call_count; c++) {
        int64_t longest = joins_everyone(c) ? longest_stay(comm, c->line.number) : -1;
        compared += longest >= 0;
        if (longest > 0)
            count_late_ranks(comm, c->line.number, longest, tallies);
    }
    for (int named = 0; named < MOST_RANKS_NAMED; named++) {
        tally *worst = tallies;
        for (tally *t = tallies; t < tallies + comm->rank_count; t++)
            worst = t->total > worst->total ? t : worst;
        if (worst->total < SHORTEST_TOTAL)
            break;
        const rank_record *r = &comm->ranks[worst - tallies];
        say(out,
            "  Rank %d (%s) was late for %d of the last %d calls that need every rank: by %s on "
            "average, and by %s for call %ju.\n",
            r->seen.head.about.rank, say_process(r).text, worst->calls, compared,
            say_time((int64_t)(worst->total / worst->calls)).text, say_time(worst->longest).text,
            (uintmax_t)worst->longest_call);
        worst->total = 0;
    }
    free(tallies);
}
