#include <stdlib.h>

#include "federated/server/state.h"

/* A worker that starts again may be heard before the end of its old connection is. */
#define WAIT_FOR_A_SEAT (500 * MILLISECOND)

enum {
    UNCHARGED_BYTES = 4 << 10
};

static rdl_server *server_of(const served_call *call)
{
    return call->connection->server;
}

void answer_release(rdl_server *s, answer *a)
{
    if (!a || --a->users > 0)
        return;
    for (int i = 0; i < a->block_count; i++)
        blocks_give(&s->pool, &a->blocks[i]);
    free(a);
}

void call_discharge(served_call *call)
{
    if (call->budget)
        *call->budget -= call->charge;
    call->budget = NULL;
}

static void let_go_of_request(served_call *call)
{
    call_discharge(call);
    blocks_give(&server_of(call)->pool, &call->message);
    call->since = server_of(call)->now;
    call->job = NULL;
}

void call_answer(served_call *call, answer *a)
{
    let_go_of_request(call);
    a->users++;
    call->answer = a;
    channel_reply(&call->connection->channel, &call->rpc, a->spans, a->bytes, false);
    connection_make_due(call->connection);
}

void call_finish(served_call *call, grpc_code code)
{
    let_go_of_request(call);
    channel_finish(&call->connection->channel, &call->rpc, code);
    connection_make_due(call->connection);
}

static void refuse(served_call *call, grpc_code code)
{
    server_log_refusal(server_of(call), "refused a call", call->connection->peer);
    call_finish(call, code);
}

static void offer(served_call *call)
{
    rdl_server *s = server_of(call);
    grpc_code code = s->stopping ? grpc_error(GRPC_UNAVAILABLE, "the server is shutting down")
                                 : seats_offer(s, call);
    if (code == GRPC_ALREADY_EXISTS && !call->parked_until)
        call->parked_until = s->now + WAIT_FOR_A_SEAT;
    if (code == GRPC_ALREADY_EXISTS && s->now < call->parked_until) {
        call->parked = true;
        call->next_parked = s->parked;
        s->parked = call;
    } else if (code != GRPC_OK) {
        refuse(call, code);
    }
}

void calls_offer_parked(rdl_server *s)
{
    served_call *call = s->parked;
    s->parked = NULL;
    for (served_call *next = NULL; call; call = next) {
        next = call->next_parked;
        call->parked = false;
        if (!call->connection->doomed)
            offer(call);
    }
}

static rpc *on_open(channel *c)
{
    served_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->connection = (connection *)c;
    call->since = server_of(call)->now;
    return &call->rpc;
}

static grpc_code check_method(const rpc *r)
{
    return r->method == METHOD_UNKNOWN ? grpc_error(GRPC_UNIMPLEMENTED, "there is no such method")
                                       : GRPC_OK;
}

static grpc_code too_large(const rdl_server *s, const char *what, size_t bytes)
{
    return grpc_error(GRPC_RESOURCE_EXHAUSTED,
                      "a %s of %zu bytes is over the server's limit of %zu", what, bytes,
                      s->max_payload);
}

/* Workers and strangers have a budget each, so that strangers cannot use up the workers'. */
static grpc_code charge(served_call *call, size_t bytes)
{
    rdl_server *s = server_of(call);
    size_t *budget = &s->incoming[call->connection->seated];
    if (bytes <= UNCHARGED_BYTES)
        return GRPC_OK;
    if (*budget + bytes > ((size_t)s->size + 2) * (s->max_payload + MESSAGE_MOST_FIELD_BYTES))
        return grpc_error(GRPC_RESOURCE_EXHAUSTED, "too many large messages are on their way");
    *budget += call->charge = bytes;
    call->budget = budget;
    return GRPC_OK;
}

static grpc_code on_begin(rpc *r, size_t bytes)
{
    served_call *call = (served_call *)r;
    rdl_server *s = server_of(call);
    GRPC_TRY(check_method(r));
    if (call->has_request)
        return grpc_error(GRPC_INVALID_ARGUMENT, "a call takes only one message");
    if (bytes > (r->method < METHOD_JOIN ? s->max_payload : 0) + MESSAGE_MOST_FIELD_BYTES)
        return too_large(s, "message", bytes);
    GRPC_TRY(charge(call, bytes));
    s->pool_was_used = true;
    call->message = blocks_take(&s->pool, bytes);
    call->message_bytes = bytes;
    return call->message.data ? GRPC_OK
                              : grpc_error(GRPC_RESOURCE_EXHAUSTED, "the server is out of memory");
}

static char *on_room(rpc *r, size_t offset, size_t *bytes)
{
    (void)bytes;
    return ((served_call *)r)->message.data + offset;
}

static grpc_code on_whole(rpc *r)
{
    served_call *call = (served_call *)r;
    request *q = &call->request;
    GRPC_TRY(message_decode_request((uint8_t *)call->message.data, call->message_bytes, q));
    if (q->payload_bytes > server_of(call)->max_payload)
        return too_large(server_of(call), "payload", q->payload_bytes);
    call->has_request = true;
    return GRPC_OK;
}

static void on_end(rpc *r, grpc_code fault)
{
    served_call *call = (served_call *)r;
    if (fault == GRPC_OK)
        fault = check_method(r);
    if (fault == GRPC_OK && !call->has_request)
        fault = grpc_error(GRPC_INVALID_ARGUMENT, "the call has no message");
    if (fault == GRPC_OK)
        offer(call);
    else
        refuse(call, fault);
}

static void on_closed(rpc *r)
{
    served_call *call = (served_call *)r;
    rdl_server *s = server_of(call);
    if (call->job)
        seats_forget_call(s, call);
    if (call->parked) {
        served_call **at = &s->parked;
        while (*at != call)
            at = &(*at)->next_parked;
        *at = call->next_parked;
    }
    let_go_of_request(call);
    answer_release(s, call->answer);
    free(call->notice);
    free(call);
}

const channel_events call_events = {on_open, on_begin, on_whole, on_room, on_end, on_closed};
