/* Start-up among the ranks of one host. Rank 0 listens and the others call in:
 *
 *   rank -> 0   hello: the secret, rank, size, terms, identity, and its arena
 *   0 -> rank   a verdict, the communicator's shared memory, and every rank's arena
 *               (here each rank starts the thread that stands for it in the roster)
 *   rank -> 0   ready
 *   0 -> rank   a verdict
 *
 * Until the end the sockets show a death; from then on the roster does, and no socket stays open.
 * Whatever goes wrong, rank 0 tells every rank that has called in. */
#ifndef ROUNDEL_JOIN_RENDEZVOUS_H
#define ROUNDEL_JOIN_RENDEZVOUS_H

#include "join/invitation.h"
#include "join/roster.h"

typedef struct rendezvous_request {
    invitation invitation;
    int rank;
    int size;
    const settings *settings;
    const unsigned char *device; /* its 16-byte uuid, or NULL for a host communicator */
    size_t payload_bytes;        /* see roster.payload and segment.local */
    size_t local_bytes;
    struct door *
        *door; /* across hosts: the rank's door (net/door.h), which is made if it is NULL */
    /* Runs between the two rounds, once the roster is there. */
    rdl_status (*take_place)(void *context);
    /* Asked now and then, if not NULL. An error ends the start-up. */
    rdl_status (*interrupted)(void *context);
    void *context;
} rendezvous_request;

/* On failure too, the caller undoes `take_place` if it ran, and then calls roster_close(). */
rdl_status rendezvous_join(const rendezvous_request *request, roster *r);

#endif
