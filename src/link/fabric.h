/* Wires over libfabric, for RDMA hardware. The library is opened at run time. */
#ifndef ROUNDEL_LINK_FABRIC_H
#define ROUNDEL_LINK_FABRIC_H

#include <stdint.h>

#include "link/wire.h"

/* One rank's endpoint. Different threads may open and use different wires of it at once.
 *
 * Data moves only while some wire of the endpoint is being called, at both ends, so a flush may
 * wait for the peer's next call, and for its first use of that wire. A wire's socket shows no
 * arrivals: its user polls. */
typedef struct fabric fabric;

/* What a peer needs to reach an endpoint. */
typedef struct fabric_address {
    unsigned char bytes[128];
} fabric_address;

/* Why there can be no endpoint, as a sentence for users; NULL if there can. */
const char *fabric_absence(void);

/* `local` is the numeric IP address of the interface that the rank's sockets use, for providers
 * that run over IP. `key` is drawn from the job's secret: messages without it are never matched. */
rdl_status fabric_open(const char *local, int rank, uint64_t key, fabric **opened,
                       fabric_address *address);

/* After its wires are closed. */
void fabric_close(fabric *f);

/* Both ends call this with the same `lane`, which is below 256, at about the same time. The wire
 * takes over `socket`, which carries nothing more, also if this fails. It gets its buffers at first
 * use, and they go with the endpoint: a lane to a peer is used once. Closing a wire in the middle
 * of a stable write may break the endpoint's other wires. */
rdl_status fabric_wire_open(fabric *f, int peer, int lane, const fabric_address *address,
                            wire *socket, wire **opened);

#endif
