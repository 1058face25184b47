#include "join/net/lobby.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "link/tcp.h"

/* A rank that is turned out dials again, so neither limit can fail a job. */
#define LONGEST_STAY_OF_A_STRANGER (10 * SECOND)

enum {
    MOST_STRANGERS = 128,
    BACKLOG = 4096,
    IPV4_AT = 12 /* in a mapped address */
};

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

static socklen_t socket_address_of(const address *a, socket_address *out)
{
    *out = (socket_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(a->port)}};
    memcpy(&out->v6.sin6_addr, a->ip, sizeof a->ip);
    if (!IN6_IS_ADDR_V4MAPPED(&out->v6.sin6_addr))
        return sizeof out->v6;
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(a->port)};
    memcpy(&out->v4.sin_addr, a->ip + IPV4_AT, sizeof out->v4.sin_addr);
    return sizeof out->v4;
}

static address own_address_of(int fd)
{
    socket_address found = {.v6 = {.sin6_family = AF_INET6}};
    socklen_t length = sizeof found;
    (void)getsockname(fd, &found.any, &length);
    address a = {.ip = {[10] = 0xff, [11] = 0xff}, .port = ntohs(found.v4.sin_port)};
    if (found.any.sa_family == AF_INET)
        memcpy(a.ip + IPV4_AT, &found.v4.sin_addr, sizeof found.v4.sin_addr);
    else
        memcpy(a.ip, &found.v6.sin6_addr, sizeof a.ip);
    return a;
}

address lobby_local_address(const wire *w)
{
    address a = own_address_of(w->fd);
    a.port = 0;
    return a;
}

rdl_status lobby_open(lobby *l, const credentials *own)
{
    *l = (lobby){.fd = epoll_create1(EPOLL_CLOEXEC), .listener = -1, .own = own};
    return l->fd < 0 ? error_from_errno("cannot watch sockets") : RDL_OK;
}

static rdl_status watch(lobby *l, int fd, visitor *v)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = v};
    return epoll_ctl(l->fd, EPOLL_CTL_ADD, fd, &event) ? error_from_errno("cannot watch a socket")
                                                       : RDL_OK;
}

void lobby_stop_listening(lobby *l)
{
    if (l->listener < 0)
        return;
    (void)epoll_ctl(l->fd, EPOLL_CTL_DEL, l->listener, NULL);
    tcp_close(l->listener);
    l->listener = -1;
}

/* "Every interface" means both families, or IPv4 alone on a host that has no other. */
static int open_listener(const address *where)
{
    const int on = 1;
    const int off = 0;
    socket_address at;
    socklen_t length = socket_address_of(where, &at);
    int fd = tcp_socket(at.any.sa_family);
    if (fd < 0 && errno == EAFNOSUPPORT && address_is_any(where)) {
        at.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(where->port)};
        length = sizeof at.v4;
        fd = tcp_socket(AF_INET);
    }
    if (fd < 0)
        return -1;
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, &at.any, length) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int cause = errno;
    tcp_close(fd);
    errno = cause;
    return -1;
}

rdl_status lobby_listen(lobby *l, address *where, bool *taken)
{
    l->listener = open_listener(where);
    *taken = l->listener < 0 && errno == EADDRINUSE && where->port != 0;
    if (l->listener < 0) {
        int cause = errno;
        char text[ADDRESS_TEXT_BYTES];
        address_format(where, text);
        errno = cause;
        if (cause == EADDRNOTAVAIL)
            return error_set(RDL_INVALID_USAGE,
                             "cannot listen on %s, which is not this host's address: rank 0 must "
                             "run on the host that made the unique id",
                             text);
        return *taken ? RDL_OK : error_from_errno("cannot listen on %s", text);
    }
    where->port = own_address_of(l->listener).port;
    return watch(l, l->listener, NULL);
}

void visitor_free(visitor *v)
{
    if (v->greeting.wire)
        v->greeting.wire->ops->close(v->greeting.wire);
    free(v);
}

/* Takes over `fd`. */
static rdl_status seat(lobby *l, int fd, greeting first, int tag)
{
    TRY(tcp_wire_open(fd, l->own->heartbeat, &first.wire));
    visitor *v = malloc(sizeof *v);
    rdl_status status = v ? watch(l, fd, v) : error_no_memory("a connection");
    if (status != RDL_OK) {
        first.wire->ops->close(first.wire);
        free(v);
        return status;
    }
    *v = (visitor){first, tag, clock_now(), l->visitors};
    l->visitors = v;
    l->stranger_count += !first.dialing;
    return RDL_OK;
}

static visitor *unseat(lobby *l, visitor *v)
{
    visitor **at = &l->visitors;
    while (*at != v)
        at = &(*at)->next;
    *at = v->next;
    l->stranger_count -= !v->greeting.dialing;
    (void)epoll_ctl(l->fd, EPOLL_CTL_DEL, v->greeting.wire->fd, NULL);
    return v;
}

void lobby_close(lobby *l)
{
    if (!l->own || l->fd < 0)
        return;
    while (l->visitors)
        visitor_free(unseat(l, l->visitors));
    lobby_stop_listening(l);
    (void)close(l->fd);
    l->own = NULL;
}

rdl_status lobby_dial(lobby *l, const address *to, int peer, uint32_t lane, int tag,
                      greeting_state *state)
{
    socket_address at;
    socklen_t length = socket_address_of(to, &at);
    int fd = tcp_socket(at.any.sa_family);
    if (fd < 0 && errno != EAFNOSUPPORT)
        return error_from_errno("cannot open a socket to rank %d", peer);
    *state = GREETING_PENDING;
    if (fd >= 0 && (connect(fd, &at.any, length) == 0 || errno == EINPROGRESS))
        return seat(l, fd, (greeting){.dialing = true, .peer = peer, .lane = lane}, tag);
    char buffer[96];
    *state = greeting_state_of(errno);
    error_note("%s", strerror_r(errno, buffer, sizeof buffer));
    if (fd >= 0)
        tcp_close(fd);
    return RDL_OK;
}

static bool turn_out_oldest_stranger(lobby *l)
{
    visitor *oldest = NULL;
    for (visitor *v = l->visitors; v; v = v->next)
        oldest = v->greeting.dialing ? oldest : v;
    if (oldest)
        visitor_free(unseat(l, oldest));
    return oldest != NULL;
}

/* Sets `*newcomer`, which is owed a banner, unless nobody was there after all. */
static rdl_status admit(lobby *l, visitor **newcomer)
{
    if (l->stranger_count == MOST_STRANGERS)
        (void)turn_out_oldest_stranger(l);
    int fd = tcp_accept(l->listener);
    if (fd < 0) {
        int cause = errno;
        bool lacks = cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS;
        if (!lacks || turn_out_oldest_stranger(l))
            return RDL_OK;
        errno = cause;
        return error_from_errno("cannot accept a connection");
    }
    TRY(seat(l, fd, (greeting){.dialing = false}, 0));
    *newcomer = l->visitors;
    return RDL_OK;
}

static bool is_connected(const visitor *v)
{
    socket_address peer;
    socklen_t length = sizeof peer;
    return getpeername(v->greeting.wire->fd, &peer.any, &length) == 0;
}

/* Once a dial is connected it may wait for good, as its peer may be stopped. */
static visitor *time_out(lobby *l)
{
    int64_t now = clock_now();
    for (visitor *v = l->visitors, *next = NULL; v; v = next) {
        next = v->next;
        if (!v->greeting.dialing && now - v->since > LONGEST_STAY_OF_A_STRANGER) {
            visitor_free(unseat(l, v));
        } else if (v->greeting.dialing && now - v->since > l->own->heartbeat / 3 * 2 &&
                   !is_connected(v)) {
            v->greeting.state = GREETING_UNREACHABLE;
            error_note("no answer within the setting heartbeat");
            return unseat(l, v);
        }
    }
    return NULL;
}

rdl_status lobby_next(lobby *l, visitor **greeted)
{
    /* A bounded turn, so that a flood of callers cannot keep the caller here. */
    struct epoll_event event;
    for (int turn = 0; turn < MOST_STRANGERS && epoll_wait(l->fd, &event, 1, 0) == 1; turn++) {
        visitor *v = event.data.ptr;
        if (!v)
            TRY(admit(l, &v));
        if (!v || greeting_advance(&v->greeting, l->own) == GREETING_PENDING)
            continue;
        *greeted = unseat(l, v);
        if (v->greeting.dialing || v->greeting.state == GREETING_CLAIMED)
            return RDL_OK;
        visitor_free(v);
    }
    *greeted = time_out(l);
    return RDL_OK;
}
