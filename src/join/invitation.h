/* What a rank needs to find its job: where the ranks meet, and the secret that lets it in. It comes
 * from a unique id, or from the launcher's environment. */
#ifndef ROUNDEL_JOIN_INVITATION_H
#define ROUNDEL_JOIN_INVITATION_H

#include "base/settings.h"

typedef struct invitation {
    uint64_t name[2]; /* not secret: other users can see it in the socket's address */
    unsigned char secret[SETTINGS_TEXT_BYTES];
} invitation;

rdl_status invitation_from_id(const rdl_unique_id *id, invitation *out);

/* Each call in a process names a new communicator, so ranks must make theirs in the same order. */
rdl_status invitation_from_launcher(const settings *resolved, invitation *out, int *rank,
                                    int *size);

#endif
