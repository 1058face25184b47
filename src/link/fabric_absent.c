/* Takes the place of the other fabric files in a build that found no libfabric. */
#include "link/fabric.h"

#include "base/error.h"

const char *fabric_absence(void)
{
    return "this build has no libfabric: install its headers (libfabric-dev) and build again";
}

rdl_status fabric_open(const char *local, int rank, uint64_t key, fabric **opened,
                       fabric_address *address)
{
    (void)local, (void)rank, (void)key, (void)opened, (void)address;
    return error_set(RDL_UNSUPPORTED, "%s", fabric_absence());
}

void fabric_close(fabric *f)
{
    (void)f;
}

rdl_status fabric_wire_open(fabric *f, int peer, int lane, const fabric_address *address,
                            wire *socket, wire **opened)
{
    (void)f, (void)peer, (void)lane, (void)address, (void)opened;
    socket->ops->close(socket);
    return error_set(RDL_UNSUPPORTED, "%s", fabric_absence());
}
