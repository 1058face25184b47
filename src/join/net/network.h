/* A rank's part in a job that may span hosts.
 *
 *   network_muster()   all ranks call in at rank 0 over TCP, and learn who is on which host
 *   (each host's ranks then meet in shared memory, as in rendezvous.h)
 *   network_start()    each connects to its neighbours, and waits for all the others
 *
 * From then on a thread answers calls, makes connections when they are first needed, and passes
 * news on (gossip.h). It sleeps while there is nothing to do. */
#ifndef ROUNDEL_JOIN_NET_NETWORK_H
#define ROUNDEL_JOIN_NET_NETWORK_H

#include "join/rendezvous.h"
#include "link/wire.h"

typedef struct network network;

typedef enum network_lane {
    LANE_NEWS,
    LANE_COLLECTIVES,
    LANE_MESSAGES,
    LANE_BESIDE_A_DEVICE, /* the library's own collectives, which must pass the streams' */
    NETWORK_LANES
} network_lane;

/* What the muster has found. */
typedef struct network_map {
    placement placement;
    bool crowded; /* this machine's ranks outnumber its cores, whatever hosts they count as */
    address own;  /* where other hosts reach this one */
    uint64_t run; /* a hash of where all ranks listen, which differs from run to run */
} network_map;

/* Why this build has no network, as a sentence for users; NULL if it has. */
const char *network_absence(void);

/* The caller closes `*made` after a failure too. `request` must last until network_start() ends. */
rdl_status network_muster(const rendezvous_request *request, network **made);
const network_map *network_map_of(const network *net);

address network_address_of(const network *net, int rank); /* with port 0 */

/* Between the muster and the start: an error if the start-up has failed elsewhere. */
rdl_status network_interruption(network *net);

/* `so_far` is how the meeting on this host went. Whatever failed anywhere is returned on all ranks.
 * If the job has one host after all, this starts nothing. */
rdl_status network_start(network *net, roster *r, rdl_status so_far);

/* Gives the wire to `peer`, or NULL while that is being connected, which the first call starts.
 * The wire belongs to the network. An error means that the peer cannot be reached. */
rdl_status network_wire(network *net, int peer, network_lane lane, wire **w);

/* Fails the communicator because a wire to `peer` broke, for the reason in the error text. */
rdl_status network_fail_broken(network *net, int peer);

/* Has the thread pass on what is new in the roster. With a `roll_call` above 0, every rank is asked
 * to say once it has made that call. */
void network_spread(network *net, uint64_t roll_call);

/* Waits until all that was sent has reached its host, unless the communicator has failed. Then says
 * farewell to the neighbours, and ends the thread. The wires stay open. */
void network_leave(network *net);
void network_close(network *net);

#endif
