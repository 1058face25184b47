/* Takes the place of the client and the server in a build that lacks one of their libraries. */
#include <roundel/server.h>

#include "federated/client.h"

const char *federated_absence(void)
{
    return "this build has no federated server or back end: install " MISSING " and build again";
}

static rdl_status unsupported(void)
{
    return error_set(RDL_UNSUPPORTED, "%s", federated_absence());
}

rdl_status federated_client_create(roster *r, const settings *resolved, const reduce_unit *unit,
                                   executor **created)
{
    (void)r, (void)resolved, (void)unit, (void)created;
    return unsupported();
}

rdl_status federated_client_join(executor *x, const char *terms, int64_t timeout)
{
    (void)x, (void)terms, (void)timeout;
    return unsupported();
}

rdl_status rdl_server_start(const rdl_server_options *options, rdl_server **server)
{
    (void)options;
    if (server)
        *server = NULL;
    return unsupported();
}

const char *rdl_server_address(const rdl_server *server)
{
    (void)server;
    return NULL;
}

void rdl_server_stop(rdl_server *server)
{
    (void)server;
}
