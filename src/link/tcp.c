#include "link/tcp.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"

enum {
    STATE_ESTABLISHED = 1 /* the header that names it clashes with the kernel's own */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool *is_ours; /* by descriptor */
static size_t capacity;

static void take_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    (void)pthread_mutex_unlock(&lock);
}

static void close_in_child(void)
{
    for (size_t fd = 0; fd < capacity; fd++) {
        if (is_ours[fd])
            (void)close((int)fd);
        is_ours[fd] = false;
    }
    drop_lock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(take_lock, drop_lock, close_in_child);
}

/* Drops the lock. */
static int adopt(int fd)
{
    int cause = errno;
    if (fd >= 0 && (size_t)fd >= capacity) {
        size_t grown = 2 * (size_t)fd + 64;
        bool *table = realloc(is_ours, grown);
        if (table) {
            memset(table + capacity, 0, grown - capacity);
            is_ours = table;
            capacity = grown;
        } else {
            (void)close(fd);
            fd = -1;
            cause = ENOMEM;
        }
    }
    if (fd >= 0)
        is_ours[fd] = true;
    drop_lock();
    errno = cause;
    return fd;
}

int tcp_socket(int family)
{
    take_lock();
    return adopt(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int tcp_accept(int listener)
{
    take_lock();
    return adopt(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

void tcp_close(int fd)
{
    take_lock();
    is_ours[fd] = false;
    (void)close(fd);
    drop_lock();
}

static ssize_t outcome_of(ssize_t moved)
{
    if (moved > 0)
        return moved;
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    int cause = moved < 0 ? errno : 0;
    char buffer[96];
    error_note("%s",
               cause ? strerror_r(cause, buffer, sizeof buffer) : "the connection was closed");
    errno = cause;
    return WIRE_CLOSED;
}

static ssize_t write_parts(wire *w, const struct iovec *parts, int count, bool stable)
{
    (void)stable;
    if (count == 1)
        return outcome_of(send(w->fd, parts->iov_base, parts->iov_len, MSG_NOSIGNAL));
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    return outcome_of(sendmsg(w->fd, &message, MSG_NOSIGNAL));
}

static ssize_t read_some(wire *w, void *to, size_t bytes)
{
    return outcome_of(recv(w->fd, to, bytes, 0));
}

static void close_wire(wire *w)
{
    tcp_close(w->fd);
    free(w);
}

static const wire_ops ops = {.write = write_parts, .read = read_some, .close = close_wire};

static void set_option(int fd, int level, int name, int64_t value)
{
    int at_least_1 = value > 1 ? (int)value : 1;
    (void)setsockopt(fd, level, name, &at_least_1, sizeof at_least_1);
}

/* The rest of the heartbeat is for the news to reach every rank. */
static int64_t silence_allowed(int64_t heartbeat)
{
    return heartbeat / 3 * 2;
}

rdl_status tcp_wire_open(int fd, int64_t heartbeat, wire **opened)
{
    *opened = malloc(sizeof **opened);
    if (!*opened) {
        tcp_close(fd);
        return error_no_memory("a connection");
    }
    int64_t seconds = silence_allowed(heartbeat) / SECOND;
    int64_t interval = seconds >= 20 ? seconds / 10 : 1;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds / 2);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, (seconds - seconds / 2) / interval);
    **opened = (wire){&ops, fd};
    return RDL_OK;
}

static struct tcp_info info_of(int fd)
{
    struct tcp_info info = {.tcpi_state = 0};
    socklen_t length = sizeof info;
    (void)getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length);
    return info;
}

/* TCP_USER_TIMEOUT would also break the connection to a rank that is only slow to read. */
tcp_health tcp_health_of(int fd, int64_t heartbeat)
{
    struct tcp_info info = info_of(fd);
    if (info.tcpi_state != STATE_ESTABLISHED)
        return TCP_IS_SETTLED; /* the other end has closed, and wants nothing more */
    bool unanswered = info.tcpi_retransmits > 0 || info.tcpi_probes > 1;
    if (unanswered && info.tcpi_last_ack_recv * MILLISECOND > silence_allowed(heartbeat))
        return TCP_IS_CUT;
    return info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0 ? TCP_IS_SENDING : TCP_IS_SETTLED;
}

int64_t tcp_round_trip(int fd)
{
    uint32_t least = info_of(fd).tcpi_min_rtt;
    return least == UINT32_MAX ? 0 : least * MICROSECOND;
}
