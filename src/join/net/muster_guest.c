/* The muster as the ranks other than 0 see it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "join/net/state.h"

#define FIRST_RETRY (200 * MICROSECOND)
#define LONGEST_RETRY (200 * MILLISECOND)
/* It may be another job, whose launcher gave it the same port. */
#define LOOK_BEYOND_A_REFUSAL SECOND
#define LOOK_FOR_A_TWIN (100 * MILLISECOND)

/* Every address and port where rank 0 may be is dialled at once, as a stranger on one of them may
 * never answer. */
typedef struct search {
    bool ringing[ADDRESS_MOST_A_NAME * MUSTER_PORTS];
    int ports;
    int64_t answered_at; /* by rank 0's host, if only to refuse */
    int64_t refused_at;
    verdict refusal;
    char where[ADDRESS_TEXT_BYTES + 64];
} search;

static rdl_status hear_dial(muster *m, search *s, int tag, greeting_state state)
{
    s->ringing[tag] = state == GREETING_PENDING;
    if (state == GREETING_ABSENT || state == GREETING_DROPPED)
        s->answered_at = clock_now();
    if (state == GREETING_FAILED && s->refused_at == 0) {
        s->refused_at = clock_now();
        s->refusal = verdict_of(
            error_set(RDL_INVALID_USAGE, "cannot join rank 0 %s: %s", s->where, rdl_last_error()));
    }
    if (state == GREETING_UNREACHABLE && clock_now() - s->answered_at > m->hall.own->heartbeat / 2)
        return error_set(RDL_SYSTEM_ERROR,
                         "rank 0 %s is unreachable: %s (ROUNDEL_RENDEZVOUS and ROUNDEL_INTERFACE "
                         "are the environment variables that bear on it)",
                         s->where, rdl_last_error());
    return RDL_OK;
}

static rdl_status dial_all(muster *m, search *s)
{
    const invitation *job = &m->request->invitation;
    for (int tag = 0; tag < job->host_count * s->ports; tag++) {
        address to = job->hosts[tag / s->ports];
        to.port = (uint16_t)(job->port + 1 + tag % s->ports);
        greeting_state state = GREETING_PENDING;
        if (!s->ringing[tag])
            TRY(lobby_dial(&m->hall, &to, 0, MUSTER_LANE, tag, &state));
        TRY(hear_dial(m, s, tag, state));
    }
    return RDL_OK;
}

static rdl_status hear_dials(muster *m, search *s, int64_t until)
{
    while (!m->lines[0].wire) {
        visitor *v = NULL;
        TRY(lobby_next(&m->hall, &v));
        if (!v && clock_now() >= until)
            break;
        if (!v) {
            struct timespec left = clock_timespec(until - clock_now());
            (void)ppoll(&(struct pollfd){.fd = m->hall.fd, .events = POLLIN}, 1, &left, NULL);
            continue;
        }
        greeting *g = &v->greeting;
        rdl_status status = g->dialing ? hear_dial(m, s, v->tag, g->state) : RDL_OK;
        if (g->dialing ? g->state == GREETING_ACCEPTED
                       : g->lane == SUMMONS_LANE && greeting_answer(g, m->hall.own, true)) {
            m->lines[0].wire = g->wire;
            g->wire = NULL;
        }
        visitor_free(v);
        TRY(status);
    }
    return RDL_OK;
}

rdl_status muster_call(muster *m, int ports, bool once)
{
    const invitation *job = &m->request->invitation;
    int64_t start = clock_now();
    search s = {.ports = ports, .answered_at = start};
    char host[ADDRESS_TEXT_BYTES];
    address_format(&job->hosts[0], host);
    (void)snprintf(s.where, sizeof s.where, "at %s, ports %d to %d", host, job->port + 1,
                   job->port + MUSTER_PORTS);
    for (;;) {
        int64_t pause = FIRST_RETRY + (clock_now() - start) / 4;
        pause = once ? LOOK_FOR_A_TWIN : pause < LONGEST_RETRY ? pause : LONGEST_RETRY;
        TRY(dial_all(m, &s));
        TRY(hear_dials(m, &s, clock_deadline(pause)));
        if (once || m->lines[0].wire)
            return RDL_OK;
        if (s.refused_at && clock_now() - s.refused_at > LOOK_BEYOND_A_REFUSAL)
            return verdict_status(&s.refusal);
        TRY(protocol_await_rank_0(m->request, &m->time, s.where));
    }
}

static void send_verdict(muster *m, rdl_status status)
{
    verdict v = verdict_of(status);
    line_send(&m->lines[0], FRAME_VERDICT, &v, sizeof v);
}

static rdl_status lost_rank_0(const line *l)
{
    TRY(line_trouble(l));
    return error_set(RDL_PEER_LOST, "rank 0 died or gave up during start-up");
}

/* At the deadline, asks rank 0 to end the start-up and say who is missing. */
rdl_status muster_await_frame(muster *m, frame *f)
{
    line *l = &m->lines[0];
    bool asked = false;
    m->time.warn_at = FOREVER; /* from here on that is for rank 0, which knows who is missing */
    while (!line_receive(l, f)) {
        if (l->ended)
            return lost_rank_0(l);
        if (clock_now() > m->time.deadline) {
            if (asked)
                return error_set(RDL_TIMEOUT, "start-up timed out: rank 0 does not answer");
            asked = true;
            send_verdict(m, RDL_TIMEOUT);
            m->time.deadline = clock_deadline(TIME_TO_ANSWER);
        }
        TRY(protocol_interruption(m->request));
        (void)line_flush(l);
        struct pollfd interest = line_interest(l);
        (void)poll(&interest, 1, socket_poll_timeout(protocol_next_look(m->request, &m->time)));
    }
    return RDL_OK;
}

static rdl_status read_verdict(const frame *f)
{
    verdict v;
    if (!frame_is(f, FRAME_VERDICT, &v, sizeof v))
        return error_set(RDL_MISMATCH, "rank 0 has sent something that makes no sense");
    return verdict_status(&v);
}

rdl_status muster_as_guest(network *net)
{
    muster *m = &net->muster;
    if (!m->lines[0].wire)
        TRY(muster_call(m, MUSTER_PORTS, false));
    lobby_close(&m->hall);
    if (address_is_any(&m->own.listens)) {
        uint16_t port = m->own.listens.port;
        m->own.listens = lobby_local_address(m->lines[0].wire);
        m->own.listens.port = port;
    }
    line_send(&m->lines[0], FRAME_APPLICATION, &m->own, sizeof m->own);
    frame f;
    TRY(muster_await_frame(m, &f));
    if (frame_is(&f, FRAME_DIRECTORY, net->directory, directory_bytes(net->size)))
        return RDL_OK;
    TRY(read_verdict(&f));
    return lost_rank_0(&m->lines[0]);
}

rdl_status muster_guest_news(network *net)
{
    line *l = &net->muster.lines[0];
    frame f;
    if (!line_receive(l, &f))
        return l->ended ? lost_rank_0(l) : RDL_OK;
    /* The error stands, so a later look must not take the end of the line for another. */
    rdl_status status = read_verdict(&f);
    attendance_fail(&net->muster.roll, status);
    return status;
}

rdl_status muster_guest_finish(network *net, rdl_status so_far)
{
    muster *m = &net->muster;
    verdict own = verdict_of(so_far);
    frame f;
    TRY(attendance_result(&m->roll));
    line_send(&m->lines[0], FRAME_VERDICT, &own, sizeof own);
    /* Rank 0 may know the first cause, of which this rank's failure is only an effect. */
    if (so_far != RDL_OK)
        m->time.deadline = clock_deadline(TIME_TO_ANSWER);
    rdl_status status = muster_await_frame(m, &f);
    if (status == RDL_TIMEOUT && so_far != RDL_OK)
        return verdict_status(&own);
    TRY(status);
    TRY(read_verdict(&f));
    return verdict_status(&own);
}
