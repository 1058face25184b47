/* IP addresses: resolving names, and choosing among a host's interfaces. */
#ifndef ROUNDEL_JOIN_ADDRESS_H
#define ROUNDEL_JOIN_ADDRESS_H

#include <roundel/roundel.h>

enum {
    ADDRESS_TEXT_BYTES = 64,
    ADDRESS_MOST_A_NAME = 4
};

/* As it travels. All zeros in `ip` means every interface. */
typedef struct address {
    unsigned char ip[16]; /* IPv4 is mapped, as ::ffff:a.b.c.d */
    uint16_t port;
} address;

struct sockaddr;

/* Returns false unless `from` is IPv4 or IPv6. `from` may be NULL. */
bool address_from_sockaddr(const struct sockaddr *from, address *out);

/* Takes only the numeric forms, those of IPv6 with or without brackets. The port is 0. */
bool address_parse(const char *text, address *out);

/* `name` is a host's name or a numeric address. Gives at least one address, with port 0. */
rdl_status address_resolve(const char *name, address found[ADDRESS_MOST_A_NAME], int *count);

/* This host's address on the interface that the setting `interface` selects. That is a list of
 * names, beginnings of names, addresses or subnets; after a '^', of those to leave out; and after a
 * '=', names are exact. With an empty one, it is the interface most likely to reach other hosts. */
rdl_status address_choose(const char *interface, address *chosen);

/* The speed of the interface that has this address, in megabits a second; 0 if that is unknown. */
int64_t address_megabits(const address *own);

bool address_is_any(const address *a);
bool address_is_loopback(const address *a);
bool address_is_ipv4(const address *a);

/* Whether an interface of this host has the address. */
bool address_is_own(const address *a);

/* Whether `name` is "localhost" or a numeric loopback address. Asks no name server. */
bool address_names_loopback(const char *name);

/* The numeric form without the port, such as "10.0.0.7" or "fd00::7". */
void address_format(const address *a, char text[ADDRESS_TEXT_BYTES]);

#endif
