#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "federated/server/state.h"
#include "join/endpoint.h"
#include "link/tcp.h"

/* How soon a worker whose host has fallen silent counts as gone. */
#define HEARTBEAT (30 * SECOND)

enum {
    ACCEPTS_A_TURN = 16,
    TLS_HANDSHAKE_RECORD = 22,
    /* gRPC puts the ranks of one process on one connection. Roundel's needs a call beside Join. */
    SPARE_CALLS = 4
};

void connection_make_due(connection *c)
{
    if (c->due)
        return;
    c->due = true;
    c->next_due = c->server->due;
    c->server->due = c;
}

static void end_handshake(connection *c)
{
    c->server->handshake_count -= c->shaking;
    c->shaking = false;
}

/* With the calling thread's error text. From now on it counts against no limit. */
static void doom(connection *c)
{
    rdl_server *s = c->server;
    if (c->doomed)
        return;
    if (c->shaking)
        server_log_refusal(s, "closed a connection", c->peer);
    end_handshake(c);
    s->connection_count--;
    c->doomed = true;
    seats_forget_connection(s, c);
    connection_make_due(c);
}

static void free_connection(connection *c)
{
    rdl_server *s = c->server;
    connection **at = &s->connections;
    while (*at != c)
        at = &(*at)->next;
    *at = c->next;
    (void)epoll_ctl(s->epoll, EPOLL_CTL_DEL, c->wire->fd, NULL);
    if (c->stage == STAGE_HTTP2)
        channel_close(&c->channel);
    else
        c->wire->ops->close(c->wire);
    free(c);
}

static bool watch_for(connection *c, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = c};
    int change = c->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (events != c->watched && epoll_ctl(c->server->epoll, change, c->wire->fd, &event) != 0) {
        error_note_errno("cannot watch a socket");
        return false;
    }
    c->watched = events;
    return true;
}

static bool begin_http2(connection *c, bool encrypted)
{
    c->stage = STAGE_HTTP2;
    uint32_t most_calls = (uint32_t)c->server->size + SPARE_CALLS;
    return channel_open(&c->channel, c->wire, encrypted, &call_events, most_calls) == RDL_OK;
}

/* Nothing that comes in plaintext is parsed, but its sender is told why. */
static bool hear_first_byte(connection *c)
{
    unsigned char first[256] = {0};
    ssize_t got = recv(c->wire->fd, first, 1, MSG_PEEK);
    if (got == 1 && *first == TLS_HANDSHAKE_RECORD) {
        c->stage = STAGE_TLS;
        return tls_wire_wrap(c->server->tls, true, &c->wire) == RDL_OK;
    }
    if (got < 0 && errno == EAGAIN)
        return true;
    if (c->wire->ops->read(c->wire, first, sizeof first) == WIRE_CLOSED || !begin_http2(c, false))
        return false;
    channel_demand_tls(&c->channel);
    error_note("it does not use TLS");
    return false;
}

static bool advance(connection *c, bool readable)
{
    if (c->stage == STAGE_UNHEARD && !hear_first_byte(c))
        return false;
    if (c->stage == STAGE_TLS) {
        int awaited = tls_wire_shake(c->wire);
        if (awaited != 0)
            return awaited != WIRE_CLOSED && watch_for(c, awaited == POLLOUT ? EPOLLOUT : EPOLLIN);
        if (!begin_http2(c, true))
            return false;
        readable = true;
    }
    if (c->stage == STAGE_HTTP2) {
        bool alive = !(readable || c->channel.more_to_read) || channel_receive(&c->channel);
        if (c->channel.greeted)
            end_handshake(c);
        if (!alive || !channel_flush(&c->channel))
            return false;
        if (c->channel.more_to_read)
            connection_make_due(c);
    }
    return watch_for(c, EPOLLIN | (c->channel.more_to_write ? EPOLLOUT : 0));
}

void connection_serve(connection *c, bool readable)
{
    if (!c->doomed && !advance(c, readable))
        doom(c);
}

/* Those that become due meanwhile wait for the loop's next turn. */
void connections_serve_due(rdl_server *s)
{
    connection *c = s->due;
    s->due = NULL;
    for (connection *next = NULL; c; c = next) {
        next = c->next_due;
        c->due = false;
        if (c->doomed)
            free_connection(c);
        else
            connection_serve(c, false);
    }
}

void connections_close_all(rdl_server *s)
{
    for (connection *c = s->connections, *next = NULL; c; c = next) {
        next = c->next;
        seats_forget_connection(s, c);
        free_connection(c);
    }
}

/* Only the newest job can still have rounds. */
static connection *oldest_outside_the_job(const rdl_server *s)
{
    connection *oldest = NULL;
    for (connection *c = s->connections; c; c = c->next)
        c->needed = false;
    for (int rank = 0; s->jobs && s->jobs->end == GRPC_OK && rank < s->size; rank++)
        if (s->jobs->seats[rank].connection)
            s->jobs->seats[rank].connection->needed = true;
    for (connection *c = s->connections; c; c = c->next)
        if (!c->doomed && !c->needed)
            oldest = c;
    return oldest;
}

/* The oldest goes, so that connections which only sit there cannot keep a worker out. One that has
 * a call or had a seat may still be owed an answer, so it goes only if there is no other. */
static bool turn_out_stranger(rdl_server *s, bool only_shaking)
{
    connection *oldest = NULL;
    for (connection *c = s->connections; c; c = c->next)
        if (!c->doomed && (c->shaking || (!only_shaking && !c->seated && !c->channel.calls)))
            oldest = c;
    if (!oldest && !only_shaking)
        oldest = oldest_outside_the_job(s);
    if (!oldest)
        return false;
    if (!oldest->shaking)
        server_log_refusal(s, "closed a connection", oldest->peer);
    doom(oldest);
    return true;
}

static bool make_room(rdl_server *s)
{
    if (s->handshake_count >= s->max_handshakes) {
        error_note("the limit of %d unfinished handshakes is reached", s->max_handshakes);
        return turn_out_stranger(s, true);
    }
    if (s->connection_count < s->max_connections)
        return true;
    error_note("the limit of %d connections is reached", s->max_connections);
    return turn_out_stranger(s, false);
}

/* Takes over `fd`. */
static void admit(rdl_server *s, int fd)
{
    connection made = {.server = s, .since = s->now, .shaking = true, .proven_rank = -1};
    address peer = {.port = 0};
    (void)endpoint_peer_address(fd, &peer);
    server_format_place(&peer, made.peer);
    if (!make_room(s)) {
        server_log_refusal(s, "refused a connection", made.peer);
        tcp_close(fd);
        return;
    }
    if (tcp_wire_open(fd, HEARTBEAT, &made.wire) != RDL_OK)
        return;
    connection *c = malloc(sizeof *c);
    if (!c) {
        made.wire->ops->close(made.wire);
        return;
    }
    made.serial = ++s->connections_made;
    made.next = s->connections;
    *c = made;
    s->connections = c;
    s->connection_count++;
    s->handshake_count++;
    if (s->tls || begin_http2(c, false))
        connection_serve(c, true);
    else
        doom(c);
}

void connections_accept(rdl_server *s)
{
    for (int turn = 0; turn < ACCEPTS_A_TURN && !s->stopping; turn++) {
        int fd = tcp_accept(s->listener);
        if (fd >= 0) {
            admit(s, fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
            /* The listener would stay readable, so it rests until the next tick. */
            error_note_errno("cannot accept");
            if (!turn_out_stranger(s, false))
                server_log_refusal(s, "refused a connection", "the queue");
            s->listening = epoll_ctl(s->epoll, EPOLL_CTL_DEL, s->listener, NULL) != 0;
        }
        return;
    }
}

/* A call in a round has the round's clock. */
static bool has_stalled_call(const connection *c)
{
    for (const rpc *r = c->channel.calls; r; r = r->next) {
        const served_call *call = (const served_call *)r;
        if (!call->job && c->server->now - call->since > c->server->timeout)
            return true;
    }
    return false;
}

static const char *reason_to_close(const connection *c, bool thorough)
{
    if (c->shaking)
        return c->server->now - c->since > c->server->handshake ? "its handshake takes too long"
                                                                : NULL;
    if (thorough && tcp_health_of(c->wire->fd, HEARTBEAT) == TCP_IS_CUT)
        return "its host does not answer";
    return thorough && has_stalled_call(c) ? "a message has outlasted the timeout" : NULL;
}

void connections_tick(rdl_server *s, bool thorough)
{
    for (connection *c = s->connections; c; c = c->next) {
        const char *reason = c->doomed ? NULL : reason_to_close(c, thorough);
        if (!reason)
            continue;
        error_note("%s", reason);
        if (!c->shaking)
            server_log_refusal(s, "closed a connection", c->peer);
        doom(c);
    }
}
