/* News between hosts, along a binary tree of all ranks. It does for the roster's mirrors what
 * shared memory does for the ranks of a host:
 *
 *   a failure     is passed on to every rank
 *   calls         go to the neighbours; if all agree with their neighbours, all agree
 *   a death       shows as the end of a line, with no farewell before it
 *   a roll call   makes every rank tell all others how many calls it has made, to find the missing
 *
 * The switchboard's thread runs all of this. */
#ifndef ROUNDEL_JOIN_NET_GOSSIP_H
#define ROUNDEL_JOIN_NET_GOSSIP_H

#include "join/net/line.h"

struct network;

enum {
    GOSSIP_NEIGHBOURS = 3 /* the parent, and then the children */
};

typedef struct gossip {
    line lines[GOSSIP_NEIGHBOURS];
    uint64_t calls_told;
    bool failure_told;
    uint64_t roll_call; /* the highest call that has been asked about */
    uint64_t answered;  /* 1 + the count that this rank last gave, or 0 */
} gossip;

/* The rank at that place beside `rank`, which may not be in the job; -1 for the root's parent. */
static inline int gossip_neighbour(int rank, int place)
{
    return place > 0 ? 2 * rank + place : rank > 0 ? (rank - 1) / 2 : -1;
}

/* Reads what has come, and sends what is new. */
void gossip_serve(struct network *net);
void gossip_say_farewell(struct network *net);

#endif
