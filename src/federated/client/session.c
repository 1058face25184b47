#include "federated/client/session.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/hash.h"
#include "base/text.h"
#include "join/invitation.h"
#include "link/tcp.h"

rdl_status session_open(session *s, roster *r, const settings *resolved)
{
    s->roster = r;
    s->settings = resolved;
    TRY(invitation_random(&s->incarnation, sizeof s->incarnation));
    s->incarnation |= 1;
    (void)snprintf(s->trouble, sizeof s->trouble, "it does not answer");
    return dialer_open(&s->dialer, resolved);
}

static void hang_up(session *s)
{
    /* Another thread may be polling the socket, which would keep it open. */
    if (s->channel.wire)
        (void)shutdown(s->channel.wire->fd, SHUT_RDWR);
    channel_close(&s->channel);
    s->attached = s->sent = s->must_drop = false;
}

void session_close(session *s)
{
    hang_up(s);
    dialer_close(&s->dialer);
}

void session_begin(session *s, const char *terms)
{
    s->terms = terms;
}

void session_fail(session *s, rdl_status status)
{
    (void)roster_fail(s->roster, status);
}

void session_fail_as_told(session *s, const rpc *r)
{
    error_note("%s%s", s->plain ? "the federated server says: " : "", r->text);
    (void)roster_fail_naming(s->roster, grpc_status_of(r->code),
                             r->lost <= s->roster->size ? r->lost - 1 : -1);
}

static void place_call(session *s, outgoing *o, grpc_method method, request *q)
{
    q->rank = s->roster->rank;
    message_encode_request(q, &o->head);
    const char *head = (const char *)o->head.bytes;
    o->rpc = (rpc){.method = method, .incarnation = s->incarnation};
    o->session = s;
    o->ended = false;
    o->spans[0] = (span){head, o->head.gap};
    o->spans[1] = (span){q->payload, q->payload_bytes};
    o->spans[2] = (span){head + o->head.gap, o->head.length - o->head.gap};
    s->must_drop |= !channel_call(&s->channel, &o->rpc, s->dialer.authority, o->spans,
                                  o->head.length + q->payload_bytes);
}

static void ask_to_join(session *s, wire *w)
{
    request q = {.world_size = s->roster->size,
                 .resuming = s->started,
                 .signature = hash_add_text(0, s->terms)};
    (void)snprintf(q.note, sizeof q.note, "%s", s->terms);
    if (channel_open(&s->channel, w, s->dialer.tls != NULL, &session_events, 0) == RDL_OK)
        place_call(s, &s->join, METHOD_JOIN, &q);
    else
        s->must_drop = true;
}

static void keep_trouble(session *s)
{
    (void)snprintf(s->trouble, sizeof s->trouble, "%.200s", rdl_last_error());
}

static void fail_by_tls(session *s)
{
    session_fail(s, error_set(RDL_INVALID_USAGE, "cannot connect to the federated server at %s: %s",
                              s->dialer.authority, rdl_last_error()));
}

/* The end of the Join brings the job's error. */
static void hear_verdict(session *s)
{
    const rpc *verdict = &s->join.rpc;
    if (s->join.ended && verdict->code != GRPC_OK && !s->plain && !roster_has_failed(s->roster))
        session_fail_as_told(s, verdict);
}

/* With the calling thread's error text. */
static void lose_connection(session *s)
{
    bool was_attached = s->attached;
    keep_trouble(s);
    if (s->channel.tls_failed)
        fail_by_tls(s);
    hear_verdict(s);
    hang_up(s);
    if (s->plain)
        session_fail(s, error_set(RDL_PEER_LOST,
                                  "lost the connection to the federated server at %s (%s), and "
                                  "only Roundel's server can take a call twice",
                                  s->dialer.authority, s->trouble));
    if (!was_attached || roster_has_failed(s->roster))
        return;
    s->lost_at = clock_now();
    dialer_note_success(&s->dialer);
    log_line(s->settings->log, LOG_INFO, s->roster->rank,
             "lost the connection to the federated server (%s), and dials again", s->trouble);
}

static void dial(session *s)
{
    wire *w = NULL;
    dial_outcome outcome = dialer_advance(&s->dialer, &w);
    if (outcome == DIAL_DONE)
        ask_to_join(s, w);
    else if (outcome == DIAL_REFUSED)
        fail_by_tls(s);
    else if (outcome == DIAL_FAILED)
        keep_trouble(s);
}

/* After the server's grace there is no job to come back to. A second is for the server to say so.
 */
static void mind_the_grace(session *s)
{
    if (s->attached || !s->lost_at || clock_now() - s->lost_at - SECOND < s->notice.grace)
        return;
    char grace[32] = "";
    text_append_duration(grace, sizeof grace, s->notice.grace);
    session_fail(s, error_set(RDL_PEER_LOST, "the federated server at %s has been gone for %s: %s",
                              s->dialer.authority, grace, s->trouble));
}

static bool is_healthy(session *s)
{
    int64_t now = clock_now();
    if (now < s->next_health_check)
        return true;
    s->next_health_check = now + SECOND;
    if (tcp_health_of(s->channel.wire->fd, s->settings->heartbeat) != TCP_IS_CUT)
        return true;
    error_note("its host does not answer");
    return false;
}

void session_receive(session *s)
{
    if (s->over || !s->terms)
        return;
    if (!s->channel.wire)
        dial(s);
    else if (!channel_receive(&s->channel) || !is_healthy(s))
        lose_connection(s);
    mind_the_grace(s);
}

void session_start_exchange(session *s, exchange *e)
{
    e->request.sequence = s->sequence;
    s->exchange = e;
    s->answered = s->sent = false;
    message_encode_reply(e->answer_bytes, &s->expected);
}

void session_leave(session *s)
{
    if (s->leaving)
        return;
    s->leaving = true;
    s->exchange = NULL;
    channel_cancel(&s->channel, &s->main.rpc);
    s->over = !s->join.rpc.id || s->join.ended || !s->channel.greeted;
    if (s->over)
        return;
    request q = {.code = grpc_code_of(roster_error(s->roster))};
    if (q.code != GRPC_OK)
        (void)snprintf(q.note, sizeof q.note, "%s", rdl_last_error());
    place_call(s, &s->leave, METHOD_LEAVE, &q);
}

/* A peer that closes after an alert makes the write fail, and the alert says why. */
static bool flush(session *s)
{
    if (s->must_drop) {
        error_note("%s", *s->channel.farewell ? s->channel.farewell : "a call was cut short");
        return false;
    }
    if (channel_flush(&s->channel))
        return true;
    char cause[ERROR_TEXT_BYTES];
    memcpy(cause, rdl_last_error(), sizeof cause);
    if (channel_receive(&s->channel))
        error_note("%s", cause);
    return false;
}

void session_send(session *s)
{
    /* An answer that is due may still come, and then its call succeeds. */
    if (!(s->exchange && s->sent && s->main.rpc.unsent == 0))
        hear_verdict(s);
    if (roster_has_failed(s->roster))
        session_leave(s);
    if (s->exchange && s->attached && !s->sent) {
        channel_cancel(&s->channel, &s->main.rpc);
        s->sent = true;
        s->has_answer = false;
        s->traffic_seen = 0;
        place_call(s, &s->main, s->exchange->method, &s->exchange->request);
    }
    if (s->channel.wire && !s->over && !flush(s))
        lose_connection(s);
    if (roster_has_failed(s->roster))
        session_leave(s);
    s->traffic += s->main.rpc.traffic - s->traffic_seen;
    s->traffic_seen = s->main.rpc.traffic;
    s->over |= s->leaving && (!s->channel.wire || s->leave.ended);
    if (s->over)
        hang_up(s);
}

int64_t session_next_event(const session *s, struct pollfd *awaited)
{
    const channel *c = &s->channel;
    *awaited = (struct pollfd){.fd = -1};
    if (s->over)
        return FOREVER;
    if (c->wire) {
        *awaited = (struct pollfd){c->wire->fd, POLLIN | (c->more_to_write ? POLLOUT : 0), 0};
        return c->more_to_read ? 0 : s->next_health_check;
    }
    if (s->dialer.wire)
        *awaited = (struct pollfd){s->dialer.wire->fd, s->dialer.awaited, 0};
    return s->dialer.deadline;
}
