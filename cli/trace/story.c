#include <string.h>

#include "trace/findings.h"

static int count_hosts(const comm_record *comm)
{
    int hosts = 0;
    FOR_EACH_MEMBER (r, comm) {
        const rank_record *first = comm->ranks;
        while (strcmp(first->seen.head.about.host, r->seen.head.about.host) != 0)
            first++;
        hosts += first == r;
    }
    return hosts;
}

static void tell_heading(FILE *out, const job *j, const comm_record *comm)
{
    const ledger_about *about = &comm->ranks->seen.head.about;
    int hosts = count_hosts(comm);
    say(out, "Communicator %d: %d rank%s, using %s, on %s", comm->number, comm->size,
        comm->size == 1 ? "" : "s", *about->device ? about->device : "host memory", about->host);
    if (hosts > 1)
        say(out, " and %d more", hosts - 1);
    for (const comm_record *parent = j->comms; parent < j->comms + j->comm_count; parent++)
        if (about->parent == parent->ranks->seen.head.about.communicator)
            say(out, ", made from communicator %d", parent->number);
    say(out, "\n");
}

static void tell_gaps(FILE *out, const comm_record *comm)
{
    rank_list unknown = {.count = comm->size - comm->rank_count};
    for (int rank = 0; rank < comm->size; rank++)
        unknown.has[rank] = !comm_rank(comm, rank);
    if (unknown.count > 0)
        say(out, "  There is no record of %s. Add the other hosts' records.\n",
            say_ranks(&unknown).text);
}

static void tell_progress(FILE *out, const comm_record *comm)
{
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    FOR_EACH_MEMBER (r, comm) {
        least = r->seen.head.calls_made < least ? r->seen.head.calls_made : least;
        most = r->seen.head.calls_made > most ? r->seen.head.calls_made : most;
    }
    say(out, "  Nobody is waiting. Each rank has made %ju", (uintmax_t)least);
    if (most > least)
        say(out, " to %ju", (uintmax_t)most);
    say(out, " collective call%s.\n", most == 1 ? "" : "s");
}

void tell_story(FILE *out, const job *j)
{
    for (const comm_record *comm = j->comms; comm < j->comms + j->comm_count; comm++) {
        say(out, "%s", comm == j->comms ? "" : "\n");
        tell_heading(out, j, comm);
        if (comm->failed)
            say(out, "  It has failed: %s\n", comm->failed->failure_text);
        tell_gaps(out, comm);
        bool differs = tell_differences(out, comm);
        if (!tell_waits(out, comm) && !differs)
            tell_progress(out, comm);
        tell_lateness(out, comm);
    }
    tell_cycles(out, j);
}
