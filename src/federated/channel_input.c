/* From the socket to the owners of calls. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "federated/channel_state.h"

enum {
    /* Each open call has a few, and a world's worth of calls may share a connection. */
    MOST_UNSENT_FRAMES = 8 << 10
};

static bool spells(const uint8_t *text, size_t bytes, const char *word)
{
    return bytes == strlen(word) && memcmp(text, word, bytes) == 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    channel *c = context;
    if (!c->serving || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    rpc *r = c->events->open(c);
    if (!r)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    r->method = METHOD_UNKNOWN;
    channel_add_call(c, r, frame->hd.stream_id);
    return nghttp2_session_set_stream_user_data(session, r->id, r);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_bytes, const uint8_t *value, size_t bytes, uint8_t flags,
                     void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, frame->hd.stream_id);
    (void)session, (void)flags;
    if (!r || (c->serving && frame->headers.cat != NGHTTP2_HCAT_REQUEST))
        return 0;
    if (c->serving && spells(name, name_bytes, ":path")) {
        r->method = grpc_method_of(value, bytes);
    } else if (c->serving && spells(name, name_bytes, GRPC_INCARNATION_KEY)) {
        r->incarnation = strtoull((const char *)value, NULL, 16); /* nghttp2 ends it with a NUL */
    } else if (!c->serving && spells(name, name_bytes, "grpc-status")) {
        r->code = grpc_read_code(value, bytes);
        r->has_status = true;
    } else if (!c->serving && spells(name, name_bytes, "grpc-message")) {
        grpc_read_text(value, bytes, r->text);
    } else if (!c->serving && spells(name, name_bytes, GRPC_LOST_KEY)) {
        int64_t rank = 0;
        r->lost = parse_integer((const char *)value, 0, INT32_MAX - 1, &rank) ? (int)rank + 1 : 0;
    }
    return 0;
}

static void end_input(channel *c, rpc *r, grpc_code fault)
{
    r->input_is_over = true;
    c->events->end(r, fault);
}

static grpc_code take_prefix(channel *c, rpc *r, const uint8_t *from, size_t *bytes)
{
    *bytes = least_of(*bytes, GRPC_PREFIX_BYTES - r->prefix_read);
    memcpy(r->prefix + r->prefix_read, from, *bytes);
    r->prefix_read += *bytes;
    if (r->prefix_read < GRPC_PREFIX_BYTES)
        return GRPC_OK;
    r->message_read = 0;
    GRPC_TRY(grpc_read_prefix(r->prefix, INT32_MAX, &r->message_bytes));
    return c->events->begin(r, r->message_bytes);
}

static bool is_within_message(const rpc *r)
{
    return r->prefix_read == GRPC_PREFIX_BYTES && !r->input_is_over;
}

static char *room_for(const channel *c, rpc *r, size_t *bytes)
{
    *bytes = least_of(*bytes, r->message_bytes - r->message_read);
    return c->events->room(r, r->message_read, bytes);
}

/* Lowers `bytes` to what it has taken. */
static grpc_code take(channel *c, rpc *r, const uint8_t *from, size_t *bytes)
{
    if (is_within_message(r)) {
        char *to = room_for(c, r, bytes);
        if (to && to != (const char *)from)
            memcpy(to, from, *bytes);
        r->message_read += *bytes;
    } else {
        GRPC_TRY(take_prefix(c, r, from, bytes));
    }
    if (!is_within_message(r) || r->message_read < r->message_bytes)
        return GRPC_OK;
    r->prefix_read = 0;
    return c->events->whole(r);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t bytes, void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, id);
    (void)session, (void)flags;
    c->data_left -= least_of(c->data_left, bytes);
    for (size_t taken = 0; r && r->id && !r->input_is_over && bytes > 0; data += taken) {
        taken = bytes;
        grpc_code fault = take(c, r, data, &taken);
        r->traffic += taken;
        bytes -= taken;
        if (fault != GRPC_OK)
            end_input(c, r, fault);
    }
    return 0;
}

static int on_begin_frame(nghttp2_session *session, const nghttp2_frame_hd *head, void *context)
{
    channel *c = context;
    (void)session;
    c->data_id = head->stream_id;
    c->data_left =
        head->type == NGHTTP2_DATA && !(head->flags & NGHTTP2_FLAG_PADDED) ? head->length : 0;
    return 0;
}

static grpc_code fault_at_end(const channel *c, const rpc *r)
{
    if (!c->serving && !r->has_status)
        return grpc_error(GRPC_UNKNOWN, "the answer has no gRPC status");
    if (r->prefix_read > 0 && r->code == GRPC_OK)
        return grpc_error(GRPC_INVALID_ARGUMENT, "the message is truncated");
    return GRPC_OK;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, frame->hd.stream_id);
    uint8_t type = frame->hd.type;
    (void)session;
    c->greeted = true; /* nghttp2 takes nothing before the SETTINGS */
    if (type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
        c->tls_failed = frame->goaway.error_code == NGHTTP2_INADEQUATE_SECURITY;
        grpc_clean_text(frame->goaway.opaque_data, frame->goaway.opaque_data_len, c->farewell,
                        sizeof c->farewell);
    }
    if ((type == NGHTTP2_DATA || type == NGHTTP2_HEADERS) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && r && !r->input_is_over)
        end_input(c, r, fault_at_end(c, r));
    return 0;
}

void channel_set_input_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
}

/* In the middle of a DATA frame, the next bytes can be read straight to where they belong. nghttp2
 * is then shown them there. */
static char *place_of_next_bytes(const channel *c, size_t *bytes)
{
    rpc *r = c->data_left >= CHANNEL_COPIED_BYTES ? channel_find_call(c, c->data_id) : NULL;
    if (!r || !is_within_message(r))
        return NULL;
    *bytes = c->data_left;
    char *place = room_for(c, r, bytes);
    return *bytes >= CHANNEL_COPIED_BYTES ? place : NULL;
}

static bool is_over(const channel *c)
{
    if (*c->farewell)
        error_note("the other end says: %s", c->farewell);
    return false;
}

bool channel_receive(channel *c)
{
    char buffer[2 * CHANNEL_COPIED_BYTES];
    c->more_to_read = false;
    for (size_t turn = 0; turn < TURN_BYTES;) {
        size_t wanted = 0;
        char *place = place_of_next_bytes(c, &wanted);
        wanted = place ? wanted : sizeof buffer;
        ssize_t got = c->wire->ops->read(c->wire, place ? place : buffer, wanted);
        if (got == WIRE_CLOSED) {
            c->tls_failed |= errno == EPROTO && !c->greeted;
            return is_over(c);
        }
        if (got == 0)
            return true;
        ssize_t parsed =
            nghttp2_session_mem_recv(c->session, (uint8_t *)(place ? place : buffer), (size_t)got);
        if (parsed < 0) {
            error_note("HTTP/2 failed: %s", nghttp2_strerror((int)parsed));
            return is_over(c);
        }
        /* nghttp2 queues a refusal for each call too many, however many are still unread. */
        if (nghttp2_session_get_outbound_queue_size(c->session) > MOST_UNSENT_FRAMES) {
            error_note("it has left more than %d frames unread", MOST_UNSENT_FRAMES);
            return false;
        }
        /* TLS gives a record at a time, but a socket gives all that it has. */
        if ((size_t)got < wanted && !c->encrypted)
            return true;
        /* Small frames cost far more by the byte. */
        turn += place ? (size_t)got : 8 * (size_t)got;
    }
    c->more_to_read = true;
    return true;
}
