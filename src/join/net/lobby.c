#include "join/net/lobby.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "join/endpoint.h"
#include "link/tcp.h"

/* A rank that is turned out dials again, so neither limit can fail a job. */
#define LONGEST_STAY_OF_A_STRANGER (10 * SECOND)

enum {
    MOST_STRANGERS = 128
};

address lobby_local_address(const wire *w)
{
    address a = endpoint_own_address(w->fd);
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
    if (!l->borrowed)
        tcp_close(l->listener);
    l->listener = -1;
}

rdl_status lobby_bind(address *where, int *listener, bool *taken)
{
    *listener = endpoint_listen(where);
    *taken = *listener < 0 && errno == EADDRINUSE && where->port != 0;
    if (*listener < 0) {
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
    where->port = endpoint_own_address(*listener).port;
    return RDL_OK;
}

rdl_status lobby_listen(lobby *l, address *where, bool *taken)
{
    TRY(lobby_bind(where, &l->listener, taken));
    return *taken ? RDL_OK : watch(l, l->listener, NULL);
}

rdl_status lobby_borrow(lobby *l, int listener)
{
    l->listener = listener;
    l->borrowed = true;
    return watch(l, listener, NULL);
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
    int fd = endpoint_socket(to);
    if (fd < 0 && errno != EAFNOSUPPORT)
        return error_from_errno("cannot open a socket to rank %d", peer);
    *state = GREETING_PENDING;
    if (fd >= 0 && endpoint_connect(fd, to))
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

/* Once a dial is connected it may wait for good, as its peer may be stopped. */
static visitor *time_out(lobby *l, int64_t now)
{
    for (visitor *v = l->visitors, *next = NULL; v; v = next) {
        next = v->next;
        if (!v->greeting.dialing && now - v->since > LONGEST_STAY_OF_A_STRANGER) {
            visitor_free(unseat(l, v));
        } else if (v->greeting.dialing && now - v->since > l->own->heartbeat / 3 * 2 &&
                   !endpoint_peer_address(v->greeting.wire->fd, &(address){0})) {
            v->greeting.state = GREETING_UNREACHABLE;
            error_note("no answer within the setting heartbeat");
            return unseat(l, v);
        }
    }
    return NULL;
}

rdl_status lobby_next(lobby *l, visitor **greeted)
{
    /* Read before the sockets are: if this process is stopped in between, they were not silent. */
    int64_t now = clock_now();
    /* A bounded turn, so that a flood of callers cannot keep the caller here. */
    struct epoll_event event;
    for (int turn = 0; turn < MOST_STRANGERS && epoll_wait(l->fd, &event, 1, 0) == 1; turn++) {
        visitor *v = event.data.ptr;
        if (!v)
            TRY(admit(l, &v));
        if (!v || greeting_advance(&v->greeting, l->own) == GREETING_PENDING)
            continue;
        if (v->greeting.starved) {
            visitor_free(unseat(l, v));
            return error_no_memory("a greeting");
        }
        *greeted = unseat(l, v);
        if (v->greeting.dialing || v->greeting.state == GREETING_CLAIMED)
            return RDL_OK;
        visitor_free(v);
    }
    *greeted = time_out(l, now);
    return RDL_OK;
}
