/* Stands in for this folder in a build without OpenSSL. No network is ever made, so the
 * functions that would make one refuse, and the rest have nothing to work on. */
#include "join/net/door.h"
#include "join/net/network.h"
#include "join/net/reception.h"

const char *network_absence(void)
{
    return "it was built without OpenSSL, which ranks on different hosts need";
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static rdl_status refuse(void)
{
    return error_set(RDL_UNSUPPORTED, "this Roundel has no network transport: %s",
                     network_absence());
}

rdl_status network_muster(const rendezvous_request *request, network **made)
{
    *made = NULL;
    return refuse();
}

rdl_status petition_open(const rendezvous_request *request, int32_t key, petition **opened,
                         admission *a)
{
    return refuse();
}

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

address network_address_of(const network *net, int rank)
{
    return (address){.port = 0};
}

door *door_share(door *d)
{
    return NULL;
}

void door_release(door *d)
{
}

void door_shut(door *d)
{
}

rdl_status doorstep_open(network *net, door *d, uint64_t predecessor, doorstep **opened)
{
    return refuse();
}

void doorstep_close(doorstep *s)
{
}

void doorstep_publish(doorstep *s, const stance *own)
{
}

rdl_status doorstep_serve(doorstep *s)
{
    return refuse();
}

sighting doorstep_look(doorstep *s, int rank, stance *seen)
{
    return SIGHTING_UNREACHABLE;
}

bool doorstep_hears(const doorstep *s, int rank)
{
    return false;
}

void doorstep_wait(doorstep *s, int64_t duration)
{
}

rdl_status reception_open(const invitation *job, const settings *resolved, const address *home,
                          bool first, reception **opened)
{
    return refuse();
}

void reception_close(reception *r)
{
}

rdl_status reception_poll(reception *r, int64_t duration, int32_t keys[RECEPTION_MOST_WAITING],
                          int *count)
{
    return refuse();
}

void reception_admit(reception *r, int index, const admission *a)
{
}

rdl_status reception_check(reception *r)
{
    return refuse();
}

void reception_dismiss(reception *r)
{
}

void reception_confirm(reception *r)
{
}

void petition_close(petition *p)
{
}

rdl_status petition_check(petition *p)
{
    return refuse();
}

rdl_status petition_await_verdict(petition *p)
{
    return refuse();
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
