/* What comes back on a session's three calls: notices on the Join, an exchange's answer, and the
 * receipt for a Leave. */
#include <stdio.h>
#include <string.h>

#include "federated/client/session.h"

static session *session_of(const rpc *r)
{
    return ((const outgoing *)r)->session;
}

/* Of the answer's message, before its payload. */
static size_t head_bytes(const session *s)
{
    return s->expected.length - GRPC_PREFIX_BYTES;
}

static bool has_expected_head(const session *s)
{
    return memcmp(s->answer_head, s->expected.bytes + GRPC_PREFIX_BYTES, head_bytes(s)) == 0;
}

static grpc_code on_begin(rpc *r, size_t bytes)
{
    session *s = session_of(r);
    if (r->method == METHOD_JOIN) {
        s->notice_length = bytes;
        return bytes <= sizeof s->notice_bytes
                   ? GRPC_OK
                   : grpc_error(GRPC_INTERNAL, "the server's notice has %zu bytes", bytes);
    }
    if (r->method == METHOD_LEAVE)
        return GRPC_OK;
    s->window = 0;
    if (s->has_answer || r->unsent > 0 || bytes != head_bytes(s) + s->exchange->answer_bytes)
        return grpc_error(GRPC_FAILED_PRECONDITION,
                          "the ranks' calls or world sizes differ: rank %d expects %zu bytes for "
                          "%.120s, but the server's message has %zu in all",
                          s->roster->rank, s->exchange->answer_bytes, s->exchange->request.note,
                          bytes);
    return GRPC_OK;
}

static char *room_in_payload(session *s, size_t offset, size_t *bytes)
{
    const exchange *e = s->exchange;
    while (s->window < e->window_count &&
           offset >= e->windows[s->window].offset + e->windows[s->window].bytes)
        s->window++;
    if (s->window == e->window_count || !has_expected_head(s))
        return NULL;
    const window *w = &e->windows[s->window];
    bool inside = offset >= w->offset;
    size_t stretch = w->offset + (inside ? w->bytes : 0) - offset;
    *bytes = *bytes < stretch ? *bytes : stretch;
    return inside ? w->to + (offset - w->offset) : NULL;
}

static char *on_room(rpc *r, size_t offset, size_t *bytes)
{
    session *s = session_of(r);
    if (r->method >= METHOD_JOIN)
        return r->method == METHOD_JOIN ? (char *)s->notice_bytes + offset : NULL;
    size_t head = head_bytes(s);
    if (offset >= head)
        return room_in_payload(s, offset - head, bytes);
    *bytes = *bytes < head - offset ? *bytes : head - offset;
    return (char *)s->answer_head + offset;
}

static grpc_code take_notice(session *s)
{
    notice n;
    GRPC_TRY(message_decode_notice(s->notice_bytes, s->notice_length, &n));
    if (n.max_payload < MESSAGE_MOST_FIELD_BYTES)
        return grpc_error(GRPC_INTERNAL, "the server takes only %zu bytes", n.max_payload);
    s->notice = n;
    s->notices++;
    if (n.started) {
        s->started = s->attached = true;
        s->lost_at = 0;
    }
    return GRPC_OK;
}

static grpc_code on_whole(rpc *r)
{
    session *s = session_of(r);
    if (r->method >= METHOD_JOIN)
        return r->method == METHOD_JOIN ? take_notice(s) : GRPC_OK;
    s->has_answer = has_expected_head(s);
    return s->has_answer ? GRPC_OK : grpc_error(GRPC_INTERNAL, "the server's answer is malformed");
}

static void end_join(session *s, const rpc *r)
{
    if (r->code == GRPC_UNIMPLEMENTED && !s->started)
        s->plain = s->started = s->attached = true;
    else if (r->code == GRPC_OK && !s->leaving)
        s->must_drop = true;
}

static void end_exchange(session *s, const rpc *r)
{
    if (r->code != GRPC_OK) {
        session_fail_as_told(s, r);
    } else if (!s->has_answer) {
        session_fail(s, error_set(RDL_SYSTEM_ERROR, "the federated server has sent no answer"));
    } else {
        s->exchange = NULL;
        s->answered = true;
        s->sequence++;
        s->traffic++;
    }
}

static void on_end(rpc *r, grpc_code fault)
{
    session *s = session_of(r);
    ((outgoing *)r)->ended = true;
    if (fault != GRPC_OK)
        session_fail(s, error_set(grpc_status_of(fault), "from the federated server at %s: %s",
                                  s->dialer.authority, rdl_last_error()));
    else if (r->method == METHOD_JOIN)
        end_join(s, r);
    else if (r->method != METHOD_LEAVE)
        end_exchange(s, r);
}

/* A call that is reset has the same cure as a connection that is. */
static void on_closed(rpc *r)
{
    session_of(r)->must_drop |= !((outgoing *)r)->ended;
}

const channel_events session_events = {NULL, on_begin, on_whole, on_room, on_end, on_closed};
