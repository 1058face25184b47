#include "trace/job.h"

#include <stdlib.h>

#include "common/fail.h"

/* In a job that runs, the ranks are read one after another, and a short wait means nothing. */
#define SHORTEST_WAIT (250 * MILLISECOND)
#define SHORTEST_WAIT_BESIDE_A_FAILURE (50 * MILLISECOND)

#define COMPARE(a, b)                                                                              \
    do {                                                                                           \
        if ((a) != (b))                                                                            \
            return (a) < (b) ? -1 : 1;                                                             \
    } while (0)

rdl_status job_add(job *j, archive *from)
{
    snapshot s;
    size_t count = 0;
    for (from->cursor = 0; from->cursor < from->size; count++)
        TRY(snapshot_next(from, &s));
    j->ranks = reallocarray(j->ranks, j->rank_count + count + 1, sizeof *j->ranks);
    if (!j->ranks)
        fail("out of memory for %zu ranks", j->rank_count + count);
    for (from->cursor = 0; from->cursor < from->size && snapshot_next(from, &s) == RDL_OK;)
        j->ranks[j->rank_count++] = (rank_record){.seen = s};
    return RDL_OK;
}

/* ---- Communicators -------------------------------------------------------------------------- */

static bool share_communicator(const rank_record *a, const rank_record *b)
{
    return a->seen.head.about.communicator == b->seen.head.about.communicator &&
           a->seen.head.about.size == b->seen.head.about.size;
}

/* Among the records of one rank, the first of a failure comes first, as later ones show only what
 * followed from it. Without a failure, the latest does. Federated jobs at one server
 * cannot be told apart but by their processes, and then the later job comes first. */
static int by_place(const void *left, const void *right)
{
    const snapshot_head *a = &((const rank_record *)left)->seen.head;
    const snapshot_head *b = &((const rank_record *)right)->seen.head;
    COMPARE(a->about.communicator, b->about.communicator);
    COMPARE(a->about.size, b->about.size);
    COMPARE(a->about.rank, b->about.rank);
    if (a->process != b->process)
        COMPARE(b->about.created_at, a->about.created_at);
    COMPARE(!a->failure, !b->failure);
    COMPARE(a->failure ? a->taken_at : b->taken_at, a->failure ? b->taken_at : a->taken_at);
    return 0;
}

static void keep_one_record_a_rank(job *j)
{
    size_t kept = 0;
    qsort(j->ranks, j->rank_count, sizeof *j->ranks, by_place);
    for (const rank_record *r = j->ranks; r < j->ranks + j->rank_count; r++)
        if (kept == 0 || !share_communicator(r, &j->ranks[kept - 1]) ||
            r->seen.head.about.rank != j->ranks[kept - 1].seen.head.about.rank)
            j->ranks[kept++] = *r;
    j->rank_count = kept;
}

static int by_making(const void *left, const void *right)
{
    const rank_record *a = ((const comm_record *)left)->ranks;
    const rank_record *b = ((const comm_record *)right)->ranks;
    COMPARE(a->seen.head.about.created_at, b->seen.head.about.created_at);
    COMPARE(a, b);
    return 0;
}

static void find_communicators(job *j)
{
    j->comms = allocate(j->rank_count, sizeof *j->comms);
    for (rank_record *r = j->ranks; r < j->ranks + j->rank_count; r++) {
        if (r == j->ranks || !share_communicator(r, r - 1))
            j->comms[j->comm_count++] = (comm_record){.size = r->seen.head.about.size, .ranks = r};
        comm_record *comm = &j->comms[j->comm_count - 1];
        comm->rank_count++;
        if (r->seen.head.failure && !comm->failed)
            comm->failed = &r->seen.head;
    }
    qsort(j->comms, j->comm_count, sizeof *j->comms, by_making);
    for (comm_record *comm = j->comms; comm < j->comms + j->comm_count; comm++) {
        comm->number = (int)(comm - j->comms) + 1;
        for (int i = 0; i < comm->rank_count; i++)
            comm->ranks[i].comm = comm;
    }
}

static int is_rank(const void *rank, const void *r)
{
    return *(const int *)rank - ((const rank_record *)r)->seen.head.about.rank;
}

const rank_record *comm_rank(const comm_record *comm, int rank)
{
    return bsearch(&rank, comm->ranks, (size_t)comm->rank_count, sizeof *comm->ranks, is_rank);
}

/* ---- Calls ---------------------------------------------------------------------------------- */

/* For lists whose entries start with the number that they are sorted by. */
static int has_number(const void *number, const void *entry)
{
    COMPARE(*(const uint64_t *)number, *(const uint64_t *)entry);
    return 0;
}

const snapshot_call *rank_call(const rank_record *r, uint64_t number)
{
    return bsearch(&number, r->seen.calls, r->seen.head.call_count, sizeof(snapshot_call),
                   has_number);
}

uint32_t message_ordinal(const snapshot_call *message)
{
    return (uint32_t)message->line.signature;
}

uint64_t message_follows(const rank_record *r, const snapshot_call *message)
{
    uint64_t made = r->seen.head.calls_made;
    return made - (uint32_t)(made - (message->line.signature >> 32));
}

const snapshot_call *rank_latest(const rank_record *r)
{
    const snapshot_head *h = &r->seen.head;
    const snapshot_call *c = h->call_count ? &r->seen.calls[h->call_count - 1] : NULL;
    const snapshot_call *m = h->message_count ? &r->seen.messages[h->message_count - 1] : NULL;
    return !c || (m && message_follows(r, m) >= c->line.number) ? m : c;
}

int64_t call_duration(const rank_record *r, const snapshot_call *c)
{
    int64_t end = c->ended ? c->ended : r->seen.head.taken_at;
    return end > c->began ? end - c->began : 0;
}

/* ---- Players -------------------------------------------------------------------------------- */

static int by_process(const void *left, const void *right)
{
    const rank_record *a = *(rank_record *const *)left;
    const rank_record *b = *(rank_record *const *)right;
    COMPARE(a->seen.head.process, b->seen.head.process);
    COMPARE(a->comm->number, b->comm->number);
    COMPARE(a, b);
    return 0;
}

static int by_thread(const void *left, const void *right)
{
    COMPARE((*(rank_record *const *)left)->seen.head.thread,
            (*(rank_record *const *)right)->seen.head.thread);
    return by_process(left, right);
}

static void cast_process(job *j, rank_record **ranks, size_t count)
{
    bool threads = false;
    for (size_t i = 1; i < count; i++)
        threads |= ranks[i]->comm == ranks[i - 1]->comm;
    if (threads)
        qsort((void *)ranks, count, sizeof *ranks, by_thread);
    for (size_t i = 0; i < count; i++) {
        uint64_t thread = ranks[i]->seen.head.thread;
        j->player_count +=
            i == 0 || (threads && (!thread || thread != ranks[i - 1]->seen.head.thread));
        player *p = ranks[i]->player = &j->players[j->player_count - 1];
        const snapshot_call *latest = rank_latest(ranks[i]);
        if (latest && (!p->latest || latest->began >= rank_latest(p->latest)->began))
            p->latest = ranks[i];
    }
}

static void find_players(job *j)
{
    rank_record **ranks = allocate(j->rank_count, sizeof *ranks);
    j->players = allocate(j->rank_count, sizeof *j->players);
    for (size_t i = 0; i < j->rank_count; i++)
        ranks[i] = &j->ranks[i];
    qsort((void *)ranks, j->rank_count, sizeof *ranks, by_process);
    for (size_t first = 0, end = 0; first < j->rank_count; first = end) {
        while (end < j->rank_count &&
               ranks[end]->seen.head.process == ranks[first]->seen.head.process)
            end++;
        cast_process(j, ranks + first, end - first);
    }
    free((void *)ranks);
}

/* ---- Waits ---------------------------------------------------------------------------------- */

bool wait_is_for(const wait *w, const rank_record *other)
{
    const snapshot *theirs = &other->seen;
    if (!call_is_message(&w->call))
        return theirs->head.calls_made < w->in->line.number;
    if (w->call.root != theirs->head.about.rank)
        return false;
    uint64_t rank = (uint64_t)w->who->seen.head.about.rank;
    const snapshot_peer *counts =
        bsearch(&rank, theirs->peers, theirs->head.peer_count, sizeof *counts, has_number);
    uint32_t posted = counts ? counts->posted[w->call.kind == RDL_RECV] : 0;
    return (int32_t)(message_ordinal(w->in) - posted) > 0;
}

static bool is_past(const wait *w)
{
    const snapshot_head *h = &w->who->seen.head;
    const rank_record *latest = w->who->player->latest;
    int64_t since = *h->about.device ? h->taken_at : w->in->began + SHORTEST_WAIT_BESIDE_A_FAILURE;
    return h->failure && latest != w->who && rank_latest(latest)->began > since;
}

const wait *wait_in_force(const wait *w)
{
    while (w && is_past(w))
        w = w->next;
    return w;
}

static wait *add_wait(const rank_record *r, const snapshot_call *in)
{
    wait *w = allocate(1, sizeof *w);
    *w = (wait){r, in, journal_call_of(&in->line), r->player->waits};
    return r->player->waits = w;
}

static bool has_waited(const rank_record *r, const snapshot_call *c, int64_t shortest)
{
    return !c->ended && r->seen.head.state != SNAPSHOT_SHRINKING &&
           (r->comm->failed || call_duration(r, c) >= shortest);
}

/* On a stream many calls are open, and a few of those may be over. The one to name is the first
 * that some rank has not made, or else the first. */
static void find_collective(rank_record *r, uint64_t made_by_all, int64_t shortest)
{
    const snapshot_call *named = NULL;
    for (const snapshot_call *c = r->seen.calls; c < r->seen.calls + r->seen.head.call_count; c++)
        if (has_waited(r, c, shortest) &&
            (!named || (named->line.number <= made_by_all && c->line.number > made_by_all)))
            named = c;
    r->collective = named ? add_wait(r, named) : NULL;
}

/* Likewise, for each direction and peer. */
static void find_messages(const rank_record *r, int64_t shortest)
{
    const snapshot *s = &r->seen;
    wait *(*named)[2] =
        s->head.message_count ? allocate((size_t)r->comm->size, sizeof *named) : NULL;
    for (uint32_t i = 0; i < s->head.message_count; i++) {
        wait w = {r, &s->messages[i], journal_call_of(&s->messages[i].line), NULL};
        wait **held = &named[w.call.root][w.call.kind == RDL_SEND];
        const rank_record *peer = comm_rank(r->comm, w.call.root);
        if (!has_waited(r, w.in, shortest))
            continue;
        if (!*held) {
            *held = add_wait(r, w.in);
        } else if (peer && !wait_is_for(*held, peer) && wait_is_for(&w, peer)) {
            w.next = (*held)->next;
            **held = w;
        }
    }
    free((void *)named);
}

static void find_waits(comm_record *comm, int64_t shortest)
{
    uint64_t made_by_all = UINT64_MAX;
    FOR_EACH_MEMBER (r, comm)
        made_by_all = r->seen.head.calls_made < made_by_all ? r->seen.head.calls_made : made_by_all;
    for (rank_record *r = comm->ranks; r < comm->ranks + comm->rank_count; r++) {
        if (r->seen.head.state == MEMBER_DEAD)
            continue;
        find_messages(r, shortest);
        find_collective(r, made_by_all, shortest);
    }
}

void job_merge(job *j)
{
    keep_one_record_a_rank(j);
    find_communicators(j);
    find_players(j);
    int64_t shortest = SHORTEST_WAIT;
    for (size_t i = 0; i < j->comm_count; i++)
        shortest = j->comms[i].failed ? SHORTEST_WAIT_BESIDE_A_FAILURE : shortest;
    for (size_t i = 0; i < j->comm_count; i++)
        find_waits(&j->comms[i], shortest);
}

void job_free(job *j)
{
    for (size_t i = 0; i < j->player_count; i++) {
        for (wait *w = j->players[i].waits, *next = NULL; w; w = next) {
            next = w->next;
            free(w);
        }
    }
    free(j->players);
    free(j->comms);
    free(j->ranks);
}
