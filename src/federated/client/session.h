/* A rank's standing with the server, across connections. It runs one exchange at a time, and sends
 * it again if the connection drops. Nothing here blocks, and one thread at a time uses a session.
 * Whatever goes wrong for good fails the roster, and a failed roster is reported to the server. */
#ifndef ROUNDEL_FEDERATED_CLIENT_SESSION_H
#define ROUNDEL_FEDERATED_CLIENT_SESSION_H

#include <poll.h>

#include "federated/channel.h"
#include "federated/client/dialer.h"
#include "federated/client/exchange.h"
#include "join/roster.h"

typedef struct outgoing {
    rpc rpc;
    struct session *session;
    bool ended;
    envelope head;
    span spans[3];
} outgoing;

typedef struct session {
    roster *roster;
    bool started;                       /* exchanges may begin */
    bool plain;                         /* the server has only XGBoost's methods */
    bool attached;                      /* the connection in hand is ready for exchanges */
    bool over;                          /* it has left, or can no longer */
    bool answered;                      /* the latest exchange is complete */
    uint64_t sequence;                  /* of the exchange in hand, or else the next */
    uint64_t traffic;                   /* grows as exchanges move */
    notice notice;                      /* the latest */
    uint64_t notices;                   /* how many have come */
    char trouble[ERROR_TEXT_BYTES / 2]; /* why there is no connection */
    const settings *settings;
    dialer dialer;
    channel channel;
    bool leaving; /* it has let go of the exchange, and takes no other */

    /* The rest belongs to the session. */
    uint64_t incarnation;
    const char *terms;
    int64_t lost_at; /* 0 unless it is trying to come back */
    int64_t next_health_check;
    bool must_drop;
    outgoing join, main, leave;
    uint8_t notice_bytes[MESSAGE_MOST_NOTICE_BYTES];
    size_t notice_length;

    exchange *exchange;
    bool sent; /* on the connection in hand */
    bool has_answer;
    uint64_t traffic_seen;
    envelope expected; /* how the answer must begin */
    uint8_t answer_head[16];
    int window;
} session;

/* `s` starts as zeros, and needs session_close() also after a failure. */
rdl_status session_open(session *s, roster *r, const settings *resolved);
void session_close(session *s);

/* `terms` stays. Until this, the session does nothing. */
void session_begin(session *s, const char *terms);

/* `e` stays until it is `answered`, or until a session_send() after the roster has failed. */
void session_start_exchange(session *s, exchange *e);

/* Takes in what has come, or goes on dialing. */
void session_receive(session *s);

/* Sends what is due. It is to follow each of the other calls. */
void session_send(session *s);

/* The rank is done. The session is `over` once the server has heard. */
void session_leave(session *s);

/* What to wait for, and until when at the latest. */
int64_t session_next_event(const session *s, struct pollfd *awaited);

/* For session_calls.c. */
extern const channel_events session_events;

/* With the calling thread's error text. */
void session_fail(session *s, rdl_status status);

/* With the status that has ended `r`. */
void session_fail_as_told(session *s, const rpc *r);

#endif
