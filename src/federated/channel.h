/* gRPC calls over one connection, by nghttp2, for either end. Nothing here blocks, and one thread
 * at a time uses a channel. Large messages go between the socket and their owner's memory with no
 * copy in between. */
#ifndef ROUNDEL_FEDERATED_CHANNEL_H
#define ROUNDEL_FEDERATED_CHANNEL_H

#include "federated/grpc.h"
#include "link/wire.h"

typedef struct span {
    const char *data;
    size_t bytes;
} span;

/* One call. Its owner embeds it, zeroed, and keeps it until it is closed or cancelled. */
typedef struct rpc {
    grpc_method method;
    uint64_t incarnation; /* 0 unless the caller is Roundel */
    grpc_code code;       /* the status that ends the call, and its text */
    char text[ERROR_TEXT_BYTES];
    int lost;         /* 1 + the rank whose loss that status reports, or 0 */
    uint64_t traffic; /* grows with every byte of a message, in either direction */
    size_t unsent;    /* of the latest message */
    int32_t id;       /* 0 unless it is open */

    /* The rest belongs to the channel. */
    struct rpc *next, **place;
    const span *spans;
    size_t span_offset;
    bool more_to_send;
    bool responded;
    bool has_status;
    bool input_is_over;
    uint8_t prefix[GRPC_PREFIX_BYTES];
    size_t prefix_read;
    size_t message_bytes;
    size_t message_read;
} rpc;

typedef struct channel channel;

/* These come from within the channel's functions. They may send on any channel, but close none. */
typedef struct channel_events {
    /* On a server, makes a call's record. NULL refuses the call. */
    rpc *(*open)(channel *c);
    /* A message begins, and is complete. An error from either ends the call's input. */
    grpc_code (*begin)(rpc *r, size_t bytes);
    grpc_code (*whole)(rpc *r);
    /* Where the message's bytes from `offset` on belong, or NULL to drop them. It may lower
     * `bytes`, though not to 0. */
    char *(*room)(rpc *r, size_t offset, size_t *bytes);
    /* The other end has said all. Or else `fault`, with the error text, is why no more is read. */
    void (*end)(rpc *r, grpc_code fault);
    /* The channel has let go of the call, and of all that it was to send. */
    void (*closed)(rpc *r);
} channel_events;

struct channel {
    wire *wire;
    bool greeted;       /* the other end has shown that it speaks HTTP/2 */
    bool tls_failed;    /* or the other end wants TLS: dialing again would not help */
    bool more_to_read;  /* a turn has ended early, and poll() may not tell */
    bool more_to_write; /* wait for POLLOUT */
    char farewell[128]; /* the other end's reason for ending the connection, or empty */

    /* The rest belongs to the channel. */
    const channel_events *events;
    struct nghttp2_session *session;
    bool serving;
    bool encrypted;
    rpc *calls;
    int32_t data_id;  /* the stream whose DATA frame is coming in */
    size_t data_left; /* of that frame */
    char *outbox;
    size_t outbox_start, outbox_end, outbox_capacity;
    span borrowed; /* follows the outbox */
    const rpc *lender;
    bool broken;
};

/* Takes over `w`, also if it fails, and then needs channel_close() too. A client gives 0 for
 * `most_calls`, and a server the number that may be open at once. */
rdl_status channel_open(channel *c, wire *w, bool encrypted, const channel_events *events,
                        uint32_t most_calls);

/* Closes every call. Does nothing to a channel that is closed or all zeros. */
void channel_close(channel *c);

/* Each takes a turn of bounded length. False, with the error text, means that the connection is
 * over. */
bool channel_receive(channel *c);
bool channel_flush(channel *c);

/* `message` is a list of spans with `bytes` in all. They stay until they are sent. */

/* A client's call. It returns false if the connection takes no more calls. */
bool channel_call(channel *c, rpc *r, const char *authority, const span *message, size_t bytes);

/* The client lets go of a call at once, without a `closed`. */
void channel_cancel(channel *c, rpc *r);

/* A server's message, once the one before is sent. Unless `more` follow, the call then succeeds. */
void channel_reply(channel *c, rpc *r, const span *message, size_t bytes, bool more);

/* Ends a server's call with `code`, and unless that is GRPC_OK the calling thread's error text. */
void channel_finish(channel *c, rpc *r, grpc_code code);

/* Tells a client that has not used TLS why it is about to be closed. */
void channel_demand_tls(channel *c);

#endif
