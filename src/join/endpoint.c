#include "join/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "link/tcp.h"

enum {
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

int endpoint_listen(const address *where)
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

int endpoint_socket(const address *to)
{
    return tcp_socket(address_is_ipv4(to) ? AF_INET : AF_INET6);
}

bool endpoint_connect(int fd, const address *to)
{
    socket_address at;
    socklen_t length = socket_address_of(to, &at);
    return connect(fd, &at.any, length) == 0 || errno == EINPROGRESS;
}

address endpoint_own_address(int fd)
{
    socket_address found = {.v6 = {.sin6_family = AF_INET6}};
    socklen_t length = sizeof found;
    address own = {.port = 0};
    (void)getsockname(fd, &found.any, &length);
    (void)address_from_sockaddr(&found.any, &own);
    return own;
}

bool endpoint_peer_address(int fd, address *peer)
{
    socket_address found = {.v6 = {.sin6_family = AF_INET6}};
    socklen_t length = sizeof found;
    return getpeername(fd, &found.any, &length) == 0 && address_from_sockaddr(&found.any, peer);
}
