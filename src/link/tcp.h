/* TCP sockets, all non-blocking. A forked child closes its copies at once, so that a rank's sockets
 * end with the rank. */
#ifndef ROUNDEL_LINK_TCP_H
#define ROUNDEL_LINK_TCP_H

#include <stdint.h>

#include "link/wire.h"

/* These two return -1 and leave errno if they fail. */
int tcp_socket(int family);
int tcp_accept(int listener);
void tcp_close(int fd);

/* Takes over `fd`, also if it fails. The kernel then probes an idle connection, and breaks it
 * within `heartbeat` of the other host falling silent. A stopped process does not count as that.
 * After WIRE_CLOSED, errno has the cause, or 0 for an orderly end. */
rdl_status tcp_wire_open(int fd, int64_t heartbeat, wire **opened);

typedef enum tcp_health {
    TCP_IS_SETTLED, /* the probes will notice a cut */
    TCP_IS_SENDING,
    TCP_IS_CUT /* what it sent has gone unacknowledged for most of `heartbeat` */
} tcp_health;

tcp_health tcp_health_of(int fd, int64_t heartbeat);

/* The shortest round trip so far, in nanoseconds. */
int64_t tcp_round_trip(int fd);

#endif
