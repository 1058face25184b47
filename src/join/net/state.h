/* One rank's network. Private to this folder. */
#ifndef ROUNDEL_JOIN_NET_STATE_H
#define ROUNDEL_JOIN_NET_STATE_H

#include "join/net/gossip.h"
#include "join/net/lobby.h"
#include "join/net/muster.h"
#include "join/net/network.h"
#include "link/stripe.h"

typedef enum dial_state {
    DIAL_NONE,
    DIAL_WANTED,
    DIAL_RINGING,
    DIAL_OVER,    /* it succeeded, or the peer is unreachable */
    DIAL_ANSWERED /* the peer's call was accepted */
} dial_state;

/* A lane to one peer: one socket, or as many as are striped. */
typedef struct channel {
    dial_state dials[STRIPE_MOST_WIRES];
    wire *sockets[STRIPE_MOST_WIRES];
    int socket_count;
    wire *whole; /* owns the sockets once they are all there */
} channel;

typedef struct contact {
    channel lanes[NETWORK_LANES];
    line news;
    bool awaits_first_word; /* the peer dialled the line, and may have left before the answer */
    bool knows_of_failure;
    fabric_address fabric;
    char unreachable[128]; /* why, or empty */
    int rank;
    struct contact *next;
} contact;

struct network {
    int rank;
    int size;
    int64_t timeout;
    int64_t warn_after;
    log_level log;
    credentials own;
    lobby lobby;
    network_map map;
    directory *directory;
    int *host_of;
    fabric *fabric;
    muster muster;

    /* See operator.c. The thread holds the lock except while it sleeps. */
    pthread_mutex_t lock;
    roster *roster;
    contact **contacts; /* by rank; NULL until there has been a call either way */
    contact *contact_list;
    bool has_wanted_dials;
    gossip gossip;
    struct pollfd *watched;
    int alarm; /* an eventfd that wakes the thread */
    pthread_t thread;
    bool has_thread;
    _Atomic bool stopping;
    _Atomic uint64_t roll_call;
};

rdl_status operator_start(network *net);
void operator_stop(network *net);
void operator_wake(network *net);

/* Places the dials that are wanted, and takes the calls that have come. */
rdl_status switchboard_serve(network *net);
void switchboard_close_wires(network *net);

/* Fails the communicator because `peer` has fallen silent, as the error text says. */
rdl_status network_fail_cut(network *net, int peer);

/* Fills in the mirror of a rank that is about to be named. */
void network_identify(network *net, int rank);

#endif
