/* News between hosts. It does for the roster's mirrors what shared memory does within a host:
 *
 *   a failure     is passed on to every rank
 *   calls         go to the two ranks beside this one; if all agree with those, all agree
 *   a death       shows as the end of a line, with no farewell before it
 *   a roll call   makes every rank tell all others how many calls it has made, to find the missing
 *
 * A rank has lines to those 1, 4, 16, ... places before and after it, round a ring. So news takes
 * logarithmic steps, and goes round ranks that are stopped or gone. It also has a line to each rank
 * that it trades messages with or has long waited for, as those two may go on when all others have
 * left.
 *
 * The operator's thread runs all of this. */
#ifndef ROUNDEL_JOIN_NET_GOSSIP_H
#define ROUNDEL_JOIN_NET_GOSSIP_H

#include "join/net/line.h"

struct network;
struct contact;

enum {
    GOSSIP_STRIDE = 4
};

typedef struct gossip {
    uint64_t calls_told;
    uint64_t roll_call; /* the highest call that has been asked about */
    uint64_t *counts;   /* by rank: 1 + the count that was last passed on, or 0 */
    bool said_farewell;
} gossip;

/* Starts a new line, which this rank has dialled or answered. */
void gossip_open(const struct network *net, struct contact *with, wire *w, bool dialled);

/* Reads what has come on a contact's line. */
void gossip_hear(struct network *net, struct contact *from);

/* Sends what is new. */
void gossip_tell(struct network *net);
void gossip_say_farewell(struct network *net);

#endif
