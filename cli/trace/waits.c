/* Who waits for whom, and what those are doing instead. */
#include "trace/findings.h"

enum {
    MOST_LINES = 12 /* of each kind, for one communicator */
};

typedef struct inquiry {
    FILE *out;
    const comm_record *comm;
    rank_list told; /* whose collective has had its line */
    rank_list awaited;
    int waits;
} inquiry;

static void tell_collective(inquiry *q, const wait *w)
{
    rank_list waiting = {.count = 0};
    rank_list missing = {.count = 0};
    int64_t longest = 0;
    FOR_EACH_MEMBER (r, q->comm) {
        const wait *theirs = r->collective;
        if (theirs && theirs->in->line.number == w->in->line.number &&
            theirs->in->line.signature == w->in->line.signature) {
            int64_t waited = call_duration(r, theirs->in);
            longest = waited > longest ? waited : longest;
            rank_list_add(&waiting, r);
            rank_list_add(&q->told, r);
        } else if (wait_is_for(w, r)) {
            rank_list_add(&missing, r);
            rank_list_add(&q->awaited, r);
        }
    }
    if (q->waits++ >= MOST_LINES)
        return;
    say(q->out, "  %s %s waited %s in %s", capitalised(say_ranks(&waiting)).text,
        waiting.count == 1 ? "has" : "have", say_time(longest).text, say_call(w->in).text);
    if (missing.count > 0)
        say(q->out, ": %s %s missing.\n", say_ranks(&missing).text,
            missing.count == 1 ? "is" : "are");
    else
        say(q->out, ", which every rank%s has reached.\n",
            q->comm->rank_count < q->comm->size ? " on record" : "");
}

static void tell_message(inquiry *q, const wait *w)
{
    const rank_record *peer = comm_rank(q->comm, w->call.root);
    bool missing = peer && wait_is_for(w, peer);
    if (missing)
        rank_list_add(&q->awaited, peer);
    if (q->waits++ >= MOST_LINES)
        return;
    say(q->out, "  Rank %d has waited %s in %s", w->who->seen.head.about.rank,
        say_time(call_duration(w->who, w->in)).text, say_call(w->in).text);
    if (peer)
        say(q->out, ", which has %smade the matching %s", missing ? "not " : "",
            w->call.kind == RDL_SEND ? "recv" : "send");
    say(q->out, ".\n");
}

static void tell_place(FILE *out, const rank_record *asked, const rank_record *in,
                       const snapshot_call *c)
{
    say(out, "%s", say_call(c).text);
    if (in != asked)
        say(out, ", as rank %d of communicator %d", in->seen.head.about.rank, in->comm->number);
}

static void tell_whereabouts(FILE *out, const rank_record *r)
{
    static const char *const states[] = {[MEMBER_PRESENT] = "is running",
                                         [MEMBER_LEFT] = "has exited or destroyed the communicator",
                                         [MEMBER_DEAD] = "has died",
                                         [SNAPSHOT_STOPPED] = "is stopped",
                                         [SNAPSHOT_SHRINKING] = "is in a shrink"};
    const wait *w = wait_in_force(r->player->waits);
    const rank_record *latest = r->player->latest;
    const char *tense =
        r->seen.head.state == MEMBER_DEAD || r->seen.head.state == MEMBER_LEFT ? "was" : "is";
    say(out, "  Rank %d (%s) %s. ", r->seen.head.about.rank, say_process(r).text,
        states[r->seen.head.state]);
    if (w) {
        say(out, "It %s itself waiting in ", tense);
        tell_place(out, r, w->who, w->in);
    } else if (!latest) {
        say(out, "It has made no call");
    } else {
        const snapshot_call *c = rank_latest(latest);
        int64_t idle = latest->seen.head.taken_at - c->ended;
        if (c->ended)
            say(out, "It has been outside Roundel for %s, since ",
                say_time(idle > 0 ? idle : 0).text);
        else
            say(out, "It %s in ", tense);
        tell_place(out, r, latest, c);
    }
    say(out, ".\n");
}

/* The ranks that wait for nobody come first, as they are where a chain of waits ends. */
static int tell_suspects(const inquiry *q)
{
    rank_list stopped = {.count = 0};
    int lines = 0;
    for (int waiting = 0; waiting < 2; waiting++) {
        FOR_EACH_MEMBER (r, q->comm) {
            const snapshot_head *h = &r->seen.head;
            if ((r->player->waits != NULL) != waiting)
                continue;
            if (!q->awaited.has[h->about.rank] && h->state != MEMBER_DEAD) {
                if (h->state == SNAPSHOT_STOPPED)
                    rank_list_add(&stopped, r);
            } else if (lines++ < MOST_LINES) {
                tell_whereabouts(q->out, r);
            }
        }
    }
    if (lines > MOST_LINES)
        say(q->out, "  %d more ranks are missing or dead.\n", lines - MOST_LINES);
    if (stopped.count > 0)
        say(q->out, "  %s %s stopped.\n", capitalised(say_ranks(&stopped)).text,
            stopped.count == 1 ? "is" : "are");
    return lines;
}

static void tell_shrink(inquiry *q)
{
    rank_list shrinking = {.count = 0};
    rank_list missing = {.count = 0};
    FOR_EACH_MEMBER (r, q->comm) {
        uint32_t state = r->seen.head.state;
        if (state != MEMBER_DEAD && state != MEMBER_LEFT)
            rank_list_add(state == SNAPSHOT_SHRINKING ? &shrinking : &missing, r);
    }
    if (shrinking.count == 0)
        return;
    q->waits++;
    q->awaited = missing;
    say(q->out, "  %s %s in a shrink", capitalised(say_ranks(&shrinking)).text,
        shrinking.count == 1 ? "is" : "are");
    if (missing.count > 0)
        say(q->out, ", and %s %s not come", say_ranks(&missing).text,
            missing.count == 1 ? "has" : "have");
    say(q->out, ".\n");
}

bool tell_waits(FILE *out, const comm_record *comm)
{
    inquiry q = {.out = out, .comm = comm};
    tell_shrink(&q);
    FOR_EACH_MEMBER (r, comm)
        if (r->collective && !q.told.has[r->seen.head.about.rank])
            tell_collective(&q, r->collective);
    FOR_EACH_MEMBER (r, comm)
        for (const wait *w = r->player->waits; w; w = w->next)
            if (w->who == r && w != r->collective)
                tell_message(&q, w);
    if (q.waits > MOST_LINES)
        say(out, "  There are %d more waits.\n", q.waits - MOST_LINES);
    return tell_suspects(&q) + q.waits > 0;
}
