/* Where connections wait until they have been greeted: those that this rank dials, and those that
 * come to its port. Nothing that strangers do here is an error, or takes more than a bounded room.
 */
#ifndef ROUNDEL_JOIN_NET_LOBBY_H
#define ROUNDEL_JOIN_NET_LOBBY_H

#include "join/address.h"
#include "join/net/greeting.h"

typedef struct visitor {
    greeting greeting;
    int tag; /* the dialer's own */
    /* The rest belongs to lobby.c. */
    int64_t since;
    struct visitor *next;
} visitor;

typedef struct lobby {
    int fd; /* readable when lobby_next() has something to do */
    int listener;
    bool borrowed; /* the listener */
    const credentials *own;
    visitor *visitors; /* the latest first */
    int stranger_count;
} lobby;

rdl_status lobby_open(lobby *l, const credentials *own);
void lobby_close(lobby *l);

/* With port 0 it picks one, and writes that to `where`. `*taken` says that the port is in use. */
rdl_status lobby_listen(lobby *l, address *where, bool *taken);

/* The same in two steps, for a listener that outlives its lobbies. */
rdl_status lobby_bind(address *where, int *listener, bool *taken);
rdl_status lobby_borrow(lobby *l, int listener);

void lobby_stop_listening(lobby *l);

/* Sets `*state` to GREETING_PENDING, or to why the call has already ended. */
rdl_status lobby_dial(lobby *l, const address *to, int peer, uint32_t lane, int tag,
                      greeting_state *state);

/* Gives the next dial that has ended, with its error text, or the next caller that has proved its
 * claim; or NULL. Ask at least once a second while there are visitors, as it also times them out.
 */
rdl_status lobby_next(lobby *l, visitor **greeted);

/* Closes the visitor's wire too, unless that was taken and set to NULL. */
void visitor_free(visitor *v);

/* This end's address of a connection, with port 0. */
address lobby_local_address(const wire *w);

#endif
