/* A channel's beginning and end, and its list of calls. */
#include <stdlib.h>
#include <string.h>

#include "federated/channel_state.h"

enum {
    MOST_HEADER_BYTES = 16 << 10
};

void channel_add_call(channel *c, rpc *r, int32_t id)
{
    r->id = id;
    r->next = c->calls;
    r->place = &c->calls;
    if (r->next)
        r->next->place = &r->next;
    c->calls = r;
}

void channel_remove_call(channel *c, rpc *r)
{
    channel_return_loan(c, r);
    *r->place = r->next;
    if (r->next)
        r->next->place = r->place;
    r->id = 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t error, void *context)
{
    channel *c = context;
    rpc *r = channel_find_call(c, id);
    (void)session, (void)error;
    if (r) {
        channel_remove_call(c, r);
        c->events->closed(r);
    }
    return 0;
}

static int make_session(channel *c)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    int error = NGHTTP2_ERR_NOMEM;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
        channel_set_input_callbacks(callbacks);
        channel_set_output_callbacks(callbacks);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_option_set_no_closed_streams(options, 1);
        error = c->serving ? nghttp2_session_server_new2(&c->session, callbacks, c, options)
                           : nghttp2_session_client_new2(&c->session, callbacks, c, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return error;
}

/* The windows are wide open: a message has its room before its first byte comes, and TCP does the
 * pacing. */
rdl_status channel_open(channel *c, wire *w, bool encrypted, const channel_events *events,
                        uint32_t most_calls)
{
    *c = (channel){.wire = w, .events = events, .serving = most_calls > 0, .encrypted = encrypted};
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_calls},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, NGHTTP2_MAX_WINDOW_SIZE},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, FRAME_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, MOST_HEADER_BYTES},
    };
    if (make_session(c) != 0 ||
        nghttp2_submit_settings(c->session, 0, settings, sizeof settings / sizeof *settings) != 0 ||
        nghttp2_session_set_local_window_size(c->session, 0, 0, NGHTTP2_MAX_WINDOW_SIZE) != 0)
        return error_no_memory("a connection");
    return RDL_OK;
}

void channel_close(channel *c)
{
    c->lender = NULL;
    while (c->calls) {
        rpc *r = c->calls;
        channel_remove_call(c, r);
        c->events->closed(r);
    }
    nghttp2_session_del(c->session);
    if (c->wire)
        c->wire->ops->close(c->wire);
    free(c->outbox);
    *c = (channel){.wire = NULL};
}

void channel_cancel(channel *c, rpc *r)
{
    if (!r->id)
        return;
    (void)nghttp2_session_set_stream_user_data(c->session, r->id, NULL);
    c->broken |= nghttp2_submit_rst_stream(c->session, 0, r->id, NGHTTP2_CANCEL) != 0;
    channel_remove_call(c, r);
}

void channel_demand_tls(channel *c)
{
    static const char why[] = "this server takes only mutual TLS";
    (void)nghttp2_submit_goaway(c->session, 0, 0, NGHTTP2_INADEQUATE_SECURITY, (const uint8_t *)why,
                                strlen(why));
    (void)channel_flush(c);
}
