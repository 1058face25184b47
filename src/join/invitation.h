/* What a rank needs to find its job: where the ranks meet, and the secret that lets it in. It comes
 * from a unique id, or from the launcher's environment. */
#ifndef ROUNDEL_JOIN_INVITATION_H
#define ROUNDEL_JOIN_INVITATION_H

#include "base/settings.h"
#include "join/address.h"

typedef struct invitation {
    uint64_t name[2]; /* not secret: other users can see it in the socket's address */
    unsigned char secret[SETTINGS_TEXT_BYTES];

    /* The job may span hosts, so its ranks first meet over TCP. Rank 0 is at one of `hosts`, on one
     * of the ports after `port`. Unless `exact`, it listens on every interface. */
    bool networked;
    bool exact;
    address hosts[ADDRESS_MOST_A_NAME];
    int host_count;
    uint16_t port;
} invitation;

/* An id whose rank 0 will be at `host`, or with NULL one for the ranks of a single host. */
rdl_status invitation_make_id(const address *host, rdl_unique_id *id);

/* `one_host` says that the ranks are known to share a host, whatever the id allows. */
rdl_status invitation_from_id(const rdl_unique_id *id, const settings *resolved, bool one_host,
                              invitation *out);

/* For a communicator that ranks who share `parent` start without a word: the same `salt` gives the
 * same invitation. Its rank 0 is at `host`. */
rdl_status invitation_derive(const invitation *parent, uint64_t salt, address host,
                             const settings *resolved, bool one_host, invitation *out);

/* Where a running job admits newcomers (net/reception.h): at the address of `id`, or with NULL at
 * the launcher's. A `newcomer` looks for the job on its own host too. */
rdl_status invitation_for_newcomers(const rdl_unique_id *id, const settings *resolved,
                                    bool newcomer, invitation *out);

/* The same on every rank of a communicator, and different in others. */
uint64_t invitation_key(const invitation *job);

rdl_status invitation_random(void *bytes, size_t count);

/* Each call in a process names a new communicator, so ranks must make theirs in the same order. */
rdl_status invitation_from_launcher(const settings *resolved, invitation *out, int *rank,
                                    int *size);

#endif
