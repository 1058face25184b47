/* The executor for host memory that runs each collective through a federated server. */
#ifndef ROUNDEL_FEDERATED_CLIENT_H
#define ROUNDEL_FEDERATED_CLIENT_H

#include "exec/executor.h"
#include "reduce/reduce.h"

/* Why this build has neither the client nor the server, or NULL if it has them. */
const char *federated_absence(void);

/* In `r` every other rank is a mirror. This does not dial yet. If it fails after it has set
 * `created`, the caller destroys that. The executor takes no sends or receives. */
rdl_status federated_client_create(roster *r, const settings *resolved, const reduce_unit *unit,
                                   executor **created);

/* Waits for the server, and then for every rank. All must give the same `terms`, which say in
 * words what they have to agree on. */
rdl_status federated_client_join(executor *x, const char *terms, int64_t timeout);

#endif
