/* From the owners of calls to the socket. nghttp2's frames gather in the outbox. The contents of a
 * large DATA frame are borrowed instead, and nghttp2 is not asked for more until they are gone. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "federated/channel_state.h"

enum {
    FRAME_HEAD_BYTES = 9,
    FULL_OUTBOX_BYTES = 64 << 10
};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static void post(channel *c, const void *from, size_t bytes)
{
    if (c->outbox_end + bytes > c->outbox_capacity) {
        size_t capacity = 2 * (c->outbox_end + bytes);
        char *grown = realloc(c->outbox, capacity);
        c->broken |= !grown;
        if (!grown)
            return;
        c->outbox = grown;
        c->outbox_capacity = capacity;
    }
    if (bytes > 0)
        memcpy(c->outbox + c->outbox_end, from, bytes);
    c->outbox_end += bytes;
}

void channel_return_loan(channel *c, const rpc *r)
{
    if (c->lender != r)
        return;
    post(c, c->borrowed.data, c->borrowed.bytes);
    c->borrowed.bytes = 0;
    c->lender = NULL;
}

static nghttp2_nv field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

/* Without a message before it, the status goes with the headers. */
static void submit_status(channel *c, const rpc *r, bool alone)
{
    char code[4];
    char lost[12];
    char text[GRPC_ESCAPED_TEXT_BYTES];
    (void)snprintf(code, sizeof code, "%d", (int)r->code);
    (void)snprintf(lost, sizeof lost, "%d", r->lost - 1);
    grpc_escape_text(r->text, text);
    nghttp2_nv fields[] = {field(":status", "200"), field("content-type", GRPC_CONTENT_TYPE),
                           field("grpc-status", code), field("grpc-message", text),
                           field(GRPC_LOST_KEY, lost)};
    size_t count = COUNT_OF(fields) - (r->code == GRPC_OK ? 2 : !r->lost);
    c->broken |= (alone ? nghttp2_submit_response(c->session, r->id, fields, count, NULL)
                        : nghttp2_submit_trailer(c->session, r->id, fields + 2, count - 2)) != 0;
}

/* A frame is some small pieces and then at most one large one. */
static size_t next_frame_bytes(const rpc *r, size_t most)
{
    size_t bytes = 0;
    size_t skipped = r->span_offset;
    most = least_of(most, r->unsent);
    for (const span *s = r->spans; bytes < most && bytes < CHANNEL_COPIED_BYTES; s++, skipped = 0)
        bytes += s->bytes - skipped;
    return least_of(bytes, most);
}

static ssize_t on_data_wanted(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t most,
                              uint32_t *flags, nghttp2_data_source *source, void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, id);
    (void)session, (void)buffer, (void)source;
    if (!r)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (r->unsent == 0 && r->more_to_send)
        return NGHTTP2_ERR_DEFERRED;
    size_t bytes = next_frame_bytes(r, most);
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (bytes == r->unsent && !r->more_to_send) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | (c->serving ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
        if (c->serving)
            submit_status(c, r, false);
    }
    return (ssize_t)bytes;
}

static int on_send_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *head,
                        size_t bytes, nghttp2_data_source *source, void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, frame->hd.stream_id);
    (void)session, (void)source;
    if (!r)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    post(c, head, FRAME_HEAD_BYTES);
    r->unsent -= bytes;
    r->traffic += bytes;
    while (bytes > 0) {
        size_t length = least_of(bytes, r->spans->bytes - r->span_offset);
        span piece = {length ? r->spans->data + r->span_offset : NULL, length};
        bytes -= length;
        r->span_offset += length;
        if (r->span_offset == r->spans->bytes) {
            r->spans++;
            r->span_offset = 0;
        }
        if (length > CHANNEL_COPIED_BYTES) {
            c->borrowed = piece;
            c->lender = r;
        } else {
            post(c, piece.data, length);
        }
    }
    return c->lender || c->outbox_end >= FULL_OUTBOX_BYTES ? NGHTTP2_ERR_PAUSE : 0;
}

static ssize_t on_frame_length(nghttp2_session *session, uint8_t type, int32_t id,
                               int32_t connection_window, int32_t stream_window,
                               uint32_t largest_frame, void *context)
{
    (void)session, (void)type, (void)id, (void)connection_window, (void)stream_window,
        (void)context;
    return (ssize_t)least_of(largest_frame, FRAME_BYTES); /* nghttp2 minds the windows */
}

/* A client that is refused halfway through its request need not send the rest. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    channel *c = context;
    int32_t id = frame->hd.stream_id;
    if (c->serving && frame->hd.type == NGHTTP2_HEADERS &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
        nghttp2_session_get_stream_remote_close(session, id) == 0)
        c->broken |= nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_NO_ERROR) != 0;
    return 0;
}

void channel_set_output_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
    nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks, on_frame_length);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
}

static const nghttp2_data_provider provider = {.read_callback = on_data_wanted};

static void set_message(rpc *r, const span *message, size_t bytes)
{
    r->spans = message;
    r->span_offset = 0;
    r->unsent = bytes;
}

bool channel_call(channel *c, rpc *r, const char *authority, const span *message, size_t bytes)
{
    char incarnation[24];
    (void)snprintf(incarnation, sizeof incarnation, "%" PRIx64, r->incarnation);
    nghttp2_nv fields[] = {field(":method", "POST"),
                           field(":scheme", c->encrypted ? "https" : "http"),
                           field(":path", grpc_method_path(r->method)),
                           field(":authority", authority),
                           field("content-type", GRPC_CONTENT_TYPE),
                           field("te", "trailers"),
                           field(GRPC_INCARNATION_KEY, incarnation)};
    set_message(r, message, bytes);
    int32_t id = nghttp2_submit_request(c->session, NULL, fields, COUNT_OF(fields), &provider, r);
    if (id > 0)
        channel_add_call(c, r, id);
    return id > 0;
}

void channel_reply(channel *c, rpc *r, const span *message, size_t bytes, bool more)
{
    nghttp2_nv fields[] = {field(":status", "200"), field("content-type", GRPC_CONTENT_TYPE)};
    set_message(r, message, bytes);
    r->more_to_send = more;
    if (r->responded)
        (void)nghttp2_session_resume_data(c->session, r->id);
    else if (nghttp2_submit_response(c->session, r->id, fields, COUNT_OF(fields), &provider) != 0)
        c->broken = true;
    r->responded = true;
}

void channel_finish(channel *c, rpc *r, grpc_code code)
{
    r->code = code;
    (void)snprintf(r->text, sizeof r->text, "%s", code == GRPC_OK ? "" : rdl_last_error());
    r->more_to_send = false;
    r->input_is_over = true;
    if (r->responded)
        (void)nghttp2_session_resume_data(c->session, r->id);
    else
        submit_status(c, r, true);
    r->responded = true;
}

static bool gather_frames(channel *c)
{
    while (!c->lender && c->outbox_end < FULL_OUTBOX_BYTES) {
        const uint8_t *frames = NULL;
        ssize_t bytes = nghttp2_session_mem_send(c->session, &frames);
        if (bytes < 0)
            error_note("HTTP/2 failed: %s", nghttp2_strerror((int)bytes));
        if (bytes <= 0)
            return bytes == 0;
        post(c, frames, (size_t)bytes);
    }
    return true;
}

static size_t waiting_bytes(const channel *c)
{
    return c->outbox_end - c->outbox_start + c->borrowed.bytes;
}

static bool write_some(channel *c)
{
    size_t own = c->outbox_end - c->outbox_start;
    struct iovec parts[] = {{c->outbox + c->outbox_start, own},
                            {(char *)c->borrowed.data, c->borrowed.bytes}};
    ssize_t wrote = c->wire->ops->write(c->wire, parts, c->lender ? 2 : 1, true);
    if (wrote == WIRE_CLOSED)
        return false;
    own = least_of(own, (size_t)wrote);
    c->outbox_start += own;
    if (c->outbox_start == c->outbox_end)
        c->outbox_start = c->outbox_end = 0;
    if (c->lender) {
        c->borrowed.data += (size_t)wrote - own;
        c->borrowed.bytes -= (size_t)wrote - own;
        c->lender = c->borrowed.bytes > 0 ? c->lender : NULL;
    }
    return true;
}

bool channel_flush(channel *c)
{
    c->more_to_write = true;
    for (size_t turn = 0; turn < TURN_BYTES;) {
        if (!gather_frames(c))
            return false;
        if (c->broken) {
            error_note("out of memory for a connection");
            return false;
        }
        if (waiting_bytes(c) == 0) {
            c->more_to_write = false;
            if (nghttp2_session_want_read(c->session) || nghttp2_session_want_write(c->session))
                return true;
            error_note("%s", *c->farewell ? c->farewell : "HTTP/2 has ended the connection");
            return false;
        }
        turn += waiting_bytes(c);
        if (!write_some(c))
            return false;
        if (waiting_bytes(c) > 0)
            break;
    }
    return true;
}
