/* The rules behind address_choose(), apart from what the system says of its interfaces. */
#ifndef ROUNDEL_JOIN_ADDRESS_CHOICE_H
#define ROUNDEL_JOIN_ADDRESS_CHOICE_H

#include "join/address.h"

/* One address of an interface that is up. */
typedef struct address_offer {
    const char *name;
    address at;
    bool default_route; /* leaves by this interface, for this address's family */
} address_offer;

rdl_status address_choose_among(const address_offer *offers, size_t count, const char *interface,
                                address *chosen);

#endif
