/* TCP, and the network under it, with the behaviour of Linux where the library can tell:
 *
 *   - bytes that have arrived can be read before an error, which is reported once;
 *   - closing with bytes unread, or getting bytes once closed, resets and drops what is unsent;
 *   - behind a cut, keepalive ends an idle connection, and TCP_INFO shows a busy one retrying.
 *
 * Each end has one flight at a time under way to its peer, which is acknowledged as it lands. */
#include <linux/tcp.h>
#include <poll.h>
#include <string.h>

#include "file.h"

#define RETRY_EVERY (100 * MILLISECOND)
#define LONGEST_FLIGHT_ON_A_HOST (10 * MICROSECOND)

enum {
    FIRST_FREE_PORT = 32768,
    LINUX_ESTABLISHED = 1,
    LINUX_CLOSE = 7
};

typedef enum tcp_state {
    FRESH,
    CONNECTING,
    OPEN,
    BROKEN
} tcp_state;

typedef struct tcp {
    file file;
    struct tcp *next;
    struct tcp *next_bound;
    struct tcp *peer;
    tcp_state state;
    int error;
    struct sockaddr_in own;
    struct sockaddr_in remote;
    int remote_host;
    bool closed;
    bool peer_closed;
    int64_t heard_at;
    int keepalive[3]; /* by option, from TCP_KEEPIDLE on */

    /* What this end sends: consumed <= delivered <= in_flight <= written. */
    char *ring;
    uint64_t consumed;
    uint64_t delivered;
    uint64_t in_flight;
    uint64_t written;
    bool flying;
    int retries;
    bool owes_reset;
} tcp;

static struct {
    tcp *sockets;
    tcp *bound;
    unsigned cut;
    bool retrying;
    uint16_t ports_given;
} net;

void tcp_reset(void)
{
    memset(&net, 0, sizeof net);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int host_of(const tcp *s)
{
    return s->file.owner->host;
}

static bool is_cut(const tcp *s)
{
    return ((net.cut >> host_of(s)) ^ (net.cut >> s->remote_host)) & 1;
}

static tcp *enlist(tcp *s)
{
    s->own.sin_family = AF_INET;
    s->heard_at = kernel.now;
    s->next = net.sockets;
    return net.sockets = s;
}

file *tcp_create(void)
{
    return &enlist(file_create(&tcp_kind, sizeof(tcp)))->file;
}

/* ---- The network ---------------------------------------------------------------------------- */

static void land(void *argument);

static void transmit(tcp *s)
{
    if (s->flying || s->retries > 0)
        return;
    if (s->state == OPEN)
        s->in_flight = least(s->written, s->consumed + kernel.weather.socket_bytes);
    bool ends =
        s->state == OPEN && s->closed && s->in_flight == s->written && !s->peer->peer_closed;
    s->flying = s->state == CONNECTING || s->owes_reset || ends || s->in_flight > s->delivered;
    if (s->flying)
        kernel_after(kernel_random_span(s->remote_host == host_of(s)
                                            ? LONGEST_FLIGHT_ON_A_HOST
                                            : kernel.weather.longest_flight),
                     land, s);
}

static void break_off(tcp *s, int error, bool tells_peer)
{
    if (s->state != BROKEN)
        s->error = error;
    s->state = BROKEN;
    s->owes_reset = tells_peer && s->peer;
    file_changed(&s->file);
    transmit(s);
}

static tcp *find_bound(int host, const struct sockaddr_in *at)
{
    for (tcp *s = net.bound; s; s = s->next_bound) {
        in_addr_t ip = s->own.sin_addr.s_addr;
        if (s->state == FRESH && !s->closed && s->own.sin_port == at->sin_port &&
            host_of(s) == host && (!ip || !at->sin_addr.s_addr || ip == at->sin_addr.s_addr))
            return s;
    }
    return NULL;
}

static void land_call(tcp *s)
{
    tcp *listener = find_bound(s->remote_host, &s->remote);
    if (!listener || !listener->file.listening) {
        break_off(s, ECONNREFUSED, false);
        return;
    }
    tcp *called = s->peer = enlist(socket_create_caller(&listener->file, sizeof *s));
    called->peer = s;
    called->own = s->remote;
    called->remote = s->own;
    called->remote_host = host_of(s);
    called->state = s->state = OPEN;
}

static void land_on_peer(tcp *s)
{
    tcp *peer = s->peer;
    size_t bytes = s->in_flight - s->delivered;
    if (peer->state == BROKEN || (peer->closed && bytes > 0)) {
        s->in_flight = s->delivered;
        break_off(peer, ECONNRESET, false);
        break_off(s, s->peer_closed ? EPIPE : ECONNRESET, false);
        return;
    }
    if (bytes > 0 && kernel.weather.short_transfers && kernel_random(4) == 0)
        bytes = 1 + kernel_random(bytes);
    s->delivered += bytes;
    peer->heard_at = kernel.now;
    if (bytes == 0 && s->owes_reset) {
        s->owes_reset = false;
        break_off(peer, peer->peer_closed ? EPIPE : ECONNRESET, false);
    }
    peer->peer_closed |= bytes == 0 && s->state == OPEN && s->closed;
    file_changed(&peer->file);
}

static void land(void *argument)
{
    tcp *s = argument;
    if (is_cut(s)) {
        s->flying = false;
        s->retries = 1;
        return;
    }
    s->heard_at = kernel.now;
    if (s->state == CONNECTING)
        land_call(s);
    else if (s->peer)
        land_on_peer(s);
    s->flying = false;
    file_changed(&s->file);
    transmit(s);
}

static bool has_given_up_probing(const tcp *s)
{
    int seconds = s->keepalive[0] + s->keepalive[1] * s->keepalive[2];
    return s->state == OPEN && seconds > 0 && s->written == s->delivered &&
           kernel.now - s->heard_at >= seconds * SECOND;
}

static void retry(void *unused)
{
    for (tcp *s = net.sockets; s; s = s->next) {
        if (!is_cut(s)) {
            s->retries = 0;
            transmit(s);
        } else if (has_given_up_probing(s)) {
            break_off(s, ETIMEDOUT, true);
        } else if (s->retries > 0 || s->written > s->delivered) {
            s->retries++;
        }
    }
    net.retrying = net.cut != 0;
    if (net.retrying)
        kernel_after(RETRY_EVERY, retry, unused);
}

void network_cut(unsigned hosts)
{
    /* Probes have been answered all along. */
    for (tcp *s = net.sockets; s; s = s->next)
        if (s->keepalive[0] > 0 && !is_cut(s))
            s->heard_at = kernel.now - (kernel.now - s->heard_at) % (s->keepalive[0] * SECOND);
    net.cut = hosts;
    if (!net.retrying)
        kernel_after(RETRY_EVERY, retry, NULL);
    net.retrying = true;
}

void network_heal(void)
{
    net.cut = 0;
}

bool network_reset_one(void)
{
    tcp *chosen = NULL;
    uint64_t candidates = 0;
    for (tcp *s = net.sockets; s; s = s->next)
        if (s->state == OPEN && !s->closed && s->remote_host != host_of(s) &&
            kernel_random(++candidates) == 0)
            chosen = s;
    if (!chosen)
        return false;
    chosen->in_flight = chosen->delivered;
    break_off(chosen, ECONNRESET, true);
    return true;
}

/* ---- The calls ------------------------------------------------------------------------------ */

static bool is_loopback(const struct sockaddr_in *at)
{
    return ntohl(at->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int take_address(file *f, const void *address, socklen_t length)
{
    tcp *s = (tcp *)f;
    struct sockaddr_in at;
    memcpy(&at, address, least(length, sizeof at));
    if (at.sin_addr.s_addr && !is_loopback(&at) && at.sin_addr.s_addr != host_ip(host_of(s)))
        return fail_with(EADDRNOTAVAIL);
    if (at.sin_port && find_bound(host_of(s), &at))
        return fail_with(EADDRINUSE);
    s->own = at;
    s->next_bound = net.bound;
    net.bound = s;
    if (!at.sin_port)
        s->own.sin_port = htons((uint16_t)(FIRST_FREE_PORT + net.ports_given++ % FIRST_FREE_PORT));
    return 0;
}

static int call(file *f, const void *to, socklen_t length)
{
    tcp *s = (tcp *)f;
    memcpy(&s->remote, to, least(length, sizeof s->remote));
    bool near = is_loopback(&s->remote);
    uint32_t host = ntohl(s->remote.sin_addr.s_addr) - ntohl(host_ip(0));
    if (!near && host >= MOST_HOSTS)
        return fail_with(ENETUNREACH);
    s->remote_host = near ? host_of(s) : (int)host;
    s->own.sin_addr.s_addr = near ? s->remote.sin_addr.s_addr : host_ip(host_of(s));
    s->state = CONNECTING;
    transmit(s);
    return fail_with(EINPROGRESS);
}

static size_t ring_bytes(void)
{
    return 2 * kernel.weather.socket_bytes;
}

static size_t room_of(const tcp *s)
{
    return s->state == OPEN ? kernel.weather.socket_bytes - (s->written - s->delivered) : 0;
}

static size_t unread_by(const tcp *s)
{
    return s->peer ? s->peer->delivered - s->peer->consumed : 0;
}

static size_t shorten(size_t bytes)
{
    bool cuts = bytes > 0 && kernel.weather.short_transfers && kernel_random(4) == 0;
    return cuts ? 1 + (size_t)kernel_random_span((int64_t)bytes - 1) : bytes;
}

static int report_error(tcp *s)
{
    int error = s->error;
    s->error = 0;
    return fail_with(error ? error : EPIPE);
}

static ssize_t put(file *f, const struct msghdr *message)
{
    tcp *s = (tcp *)f;
    if (s->state == BROKEN)
        return report_error(s);
    size_t bytes = shorten(least(socket_message_bytes(message), room_of(s)));
    if (bytes == 0)
        return fail_with(EAGAIN);
    s->ring = s->ring ? s->ring : simulated_malloc(ring_bytes());
    uint64_t end = s->written + bytes;
    for (const struct iovec *part = message->msg_iov; s->written < end; part++) {
        for (size_t done = 0, run = 0; done < part->iov_len && s->written < end; done += run) {
            size_t at = s->written % ring_bytes();
            run = least(least(part->iov_len - done, end - s->written), ring_bytes() - at);
            memcpy(s->ring + at, (const char *)part->iov_base + done, run);
            s->written += run;
        }
    }
    transmit(s);
    return (ssize_t)bytes;
}

static ssize_t get(file *f, struct msghdr *message)
{
    tcp *s = (tcp *)f;
    if (unread_by(s) == 0) {
        if (s->peer_closed || (s->state == BROKEN && !s->error))
            return 0;
        return s->error ? report_error(s) : fail_with(EAGAIN);
    }
    tcp *from = s->peer;
    char *to = message->msg_iov->iov_base;
    size_t bytes = shorten(least(message->msg_iov->iov_len, unread_by(s)));
    size_t at = from->consumed % ring_bytes();
    size_t first = least(bytes, ring_bytes() - at);
    memcpy(to, from->ring + at, first);
    memcpy(to + first, from->ring, bytes - first);
    from->consumed += bytes;
    transmit(from);
    return (ssize_t)bytes;
}

static short events(const file *f)
{
    const tcp *s = (const tcp *)f;
    if (s->state == BROKEN || s->state == FRESH)
        return (short)(POLLIN | POLLOUT | POLLHUP | (s->error ? POLLERR : 0));
    return (short)((unread_by(s) > 0 || s->peer_closed ? POLLIN : 0) |
                   (room_of(s) > 0 ? POLLOUT : 0));
}

static void refuse(file *f)
{
    break_off((tcp *)f, 0, true);
}

static void hang_up(file *f)
{
    tcp *s = (tcp *)f;
    s->closed = true;
    if (s->state == CONNECTING || (s->state == OPEN && unread_by(s) > 0))
        refuse(f);
    transmit(s);
}

const file_kind tcp_kind = {events, hang_up, take_address, call, put, get, refuse};

int simulated_getsockname(int fd, void *at, socklen_t *length)
{
    *length = sizeof(struct sockaddr_in);
    memcpy(at, &((tcp *)file_at(fd, &tcp_kind))->own, *length);
    return 0;
}

int simulated_getpeername(int fd, void *at, socklen_t *length)
{
    const tcp *s = (tcp *)file_at(fd, &tcp_kind);
    *length = sizeof s->remote;
    memcpy(at, &s->remote, *length);
    return s->state == OPEN ? 0 : fail_with(ENOTCONN);
}

int simulated_setsockopt(int fd, int level, int name, const int *value, socklen_t length)
{
    tcp *s = (tcp *)file_at(fd, &tcp_kind);
    bool harmless = level == IPPROTO_TCP  ? name == TCP_NODELAY
                    : level == SOL_SOCKET ? name == SO_KEEPALIVE || name == SO_REUSEADDR
                                          : level == IPPROTO_IPV6;
    if (level == IPPROTO_TCP && name >= TCP_KEEPIDLE && name <= TCP_KEEPCNT &&
        length == sizeof(int))
        s->keepalive[name - TCP_KEEPIDLE] = *value;
    else if (!harmless)
        kernel_fail("the socket option %d at level %d is not simulated", name, level);
    return 0;
}

static struct tcp_info info_of(const tcp *s)
{
    return (struct tcp_info){
        .tcpi_state = s->state == OPEN && !s->peer_closed ? LINUX_ESTABLISHED : LINUX_CLOSE,
        .tcpi_retransmits = s->retries > 2,
        .tcpi_last_ack_recv = (uint32_t)((kernel.now - s->heard_at) / MILLISECOND),
        .tcpi_unacked = s->in_flight > s->delivered,
        .tcpi_notsent_bytes = (uint32_t)(s->written - s->in_flight),
        .tcpi_min_rtt = (uint32_t)(kernel.weather.longest_flight / 8 / MICROSECOND),
    };
}

int simulated_getsockopt(int fd, int level, int name, void *value, const socklen_t *length)
{
    KERNEL_ENTER();
    if (level == SOL_SOCKET && name == SO_PEERCRED && *length == sizeof(struct ucred))
        *(struct ucred *)value = (struct ucred){.uid = USER_ID};
    else if (level == IPPROTO_TCP && name == TCP_INFO && *length == sizeof(struct tcp_info))
        *(struct tcp_info *)value = info_of((tcp *)file_at(fd, &tcp_kind));
    else
        kernel_fail("the socket option %d at level %d is not simulated", name, level);
    return 0;
}
