#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/settings.h"
#include "base/sized.h"
#include "base/thread.h"
#include "federated/server/state.h"
#include "join/endpoint.h"
#include "join/socket.h"
#include "link/tcp.h"

#define TIME_TO_LEAVE SECOND

enum {
    EVENTS_AT_ONCE = 64,
    REFUSALS_LOGGED_A_SECOND = 20,
    LEAST_PAYLOAD_LIMIT = 1 << 10,
    MOST_PAYLOAD_LIMIT = 2047 << 20
};

void server_log(const rdl_server *s, const char *format, ...)
{
    if (!s->log)
        return;
    char line[2 * ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* The callback may make a call of the library's that fails. */
    char cause[ERROR_TEXT_BYTES];
    memcpy(cause, rdl_last_error(), sizeof cause);
    s->log(s->log_context, line);
    error_note("%s", cause);
}

void server_log_refusal(rdl_server *s, const char *what, const char *peer)
{
    if (s->refusals_this_second++ < REFUSALS_LOGGED_A_SECOND)
        server_log(s, "%s from %s: %s", what, peer, rdl_last_error());
}

void server_format_place(const address *a, char text[PLACE_TEXT_BYTES])
{
    char host[ADDRESS_TEXT_BYTES];
    address_format(a, host);
    (void)snprintf(text, PLACE_TEXT_BYTES, address_is_ipv4(a) ? "%s:%d" : "[%s]:%d", host, a->port);
}

/* The listener's events point at nothing, and those of the stop signal at the server. */
static bool watch(rdl_server *s, int fd, void *owner)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = owner};
    return epoll_ctl(s->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void end_second(rdl_server *s)
{
    int unlogged = s->refusals_this_second - REFUSALS_LOGGED_A_SECOND;
    if (unlogged > 0)
        server_log(s, "%d more refusals in that second", unlogged);
    if (!s->pool_was_used)
        blocks_drain(&s->pool);
    s->refusals_this_second = 0;
    s->pool_was_used = false;
    s->second_began = s->now;
}

static void tick(rdl_server *s)
{
    bool new_second = s->now - s->second_began >= SECOND;
    if (new_second)
        end_second(s);
    if (!s->listening && !s->stopping)
        s->listening = watch(s, s->listener, NULL);
    connections_tick(s, new_second);
    calls_offer_parked(s);
    jobs_tick(s);
}

static void begin_to_stop(rdl_server *s)
{
    s->stopping = true;
    (void)epoll_ctl(s->epoll, EPOLL_CTL_DEL, s->stop_signal, NULL);
    (void)epoll_ctl(s->epoll, EPOLL_CTL_DEL, s->listener, NULL);
    for (job *j = s->jobs; j; j = j->older)
        job_fail(s, j, grpc_error(GRPC_UNAVAILABLE, "the server is shutting down"));
}

static bool has_output(const rdl_server *s)
{
    const connection *c = s->connections;
    while (c && !c->channel.calls && !c->channel.more_to_write)
        c = c->next;
    return c != NULL;
}

static bool is_idle(const rdl_server *s)
{
    return !s->connections && !s->jobs && !s->pool.spares && s->listening &&
           s->refusals_this_second <= REFUSALS_LOGGED_A_SECOND;
}

static void serve_events(rdl_server *s, int64_t until)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(s->epoll, events, EVENTS_AT_ONCE, socket_poll_timeout(until));
    s->now = clock_now();
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr == s)
            begin_to_stop(s);
        else if (events[i].data.ptr)
            connection_serve(events[i].data.ptr, events[i].events != EPOLLOUT);
        else
            connections_accept(s);
    }
}

static void *serve(void *argument)
{
    rdl_server *s = argument;
    int64_t next_tick = 0;
    int64_t leave_at = FOREVER;
    server_log(s, "listening on %s for %d worker%s, %s", s->place, s->size, s->size == 1 ? "" : "s",
               s->tls ? "with mutual TLS" : "in plaintext: anyone who can connect can take part");
    while (!s->stopping || (s->now < leave_at && has_output(s))) {
        serve_events(s, s->due ? 0 : is_idle(s) ? FOREVER : next_tick);
        if (s->now >= next_tick) {
            tick(s);
            next_tick = s->now + SERVER_TICK;
        }
        connections_serve_due(s);
        if (s->stopping && leave_at == FOREVER)
            leave_at = s->now + TIME_TO_LEAVE;
    }
    connections_close_all(s);
    jobs_sweep(s, true);
    blocks_drain(&s->pool);
    server_log(s, "stopped");
    return NULL;
}

static rdl_status set_time(const char *name, int64_t given, int64_t fallback, int64_t *time)
{
    *time = given ? given : fallback;
    REQUIRE(*time >= MILLISECOND, "the %s is %jd ns, but must be at least 1 ms", name,
            (intmax_t)given);
    return RDL_OK;
}

static rdl_status set_limits(rdl_server *s, const rdl_server_options *o)
{
    s->size = o->world_size;
    REQUIRE(s->size >= 1 && s->size <= FEDERATED_MAX_RANKS,
            "the world size is %d, but must be from 1 to %d", s->size, FEDERATED_MAX_RANKS);
    TRY(set_time("grace", o->grace_ns, 30 * SECOND, &s->grace));
    TRY(set_time("timeout", o->timeout_ns, 1800 * SECOND, &s->timeout));
    TRY(set_time("handshake timeout", o->handshake_timeout_ns, 10 * SECOND, &s->handshake));
    s->max_payload = o->max_message_bytes ? o->max_message_bytes : 1 << 30;
    s->max_connections = o->max_connections ? o->max_connections : 2 * s->size + 256;
    s->max_handshakes = o->max_handshakes ? o->max_handshakes : s->size + 128;
    REQUIRE(s->max_payload >= LEAST_PAYLOAD_LIMIT && s->max_payload <= MOST_PAYLOAD_LIMIT,
            "the limit on messages is %zu bytes, but must be from 1 KiB to 2047 MiB",
            s->max_payload);
    REQUIRE(s->max_connections >= s->size,
            "the limit on connections is %d, but must be at least the world size, %d",
            s->max_connections, s->size);
    REQUIRE(s->max_handshakes >= 1, "the limit on handshakes is %d, but must be at least 1",
            s->max_handshakes);
    return RDL_OK;
}

static rdl_status keep_rank_names(rdl_server *s, const char *const *names)
{
    if (!(s->rank_names = calloc((size_t)s->size, sizeof *s->rank_names)))
        return error_no_memory("the server");
    for (int rank = 0; rank < s->size; rank++) {
        /* To OpenSSL, a leading dot means any name below that one. */
        REQUIRE(names[rank] && *names[rank] && *names[rank] != '.',
                "the certificate name of rank %d is empty, or begins with a dot", rank);
        if (!(s->rank_names[rank] = strdup(names[rank])))
            return error_no_memory("the server");
    }
    return RDL_OK;
}

static rdl_status set_security(rdl_server *s, const rdl_server_options *o)
{
    int given =
        (o->certificate && *o->certificate) + (o->key && *o->key) + (o->client_ca && *o->client_ca);
    if (o->insecure) {
        REQUIRE(given == 0 && !o->rank_names, "an insecure server takes no certificates or names");
        return RDL_OK;
    }
    REQUIRE(given == 3, "the server needs a certificate, its key and the clients' authority for "
                        "mutual TLS, or to be told that it is insecure");
    tls_files files = {o->certificate,    o->key,    o->client_ca,
                       "the certificate", "the key", "the clients' authority"};
    TRY(tls_context_create_for_http2(&files, &s->tls));
    return o->rank_names ? keep_rank_names(s, o->rank_names) : RDL_OK;
}

/* Port 0 is a port here, as it is nowhere else. */
static rdl_status read_place(const char *text, address *where)
{
    char host[SETTINGS_TEXT_BYTES];
    char bare[SETTINGS_TEXT_BYTES];
    uint16_t port = 0;
    int64_t zero = 0;
    REQUIRE(text, "the server needs a HOST:PORT to listen on");
    const char *colon = strrchr(text, ':');
    bool any_port = colon && parse_integer(colon + 1, 0, 0, &zero);
    (void)snprintf(bare, sizeof bare, "%.*s", any_port ? (int)(colon - text) : 0, text);
    REQUIRE(parse_endpoint(any_port ? bare : text, host, sizeof host, &port) &&
                any_port == (port == 0),
            "the server cannot listen on \"%.100s\", which is not HOST:PORT", text);
    address found[ADDRESS_MOST_A_NAME];
    int count = 0;
    TRY(address_resolve(host, found, &count));
    /* Of a name's addresses, every client can reach the one of IPv4. */
    *where = found[0];
    for (int i = 1; i < count && !address_is_ipv4(where); i++)
        *where = address_is_ipv4(&found[i]) ? found[i] : *where;
    where->port = port;
    return RDL_OK;
}

static rdl_status open_doors(rdl_server *s, const char *listen)
{
    address where;
    TRY(read_place(listen, &where));
    server_format_place(&where, s->place);
    if ((s->listener = endpoint_listen(&where)) < 0)
        return error_from_errno("cannot listen on %s", s->place);
    where = endpoint_own_address(s->listener);
    server_format_place(&where, s->place);
    if ((s->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (s->stop_signal = eventfd(0, EFD_CLOEXEC)) < 0 || !watch(s, s->stop_signal, s) ||
        !watch(s, s->listener, NULL))
        return error_from_errno("cannot watch sockets");
    s->listening = true;
    return RDL_OK;
}

static void free_server(rdl_server *s)
{
    if (s->listener >= 0)
        tcp_close(s->listener);
    if (s->epoll >= 0)
        (void)close(s->epoll);
    if (s->stop_signal >= 0)
        (void)close(s->stop_signal);
    for (int rank = 0; s->rank_names && rank < s->size; rank++)
        free(s->rank_names[rank]);
    free(s->rank_names);
    tls_context_destroy(s->tls);
    free(s);
}

static rdl_status start(rdl_server *s, const rdl_server_options *o)
{
    TRY(set_limits(s, o));
    TRY(set_security(s, o));
    TRY(open_doors(s, o->listen));
    return thread_start(&s->thread, "roundel-server", serve, s);
}

rdl_status rdl_server_start(const rdl_server_options *options, rdl_server **server)
{
    REQUIRE(options && server, "rdl_server_start: `%s` is NULL", options ? "server" : "options");
    *server = NULL;
    rdl_server_options known;
    TRY(sized_read(&known, sizeof known, options, "rdl_server_options"));
    rdl_server *s = malloc(sizeof *s);
    if (!s)
        return error_no_memory("the server");
    *s = (rdl_server){.log = known.log,
                      .log_context = known.log_context,
                      .epoll = -1,
                      .listener = -1,
                      .stop_signal = -1};
    rdl_status status = start(s, &known);
    if (status == RDL_OK)
        *server = s;
    else
        free_server(s);
    return status;
}

const char *rdl_server_address(const rdl_server *server)
{
    return server ? server->place : NULL;
}

void rdl_server_stop(rdl_server *server)
{
    if (!server)
        return;
    (void)eventfd_write(server->stop_signal, 1);
    (void)pthread_join(server->thread, NULL);
    free_server(server);
}
