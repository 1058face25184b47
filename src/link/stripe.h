/* One wire made of several, for networks that limit what a single connection may carry. */
#ifndef ROUNDEL_LINK_STRIPE_H
#define ROUNDEL_LINK_STRIPE_H

#include "link/wire.h"

enum {
    STRIPE_MOST_WIRES = 8
};

/* Takes over the wires, unless it fails. Both ends give them in the same order, and none of them
 * needs flushing. Its `fd` follows the wire that it last found empty or full. */
rdl_status stripe_wire_open(wire *const *wires, int count, wire **opened);

#endif
