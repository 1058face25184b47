/* Chooses a provider and opens a reliable datagram endpoint on it. */
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "link/fabric_state.h"

#define INTERFACE_VERSION FI_VERSION(1, 9)

enum {
    COMPLETION_ENTRIES = 8192
};

static rdl_status check(int result, const char *action)
{
    if (result == 0)
        return RDL_OK;
    return error_set(RDL_SYSTEM_ERROR, "libfabric cannot %s: %s", action,
                     libfabric.strerror(-result));
}

/* No order is asked for: a message's tag names its place in the stream. */
static void describe_needs(struct fi_info *hints)
{
    hints->caps = FI_TAGGED | FI_SEND | FI_RECV | FI_REMOTE_COMM;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    /* A weaker completion leaves data with the provider, which moves it only when called. */
    hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
}

/* The best offer on the interface with the address `local`, or on any if that is NULL. */
static struct fi_info *best_offer(const struct fi_info *hints, const char *local)
{
    struct fi_info *offers = NULL;
    if (libfabric.getinfo(INTERFACE_VERSION, local, NULL, local ? FI_SOURCE : 0, hints, &offers))
        return NULL;
    struct fi_info *best = libfabric.dupinfo(offers);
    libfabric.freeinfo(offers);
    return best;
}

static bool is_hardware(const struct fi_info *offer)
{
    static const char *const over_sockets[] = {"tcp", "net", "udp", "sockets"};
    for (size_t i = 0; offer && i < sizeof over_sockets / sizeof *over_sockets; i++)
        if (!strncmp(offer->fabric_attr->prov_name, over_sockets[i], strlen(over_sockets[i])))
            return false;
    return offer != NULL;
}

/* In libfabric 1.17, ofi_rxm over tcp crashes if a connection closes in the middle of a message.
 * That version also has tcp's successor, under the name net. */
static void prefer_net_to_rxm(fabric *f, struct fi_info *hints, const char *local)
{
    static char net[] = "net";
    if (!f->info || strcmp(f->info->fabric_attr->prov_name, "tcp;ofi_rxm") != 0)
        return;
    hints->fabric_attr->prov_name = net;
    struct fi_info *offer = best_offer(hints, local);
    hints->fabric_attr->prov_name = NULL;
    if (!offer)
        return;
    libfabric.freeinfo(f->info);
    f->info = offer;
}

/* RDMA hardware often has another address than the sockets use, or none. A provider that runs over
 * sockets itself must keep to their interface. */
static rdl_status choose_provider(fabric *f, const char *local)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        return error_no_memory("a query to libfabric");
    describe_needs(hints);
    f->info = best_offer(hints, local);
    if (!is_hardware(f->info)) {
        struct fi_info *elsewhere = best_offer(hints, NULL);
        bool better = is_hardware(elsewhere);
        libfabric.freeinfo(better ? f->info : elsewhere);
        if (better)
            f->info = elsewhere;
    }
    prefer_net_to_rxm(f, hints, local);
    libfabric.freeinfo(hints);
    if (!f->info)
        return error_set(RDL_UNSUPPORTED,
                         "libfabric has no provider of reliable tagged messages for %s; "
                         "FI_LOG_LEVEL=info shows why",
                         local);
    f->provider_hash = hash_add_text(0, f->info->fabric_attr->prov_name);
    return RDL_OK;
}

/* EFA aborts the process on an error that belongs to no operation, unless it has this queue. */
static void listen_for_errors(fabric *f)
{
    struct fi_eq_attr events = {.wait_obj = FI_WAIT_NONE};
    if (fi_eq_open(f->provider, &events, &f->events, NULL) == 0)
        (void)fi_ep_bind(f->endpoint, &f->events->fid, 0);
    else
        f->events = NULL;
}

static rdl_status open_endpoint(fabric *f)
{
    struct fi_av_attr addresses = {.type = f->info->domain_attr->av_type};
    struct fi_cq_attr completions = {
        .size = COMPLETION_ENTRIES, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};
    TRY(check(libfabric.fabric(f->info->fabric_attr, &f->provider, NULL), "open its provider"));
    TRY(check(fi_domain(f->provider, f->info, &f->domain, NULL), "open the network card"));
    TRY(check(fi_av_open(f->domain, &addresses, &f->addresses, NULL), "make an address table"));
    TRY(check(fi_cq_open(f->domain, &completions, &f->completions, NULL), "make a queue"));
    TRY(check(fi_endpoint(f->domain, f->info, &f->endpoint, NULL), "make an endpoint"));
    TRY(check(fi_ep_bind(f->endpoint, &f->addresses->fid, 0), "bind the address table"));
    TRY(check(fi_ep_bind(f->endpoint, &f->completions->fid, FI_TRANSMIT | FI_RECV),
              "bind the queue"));
    listen_for_errors(f);
    return check(fi_enable(f->endpoint), "start the endpoint");
}

static rdl_status start(fabric *f, const char *local, fabric_address *address)
{
    TRY(choose_provider(f, local));
    TRY(open_endpoint(f));
    fabric_name name = {.provider = f->provider_hash};
    size_t bytes = sizeof name.endpoint;
    TRY(check(fi_getname(&f->endpoint->fid, name.endpoint, &bytes), "name the endpoint"));
    memcpy(address, &name, sizeof name);
    return RDL_OK;
}

rdl_status fabric_open(const char *local, int rank, uint64_t key, fabric **opened,
                       fabric_address *address)
{
    if (fabric_absence())
        return error_set(RDL_UNSUPPORTED, "%s", fabric_absence());
    fabric *f = calloc(1, sizeof *f);
    if (!f)
        return error_no_memory("a libfabric endpoint");
    (void)pthread_mutex_init(&f->lock, NULL);
    f->rank = rank;
    f->key = key;
    rdl_status status = start(f, local, address);
    if (status == RDL_OK)
        *opened = f;
    else
        fabric_close(f);
    return status;
}

#define CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0)

void fabric_halt(fabric *f, int error)
{
    CLOSE(f->endpoint);
    f->endpoint = NULL;
    f->halted_by = error;
}

void fabric_close(fabric *f)
{
    if (!f)
        return;
    fabric_halt(f, FI_ECANCELED);
    fabric_wires_free(f);
    fabric_pins_close(f);
    CLOSE(f->events);
    CLOSE(f->completions);
    CLOSE(f->addresses);
    CLOSE(f->domain);
    CLOSE(f->provider);
    libfabric.freeinfo(f->info);
    (void)pthread_mutex_destroy(&f->lock);
    free(f);
}
