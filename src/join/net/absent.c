/* Stands in for this folder in a build without OpenSSL. No network is ever made, so only the first
 * two functions are reached. */
#include "join/net/network.h"

const char *network_absence(void)
{
    return "it was built without OpenSSL, which ranks on different hosts need";
}

rdl_status network_muster(const rendezvous_request *request, network **made)
{
    (void)request;
    *made = NULL;
    return error_set(RDL_UNSUPPORTED, "this Roundel has no network transport: %s",
                     network_absence());
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

const network_map *network_map_of(const network *net)
{
    return NULL;
}

rdl_status network_interruption(network *net)
{
    return RDL_UNSUPPORTED;
}

rdl_status network_start(network *net, roster *r, rdl_status so_far)
{
    return RDL_UNSUPPORTED;
}

rdl_status network_wire(network *net, int peer, network_lane lane, wire **w)
{
    return RDL_UNSUPPORTED;
}

rdl_status network_fail_broken(network *net, int peer)
{
    return RDL_UNSUPPORTED;
}

void network_spread(network *net, uint64_t roll_call)
{
}

void network_leave(network *net)
{
}

void network_close(network *net)
{
}

/* NOLINTEND(misc-unused-parameters) */
