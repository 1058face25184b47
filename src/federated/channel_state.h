/* What the three files of a channel share. */
#ifndef ROUNDEL_FEDERATED_CHANNEL_STATE_H
#define ROUNDEL_FEDERATED_CHANNEL_STATE_H

#include <nghttp2/nghttp2.h>

#include "federated/channel.h"

enum {
    FRAME_BYTES = 1 << 20,
    TURN_BYTES = 4 << 20, /* then other connections get theirs */
    /* Below this, a copy costs less than a system call of its own. */
    CHANNEL_COPIED_BYTES = 16 << 10
};

void channel_set_input_callbacks(nghttp2_session_callbacks *callbacks);
void channel_set_output_callbacks(nghttp2_session_callbacks *callbacks);

void channel_add_call(channel *c, rpc *r, int32_t id);
void channel_remove_call(channel *c, rpc *r);

/* Copies what is left of the call's frame in hand, since its memory is about to go. */
void channel_return_loan(channel *c, const rpc *r);

static inline rpc *channel_find_call(const channel *c, int32_t id)
{
    return nghttp2_session_get_stream_user_data(c->session, id);
}

static inline size_t least_of(size_t a, size_t b)
{
    return a < b ? a : b;
}

#endif
