#include "federated/client/dialer.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/wait.h"
#include "join/endpoint.h"
#include "link/tcp.h"

#define FIRST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

rdl_status dialer_open(dialer *d, const settings *resolved)
{
    char host[SETTINGS_TEXT_BYTES];
    uint16_t port = 0;
    REQUIRE(*resolved->server, "the federated back end needs the setting server (ROUNDEL_SERVER)");
    REQUIRE(parse_endpoint(resolved->server, host, sizeof host, &port) && port != 0,
            "the setting server is \"%.100s\", but must be HOST:PORT", resolved->server);
    (void)snprintf(d->authority, sizeof d->authority, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host,
                   port);
    (void)snprintf(d->name, sizeof d->name, "%s",
                   *resolved->server_name ? resolved->server_name : host);
    d->heartbeat = resolved->heartbeat;
    tls_files files = tls_files_of(resolved);
    if (resolved->tls || *resolved->server_name || *files.certificate || *files.key ||
        *files.authority)
        TRY(tls_context_create_for_http2(&files, &d->tls));
    TRY(address_resolve(host, d->addresses, &d->address_count));
    for (int i = 0; i < d->address_count; i++)
        d->addresses[i].port = port;
    return RDL_OK;
}

static void hang_up(dialer *d)
{
    if (d->wire)
        d->wire->ops->close(d->wire);
    d->wire = NULL;
}

void dialer_close(dialer *d)
{
    hang_up(d);
    tls_context_destroy(d->tls);
}

void dialer_note_success(dialer *d)
{
    d->pause = 0;
    d->deadline = 0;
}

static dial_outcome fail_with(int cause)
{
    char buffer[96];
    error_note("%s", strerror_r(cause, buffer, sizeof buffer));
    return DIAL_FAILED;
}

static dial_outcome begin(dialer *d)
{
    const address *to = &d->addresses[d->next_address];
    int fd = endpoint_socket(to);
    if (fd < 0)
        return fail_with(errno);
    if (tcp_wire_open(fd, d->heartbeat, &d->wire) != RDL_OK)
        return DIAL_FAILED;
    d->shaking = false;
    d->awaited = POLLOUT;
    d->deadline = clock_deadline(d->heartbeat / 3);
    return endpoint_connect(fd, to) ? DIAL_PENDING : fail_with(errno);
}

static dial_outcome check_connection(dialer *d)
{
    int cause = 0;
    socklen_t length = sizeof cause;
    address peer;
    (void)getsockopt(d->wire->fd, SOL_SOCKET, SO_ERROR, &cause, &length);
    if (cause != 0)
        return fail_with(cause);
    if (!endpoint_peer_address(d->wire->fd, &peer))
        return DIAL_PENDING;
    /* Dialing a free port of one's own host can end in a connection to oneself. */
    address own = endpoint_own_address(d->wire->fd);
    if (own.port == peer.port && memcmp(own.ip, peer.ip, sizeof own.ip) == 0)
        return fail_with(ECONNREFUSED);
    if (!d->tls)
        return DIAL_DONE;
    d->shaking = true;
    return tls_wire_wrap(d->tls, false, &d->wire) == RDL_OK &&
                   tls_wire_expect(d->wire, d->name) == RDL_OK
               ? DIAL_PENDING
               : DIAL_REFUSED;
}

static dial_outcome shake(dialer *d)
{
    int awaited = tls_wire_shake(d->wire);
    if (awaited == WIRE_CLOSED)
        return errno == EPROTO ? DIAL_REFUSED : DIAL_FAILED;
    d->awaited = (short)awaited;
    return awaited ? DIAL_PENDING : DIAL_DONE;
}

dial_outcome dialer_advance(dialer *d, wire **connected)
{
    if (!d->wire && clock_now() < d->deadline)
        return DIAL_PENDING;
    dial_outcome outcome = d->wire ? DIAL_PENDING : begin(d);
    if (outcome == DIAL_PENDING && !d->shaking)
        outcome = check_connection(d);
    if (outcome == DIAL_PENDING && d->shaking)
        outcome = shake(d);
    if (outcome == DIAL_PENDING && clock_now() >= d->deadline)
        outcome = fail_with(ETIMEDOUT);
    if (outcome == DIAL_PENDING)
        return outcome;
    if (outcome == DIAL_DONE) {
        *connected = d->wire;
        d->wire = NULL;
    } else {
        hang_up(d);
        d->next_address = (d->next_address + 1) % d->address_count;
    }
    d->pause = d->pause == 0                  ? FIRST_PAUSE
               : d->pause < LONGEST_PAUSE / 2 ? 2 * d->pause
                                              : LONGEST_PAUSE;
    d->deadline = clock_deadline(d->pause);
    return outcome;
}
