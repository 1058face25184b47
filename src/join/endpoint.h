/* TCP sockets at addresses. Those that return a descriptor give -1 and leave errno if they fail. */
#ifndef ROUNDEL_JOIN_ENDPOINT_H
#define ROUNDEL_JOIN_ENDPOINT_H

#include "join/address.h"

/* "Every interface" means both families, or IPv4 alone on a host that has no other. */
int endpoint_listen(const address *where);

/* A socket of the right family for endpoint_connect(). */
int endpoint_socket(const address *to);

/* Whether the connection is made or under way. */
bool endpoint_connect(int fd, const address *to);

address endpoint_own_address(int fd);

/* Returns false unless the socket is connected. */
bool endpoint_peer_address(int fd, address *peer);

#endif
