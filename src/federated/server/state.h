/* A federated server. One thread does everything, and never waits for any one worker.
 *
 *   server.c       the options, the thread and its loop
 *   connections.c  admits connections, and moves their bytes
 *   calls.c        takes requests in, and sends answers out
 *   seats.c        decides which job a request belongs to, and notices who is gone
 *   rounds.c       checks a round's requests against each other, and answers them
 *   jobs.c         a job's beginning and end, its clocks, and what its workers are told of it
 *
 * The protocol has no job id, so a job is a set of seats, one a rank. Roundel's client holds its
 * seat by its incarnation, and any other by its connection. Only the newest job takes newcomers,
 * until all its seats are held at once and it starts. Older jobs stay for as long as a worker may
 * still ask for their last answer or their error. */
#ifndef ROUNDEL_FEDERATED_SERVER_STATE_H
#define ROUNDEL_FEDERATED_SERVER_STATE_H

#include <pthread.h>

#include <roundel/server.h>

#include "base/wait.h"
#include "federated/channel.h"
#include "federated/message.h"
#include "federated/server/blocks.h"
#include "join/address.h"
#include "link/tls.h"

#define SERVER_TICK (50 * MILLISECOND)

enum {
    PLACE_TEXT_BYTES = ADDRESS_TEXT_BYTES + sizeof "[]:65535"
};

typedef enum connection_stage {
    STAGE_UNHEARD, /* a server with TLS waits for the first byte */
    STAGE_TLS,
    STAGE_HTTP2
} connection_stage;

typedef struct connection {
    channel channel;
    rdl_server *server;
    struct connection *next; /* the one before, in time */
    struct connection *next_due;
    wire *wire; /* the channel's, from STAGE_HTTP2 on */
    uint64_t serial;
    connection_stage stage;
    int64_t since;
    uint32_t watched; /* epoll's events */
    bool due;
    bool shaking; /* counts as an unfinished handshake */
    bool seated;  /* it has held a seat */
    bool needed;  /* by the job in hand, as of the latest search for one to close */
    bool doomed;
    int proven_rank; /* whose name its certificate is known to bear, or -1 */
    char peer[PLACE_TEXT_BYTES];
} connection;

/* A round's result, which lies in the memory of its requests. */
typedef struct answer {
    int users;
    int block_count;
    size_t bytes;
    block *blocks;
    envelope head;
    span spans[];
} answer;

typedef struct served_call {
    rpc rpc;
    connection *connection;
    int64_t since;
    size_t *budget; /* what `charge` counts against, until the call has a place in a round */
    size_t charge;
    block message;
    size_t message_bytes;
    bool has_request;
    request request;
    int64_t parked_until; /* 0 unless it has had to wait for a seat */
    struct served_call *next_parked;
    bool parked;
    struct job *job; /* while a seat points here */
    answer *answer;
    /* A Join's. */
    bool knows_of_start;
    uint64_t news_heard;
    span notice_span;
    envelope *notice;
} served_call;

typedef enum seat_state {
    SEAT_EMPTY,
    SEAT_HELD,
    SEAT_LEFT
} seat_state;

typedef struct seat {
    seat_state state;
    uint64_t incarnation;
    uint64_t serial;        /* of the holder's latest connection */
    connection *connection; /* NULL while the holder is gone */
    int64_t gone_since;
    /* A request counts only while its call is open, so nothing of a dead worker's is ever used. */
    served_call *pending;
    served_call *join;
} seat;

typedef struct job {
    struct job *older;
    uint64_t number;
    bool started;
    bool failed;
    grpc_code end; /* once set, what any further round gets, with `end_text` */
    char end_text[ERROR_TEXT_BYTES];
    int lost; /* 1 + the rank whose loss that text reports, or 0 */
    uint64_t round;
    int arrived;
    int64_t waiting_since; /* for the start, or for the rest of the round */
    int64_t next_log;
    uint64_t news; /* changes with who is awaited */
    answer *last;  /* for a worker that repeats its request */
    seat seats[];
} job;

struct rdl_server {
    int size;
    int64_t grace, timeout, handshake;
    size_t max_payload;
    int max_connections, max_handshakes;
    char **rank_names;
    tls_context *tls;
    void (*log)(void *context, const char *line);
    void *log_context;
    char place[PLACE_TEXT_BYTES];

    pthread_t thread;
    int epoll, listener, stop_signal;
    bool listening;
    bool stopping;
    int64_t now;
    int64_t second_began;
    int refusals_this_second;

    connection *connections;
    connection *due; /* those with something to do that epoll knows nothing of */
    int connection_count, handshake_count;
    uint64_t connections_made;
    served_call *parked;
    size_t incoming[2]; /* bytes promised to requests outside a round, by `seated` */
    bool pool_was_used;
    block_pool pool;
    job *jobs;
    uint64_t jobs_made;
};

/* server.c */

void server_log(const rdl_server *s, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs the calling thread's error text, unless there have been too many of late. */
void server_log_refusal(rdl_server *s, const char *what, const char *peer);
void server_format_place(const address *a, char text[PLACE_TEXT_BYTES]);

/* connections.c */

void connections_accept(rdl_server *s);
void connection_serve(connection *c, bool readable);
void connection_make_due(connection *c);

/* Only these two free a connection, so an event in hand never points at one that is gone. */
void connections_serve_due(rdl_server *s);
void connections_close_all(rdl_server *s);

/* `thorough` also asks the kernel about each. */
void connections_tick(rdl_server *s, bool thorough);

/* calls.c */

extern const channel_events call_events;

/* Each ends the call, which no seat may point to any more. */
void call_answer(served_call *call, answer *a);
void call_finish(served_call *call, grpc_code code);

void call_discharge(served_call *call);
void calls_offer_parked(rdl_server *s);
void answer_release(rdl_server *s, answer *a);

/* seats.c */

/* GRPC_OK if the call is taken care of. GRPC_ALREADY_EXISTS may pass, as when a connection's end is
 * still on its way. */
grpc_code seats_offer(rdl_server *s, served_call *call);
void seats_forget_call(rdl_server *s, served_call *call);
void seats_forget_connection(rdl_server *s, const connection *c);

/* The holder will make no more calls, for the reason in the calling thread's error text. If that is
 * `abrupt`, those who can be told without a call are told at once. */
void seat_give_up(rdl_server *s, job *j, int rank, bool abrupt);

/* rounds.c */

void round_add(rdl_server *s, job *j, served_call *call);

/* Once a job has all its workers, compares what they have sent so far. */
void round_begin_first(rdl_server *s, job *j);

/* jobs.c */

/* NULL if there is no memory. */
job *job_create(rdl_server *s);

/* With the calling thread's error text. */
void job_fail(rdl_server *s, job *j, grpc_code code);

/* Returns the job's `end` and sets the error text, for `call` to end with. */
grpc_code job_end(const job *j, served_call *call);

/* Makes the job's `end` a failure, which those who wait are told of. */
void job_announce_end(rdl_server *s, job *j);
void job_send_notices(rdl_server *s, job *j);

/* Appends such as "ranks 1, 3-5", and returns how many they are. */
int job_append_awaited(const rdl_server *s, const job *j, char *text, size_t capacity);
void jobs_tick(rdl_server *s);

/* Frees those that are over; or with `all`, each one. */
void jobs_sweep(rdl_server *s, bool all);

#endif
