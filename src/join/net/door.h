/* A door is a port at which a rank can be asked whether it is still in its job, when the network
 * of a failed communicator cannot be trusted to say. It passes from a communicator to its
 * successor, and nobody answers there outside a shrink. So the kernel refuses a call only if the
 * rank has died or has given up the job, and that is the one proof of either that another host can
 * have. */
#ifndef ROUNDEL_JOIN_NET_DOOR_H
#define ROUNDEL_JOIN_NET_DOOR_H

#include "join/address.h"
#include "join/stance.h"

struct network;

enum {
    DOOR_LANE = 254
};

typedef struct door door;

/* Picks a port on `where`. */
rdl_status door_open(address where, door **opened);
uint16_t door_port(const door *d);

/* These three take NULL. The door closes with its last user, or for all of them by door_shut(),
 * which any thread may call. */
door *door_share(door *d);
void door_release(door *d);
void door_shut(door *d);

/* A rank's attendance at its door during a shrink. It sends its stance to all that call, and calls
 * those whose stance it is asked for. */
typedef struct doorstep doorstep;

/* A rank that still answers as the communicator with the key `predecessor` counts as silent. */
rdl_status doorstep_open(struct network *net, door *d, uint64_t predecessor, doorstep **opened);
void doorstep_close(doorstep *s);
void doorstep_publish(doorstep *s, const stance *own);

/* These two never wait. */
rdl_status doorstep_serve(doorstep *s);
sighting doorstep_look(doorstep *s, int rank, stance *seen);

/* Whether a line is open on which that rank's next stance would come. */
bool doorstep_hears(const doorstep *s, int rank);

void doorstep_wait(doorstep *s, int64_t duration);

#endif
