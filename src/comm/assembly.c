#include "comm/assembly.h"

#include "base/hash.h"
#include "exec/bridge/bridge.h"
#include "exec/device/device_executor.h"
#include "exec/host/host.h"
#include "join/net/network.h"

enum {
    /* A device communicator's own exchanges are only a few words. */
    SLOT_BESIDE_A_DEVICE = 1024
};

typedef struct assembly {
    const communicator_request *request;
    communicator *comm;
    assembly_maker *make_executor; /* NULL for the native ones */
    placement placement;
    int first_on_host;
    settings host_settings;
    executor_space host_space;
    executor_space device_space; /* or that of the bridge's host executor */
    bool has_tiers;
    settings tier_settings;
} assembly;

rdl_status assembly_check_host(const rdl_device *device, int hosts, int ranks)
{
    int most = device && hosts == 1 ? KERNEL_MAX_RANKS : ROSTER_MAX_RANKS_A_HOST;
    REQUIRE(ranks <= most, "a %s communicator has 1 to %d ranks on one host, not %d",
            device ? "device" : "host", most, ranks);
    return RDL_OK;
}

static bool has_leader(const assembly *a)
{
    return a->comm->device && !a->make_executor && a->placement.hosts == 1;
}

static rdl_status make_executors(assembly *a)
{
    communicator *comm = a->comm;
    roster *r = &comm->roster;
    char *local = r->segment->local;
    network_lane lane = comm->device || a->make_executor ? LANE_BESIDE_A_DEVICE : LANE_COLLECTIVES;
    TRY(host_executor_create(r, &a->host_settings, lane, r->payload, local, &comm->host));
    comm->executor = comm->host;
    if (a->make_executor)
        return a->make_executor(comm);
    if (!comm->device)
        return RDL_OK;
    char *shared = r->payload + a->host_space.shared_bytes;
    local += a->host_space.local_bytes;
    if (has_leader(a))
        return device_executor_create(r, &comm->settings, comm->device, shared, local,
                                      &comm->executor);
    /* The bridge gets a host executor of its own. The library's exchanges block their caller, so
     * they cannot queue behind calls whose streams may wait for what the caller does next. */
    TRY(host_executor_create(r, &comm->settings, LANE_COLLECTIVES, shared, local, &comm->carrier));
    if (a->has_tiers)
        TRY(device_executor_create(r, &a->tier_settings, comm->device,
                                   shared + a->device_space.shared_bytes,
                                   local + a->device_space.local_bytes, &comm->within_host));
    return bridge_executor_create(r, &comm->settings, comm->device, comm->carrier,
                                  comm->within_host, &comm->executor);
}

static rdl_status make_parts(void *context)
{
    assembly *a = context;
    communicator *comm = a->comm;
    roster *r = &comm->roster;
    ledger_open(r, r->network ? network_map_of(r->network)->run : r->members[0]->identity.process,
                a->request->parent, comm->device ? comm->device->info.name : NULL);
    TRY(make_executors(a));
    return watchdog_start(&comm->watchdog, &comm->roster, &comm->settings, comm->executor,
                          comm->host);
}

static rdl_status interruption(void *context)
{
    const communicator_request *request = ((const assembly *)context)->request;
    return request->interrupted ? request->interrupted(request->context) : RDL_OK;
}

static rdl_status interruption_or_error_of_muster(void *context)
{
    TRY(interruption(context));
    return network_interruption(((const assembly *)context)->comm->network);
}

static rdl_status make_nothing_yet(void *context)
{
    (void)context;
    return RDL_OK;
}

/* Narrows the meeting to the ranks of this host. */
static void keep_to_host(assembly *a, rendezvous_request *meeting)
{
    const int *host_of = a->placement.host_of;
    int own = host_of[a->request->rank];
    meeting->rank = meeting->size = 0;
    for (int rank = a->request->size - 1; rank >= 0; rank--) {
        meeting->size += host_of[rank] == own;
        meeting->rank += host_of[rank] == own && rank < a->request->rank;
        a->first_on_host = host_of[rank] == own ? rank : a->first_on_host;
    }
    meeting->invitation.name[0] = hash_add(meeting->invitation.name[0], (uint64_t)own);
    meeting->take_place = make_nothing_yet;
}

/* The muster still shows deaths, so with several hosts the parts can wait until the meeting ends.
 */
static rdl_status widen(assembly *a, const rendezvous_request *whole)
{
    roster *r = &a->comm->roster;
    TRY(roster_widen(r, whole->rank, whole->size, &a->placement));
    r->network = a->comm->network;
    r->crowded = network_map_of(r->network)->crowded;
    r->key = invitation_key(&whole->invitation);
    return make_parts(a);
}

static rdl_status meet_on_host(assembly *a, const rendezvous_request *whole)
{
    communicator *comm = a->comm;
    rendezvous_request meeting = *whole;
    executor_space tier_space = {0, 0};
    TRY(assembly_check_host(comm->device, a->placement.hosts, a->placement.most_on_a_host));
    if (comm->network)
        meeting.interrupted = interruption_or_error_of_muster;
    if (a->placement.hosts > 1)
        keep_to_host(a, &meeting);
    if (comm->device || a->make_executor)
        a->host_settings.slot = SLOT_BESIDE_A_DEVICE;
    if (comm->device && !a->make_executor) {
        a->device_space = has_leader(a)
                              ? device_executor_space(&comm->settings, meeting.size)
                              : host_executor_space(&comm->settings, &a->placement, meeting.size);
        a->has_tiers = bridge_has_tiers(&comm->settings, &a->placement, &a->tier_settings);
    }
    if (a->has_tiers)
        tier_space = device_executor_space(&a->tier_settings, meeting.size);
    a->host_space = host_executor_space(&a->host_settings, &a->placement, meeting.size);
    meeting.payload_bytes =
        a->host_space.shared_bytes + a->device_space.shared_bytes + tier_space.shared_bytes;
    meeting.local_bytes =
        a->host_space.local_bytes + a->device_space.local_bytes + tier_space.local_bytes;
    rdl_status status = rendezvous_join(&meeting, &comm->roster);
    if (a->placement.hosts == 1)
        return status;
    if (status != RDL_OK)
        return error_set(status, "on the host of rank %d, numbering its ranks from 0: %s",
                         a->first_on_host, rdl_last_error());
    return widen(a, whole);
}

static rdl_status meet_across_hosts(assembly *a, const rendezvous_request *meeting)
{
    communicator *comm = a->comm;
    TRY(network_muster(meeting, &comm->network));
    a->placement = network_map_of(comm->network)->placement;
    TRY(network_start(comm->network, &comm->roster, meet_on_host(a, meeting)));
    heritage *kept = &comm->lineage.heritage;
    kept->home = network_address_of(comm->network, meeting->rank);
    if (a->placement.hosts == 1 && !a->request->heritage.door) {
        door_release(kept->door);
        kept->door = NULL;
    }
    if (a->placement.hosts == 1) {
        network_close(comm->network);
        comm->network = NULL;
    }
    return RDL_OK;
}

rdl_status assembly_join(const communicator_request *request, communicator *comm)
{
    return assembly_join_for(request, comm, NULL);
}

rdl_status assembly_join_for(const communicator_request *request, communicator *comm,
                             assembly_maker *make_executor)
{
    assembly a = {request, comm, make_executor, .host_settings = comm->settings};
    settings for_start = comm->settings;
    for_start.timeout = request->start_timeout;
    bool networked = request->invitation.networked && request->size > 1;
    rendezvous_request meeting = {
        .invitation = request->invitation,
        .rank = request->rank,
        .size = request->size,
        .settings = &for_start,
        .device = comm->device ? comm->device->uuid : NULL,
        .door = &comm->lineage.heritage.door,
        .take_place = make_parts,
        .interrupted = request->interrupted ? interruption : NULL,
        .context = &a,
    };
    if (networked) {
        TRY(meet_across_hosts(&a, &meeting));
    } else {
        a.placement =
            (placement){.ranks = request->size, .hosts = 1, .most_on_a_host = request->size};
        TRY(meet_on_host(&a, &meeting));
    }
    if (has_leader(&a))
        TRY(device_executor_connect(comm->executor));
    if (comm->within_host)
        TRY(device_executor_connect(comm->within_host));
    watchdog_begin(&comm->watchdog);
    return RDL_OK;
}
