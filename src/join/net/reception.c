#include "join/net/reception.h"

#include <stdlib.h>
#include <string.h>

#include "join/net/muster.h"
#include "link/tcp.h"

/* A greeting that has begun is worth a moment, so that one poll is enough to admit its caller. */
#define TIME_FOR_AN_ANSWER (2 * MILLISECOND)
#define TIME_BETWEEN_SUMMONSES (100 * MILLISECOND)

enum {
    MOST_TURNS_A_POLL = 8
};

typedef struct caller {
    line line;
    bool has_asked;
    int32_t key;
    int rank; /* once it is admitted; else 0 */
} caller;

typedef struct summons {
    address to;
    int64_t due; /* FOREVER while it rings */
} summons;

struct reception {
    credentials own;
    lobby lobby;
    summons summonses[ADDRESS_MOST_A_NAME];
    int summons_count;
    int count;
    caller callers[RECEPTION_MOST_WAITING]; /* those that have asked come first */
};

rdl_status reception_open(const invitation *job, const settings *resolved, const address *home,
                          bool first, reception **opened)
{
    reception *r = *opened = calloc(1, sizeof *r);
    if (!r)
        return error_no_memory("growth");
    address where = {.port = 0};
    if (job->exact)
        where = address_is_own(&job->hosts[0]) ? job->hosts[0] : *home;
    for (int i = 0; first && i < job->host_count; i++) {
        summons s = {job->hosts[i], 0};
        s.to.port = (uint16_t)(job->port + MUSTER_PORTS);
        if (!address_is_own(&s.to) && !address_is_loopback(&s.to))
            r->summonses[r->summons_count++] = s;
    }
    int taken = 0;
    TRY(credentials_create(job, resolved, 0, &r->own));
    TRY(lobby_open(&r->lobby, &r->own));
    return muster_listen(&r->lobby, where, job->port, &taken);
}

void reception_close(reception *r)
{
    if (!r)
        return;
    lobby_close(&r->lobby);
    for (int i = 0; i < r->count; i++)
        line_close(&r->callers[i].line);
    credentials_destroy(&r->own);
    free(r);
}

static rdl_status summon(reception *r)
{
    for (int i = 0; i < r->summons_count; i++) {
        summons *s = &r->summonses[i];
        greeting_state state = GREETING_PENDING;
        if (clock_now() < s->due)
            continue;
        TRY(lobby_dial(&r->lobby, &s->to, 0, SUMMONS_LANE, i, &state));
        s->due = state == GREETING_PENDING ? FOREVER : clock_deadline(TIME_BETWEEN_SUMMONSES);
    }
    return RDL_OK;
}

static rdl_status seat_callers(reception *r)
{
    for (visitor *v = NULL; r->count < RECEPTION_MOST_WAITING; visitor_free(v)) {
        TRY(lobby_next(&r->lobby, &v));
        if (!v)
            break;
        greeting *g = &v->greeting;
        if (g->dialing)
            r->summonses[v->tag].due = clock_deadline(TIME_BETWEEN_SUMMONSES);
        if (g->dialing ? g->state == GREETING_ACCEPTED
                       : g->lane == MUSTER_LANE && greeting_answer(g, &r->own, true)) {
            r->callers[r->count++] = (caller){.line = {.wire = g->wire}};
            g->wire = NULL;
        }
    }
    return RDL_OK;
}

/* After its petition, a caller speaks only to give up. */
static bool is_still_there(caller *c)
{
    frame f;
    while (line_receive(&c->line, &f)) {
        if (c->has_asked || !frame_is(&f, FRAME_PETITION, &c->key, sizeof c->key))
            return false;
        c->has_asked = true;
    }
    return !c->line.ended;
}

/* Returns how many have asked. */
static int hear_callers(reception *r)
{
    int kept = 0;
    int asked = 0;
    for (int i = 0; i < r->count; i++) {
        caller c = r->callers[i];
        if (!is_still_there(&c)) {
            line_close(&c.line);
            continue;
        }
        int place = c.has_asked ? asked++ : kept;
        r->callers[kept++] = r->callers[place];
        r->callers[place] = c;
    }
    r->count = kept;
    return asked;
}

static bool await_news(const reception *r, int64_t duration)
{
    struct pollfd watched[RECEPTION_MOST_WAITING + 1];
    for (int i = 0; i < r->count; i++)
        watched[i] = line_interest(&r->callers[i].line);
    watched[r->count] = (struct pollfd){.fd = r->count < RECEPTION_MOST_WAITING ? r->lobby.fd : -1,
                                        .events = POLLIN};
    struct timespec left = clock_timespec(duration);
    return ppoll(watched, (nfds_t)r->count + 1, &left, NULL) > 0;
}

rdl_status reception_poll(reception *r, int64_t duration, int32_t keys[RECEPTION_MOST_WAITING],
                          int *count)
{
    TRY(summon(r));
    bool news = await_news(r, duration);
    for (int turn = 0;; turn++) {
        TRY(seat_callers(r));
        *count = hear_callers(r);
        bool under_way = r->lobby.visitors || *count < r->count;
        if (!news || !under_way || turn == MOST_TURNS_A_POLL)
            break;
        news = await_news(r, TIME_FOR_AN_ANSWER);
    }
    for (int i = 0; i < *count; i++)
        keys[i] = r->callers[i].key;
    return RDL_OK;
}

void reception_admit(reception *r, int index, const admission *a)
{
    r->callers[index].rank = a->rank;
    line_send(&r->callers[index].line, FRAME_ADMISSION, a, sizeof *a);
}

/* The kernel's probes are off while an admission is not acknowledged. */
static bool is_cut_off(const reception *r, const caller *c)
{
    return tcp_health_of(c->line.wire->fd, r->own.heartbeat) == TCP_IS_CUT;
}

rdl_status reception_check(reception *r)
{
    for (caller *c = r->callers; c < r->callers + r->count; c++)
        if (c->rank && (!is_still_there(c) || is_cut_off(r, c)))
            return error_set(RDL_PEER_LOST,
                             "new rank %d died, gave up or was cut off while it was joining",
                             c->rank);
    return RDL_OK;
}

void reception_dismiss(reception *r)
{
    int kept = 0;
    for (caller *c = r->callers; c < r->callers + r->count; c++) {
        if (c->rank)
            line_close(&c->line);
        else
            r->callers[kept++] = *c;
    }
    r->count = kept;
}

void reception_confirm(reception *r)
{
    verdict welcome = verdict_of(RDL_OK);
    for (caller *c = r->callers; c < r->callers + r->count; c++)
        if (c->rank)
            line_send(&c->line, FRAME_VERDICT, &welcome, sizeof welcome);
}

struct petition {
    credentials own;
    muster muster;
    line line;
    bool confirmed;
};

void petition_close(petition *p)
{
    if (!p)
        return;
    lobby_close(&p->muster.hall);
    line_close(&p->line);
    credentials_destroy(&p->own);
    free(p);
}

/* If the port is taken, another newcomer may be the one to bring the job back to this host. */
static rdl_status await_summons(muster *m)
{
    const invitation *job = &m->request->invitation;
    bool loopback = address_is_loopback(&job->hosts[0]);
    bool taken = false;
    if (loopback ? job->exact : !address_is_own(&job->hosts[0]))
        return RDL_OK;
    address where = job->exact ? job->hosts[0] : (address){.port = 0};
    where.port = (uint16_t)(job->port + MUSTER_PORTS);
    return lobby_listen(&m->hall, &where, &taken);
}

rdl_status petition_open(const rendezvous_request *request, int32_t key, petition **opened,
                         admission *a)
{
    petition *p = *opened = calloc(1, sizeof *p);
    if (!p)
        return error_no_memory("start-up");
    muster *m = &p->muster;
    *m = (muster){.request = request, .time = protocol_patience(request), .lines = &p->line};
    TRY(credentials_create(&request->invitation, request->settings, 0, &p->own));
    TRY(lobby_open(&m->hall, &p->own));
    TRY(await_summons(m));
    TRY(muster_call(m, MUSTER_PORTS, false));
    lobby_close(&m->hall);
    line_send(&p->line, FRAME_PETITION, &key, sizeof key);
    frame f;
    TRY(muster_await_frame(m, &f));
    if (!frame_is(&f, FRAME_ADMISSION, a, sizeof *a) || a->rank < 1 || a->rank >= a->size ||
        a->size > ROSTER_MAX_RANKS)
        return error_set(RDL_MISMATCH, "the job has sent an admission that makes no sense");
    return RDL_OK;
}

static rdl_status hear_verdict(petition *p, const frame *f)
{
    verdict v;
    p->confirmed = frame_is(f, FRAME_VERDICT, &v, sizeof v) && v.status == RDL_OK;
    return p->confirmed ? RDL_OK
                        : error_set(RDL_MISMATCH, "the job has sent a verdict that makes no sense");
}

rdl_status petition_check(petition *p)
{
    frame f;
    if (!p->confirmed && line_receive(&p->line, &f))
        return hear_verdict(p, &f);
    if (p->confirmed || !p->line.ended)
        return RDL_OK;
    return error_set(RDL_PEER_LOST, "the job failed while this rank was joining it");
}

rdl_status petition_await_verdict(petition *p)
{
    frame f;
    if (p->confirmed)
        return RDL_OK;
    p->muster.time = protocol_patience(p->muster.request);
    TRY(muster_await_frame(&p->muster, &f));
    return hear_verdict(p, &f);
}
