/* Start-up across hosts. Each rank has a line to rank 0 for as long as it lasts:
 *
 *   rank -> 0   an application: its hello, its host, and where it listens
 *   0 -> rank   the directory of all ranks
 *   rank -> 0   a verdict, once it has met its host's ranks and its neighbours
 *   0 -> rank   a verdict
 *
 * Whatever goes wrong, rank 0 tells every rank that has called in. */
#ifndef ROUNDEL_JOIN_NET_MUSTER_H
#define ROUNDEL_JOIN_NET_MUSTER_H

#include "join/attendance.h"
#include "join/net/line.h"
#include "join/net/lobby.h"

struct network;

enum {
    MUSTER_PORTS = 8,
    MUSTER_LANE = 255,
    SUMMONS_LANE = 253 /* reception.h */
};

typedef struct application {
    hello hello;      /* without the secret */
    uint64_t machine; /* equal for ranks that share cores */
    uint64_t host;    /* equal for ranks that are to share memory */
    address listens;
    uint16_t door;
} application;

typedef struct listing {
    address listens;
    uint16_t door; /* a port at the same address */
    int32_t crowded;
    int32_t host; /* numbered from 0, in the order of their first ranks */
    int32_t pid;
} listing;

typedef struct directory {
    int64_t latency;
    int64_t sockets; /* for each lane of data */
    listing ranks[];
} directory;

static inline size_t directory_bytes(int size)
{
    return sizeof(directory) + (size_t)size * sizeof(listing);
}

typedef struct muster {
    const rendezvous_request *request;
    patience time;
    application own;
    lobby hall;
    line *lines; /* rank 0: by rank, and then as many again for callers. Others: one. */
    int line_count;
    /* Rank 0 alone has the rest. */
    attendance roll;
    application *applications;
    struct pollfd *watched;
} muster;

/* Tries once, or until the deadline, to open `lines[0]` to a rank 0 on the first `ports`. */
rdl_status muster_call(muster *m, int ports, bool once);

/* Waits for rank 0's next frame on that line. */
rdl_status muster_await_frame(muster *m, frame *f);

/* Listens at `where` on the first free one of the ports after `port`. `*taken` were not free. */
rdl_status muster_listen(lobby *hall, address where, uint16_t port, int *taken);

/* Each gives the network its directory. */
rdl_status muster_as_guest(struct network *net);
rdl_status muster_as_host(struct network *net);

/* These look for news without waiting. */
rdl_status muster_guest_news(struct network *net);
rdl_status muster_host_news(struct network *net);

rdl_status muster_guest_finish(struct network *net, rdl_status so_far);
rdl_status muster_host_finish(struct network *net, rdl_status so_far);

void muster_close(muster *m);

#endif
