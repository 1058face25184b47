/* Puts together a communicator whose ranks reach only a server. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "comm/backend.h"
#include "exec/bridge/bridge.h"
#include "exec/host/host.h"
#include "federated/client.h"
#include "join/ledger.h"
#include "join/rendezvous.h"

/* On a device, runs the library's own exchanges. The server counts one row of rounds, so they take
 * their turn after all that is enqueued. */
typedef struct latecomer {
    executor base;
    executor *bridge;
    executor *client;
} latecomer;

static rdl_status run_after_streams(executor *x, task *t)
{
    const latecomer *l = (const latecomer *)x;
    TRY(l->bridge->ops->synchronize(l->bridge));
    return l->client->ops->run(l->client, t);
}

static executor_view observe_client(executor *x)
{
    executor *client = ((const latecomer *)x)->client;
    return client->ops->observe(client);
}

static void free_latecomer(executor *x)
{
    free(x);
}

static const executor_ops latecomer_ops = {
    .run = run_after_streams, .observe = observe_client, .destroy = free_latecomer};

static rdl_status put_behind_streams(communicator *comm)
{
    comm->carrier = comm->host;
    comm->executor = comm->host = NULL;
    TRY(bridge_executor_create(&comm->roster, &comm->settings, comm->device, comm->carrier, NULL,
                               &comm->executor));
    latecomer *l = malloc(sizeof *l);
    if (!l)
        return error_no_memory("a communicator");
    *l = (latecomer){
        {.ops = &latecomer_ops, .roster = &comm->roster}, comm->executor, comm->carrier};
    comm->host = &l->base;
    return RDL_OK;
}

static rdl_status take_no_place(void *context)
{
    (void)context;
    return RDL_OK;
}

/* Every rank is alone on its host. */
static rdl_status make_roster(const communicator_request *request, roster *r)
{
    rendezvous_request alone = {
        .size = 1, .settings = request->settings, .take_place = take_no_place};
    TRY(rendezvous_join(&alone, r));
    int *host_of = calloc((size_t)request->size, sizeof *host_of);
    if (!host_of)
        return error_no_memory("a communicator");
    host_of[request->rank] = 1;
    placement apart = {request->size, request->size, host_of, .most_on_a_host = 1};
    rdl_status status = roster_widen(r, request->rank, request->size, &apart);
    r->placement.host_of = NULL;
    free(host_of);
    r->crowded = true; /* an answer is too far off to spin for */
    r->key = hash_add_text(invitation_key(&request->invitation), request->settings->server);
    return status;
}

/* A device cuts its calls into rounds by the setting staging. */
static void describe_terms(const communicator *comm, char *terms, size_t capacity)
{
    (void)snprintf(terms, capacity,
                   comm->device ? "a device and a staging of %jd bytes" : "no device",
                   (intmax_t)comm->settings.staging);
}

static rdl_status join(const communicator_request *request, communicator *comm)
{
    const reduce_unit *unit = NULL;
    char terms[64];
    describe_terms(comm, terms, sizeof terms);
    TRY(host_vector_unit(&comm->settings, &unit));
    TRY(make_roster(request, &comm->roster));
    ledger_open(&comm->roster, 0, request->parent, comm->device ? comm->device->info.name : NULL);
    TRY(federated_client_create(&comm->roster, &comm->settings, unit, &comm->host));
    executor *client = comm->executor = comm->host;
    if (comm->device)
        TRY(put_behind_streams(comm));
    TRY(watchdog_start(&comm->watchdog, &comm->roster, &comm->settings, comm->executor,
                       comm->host));
    TRY(federated_client_join(client, terms, request->start_timeout));
    watchdog_begin(&comm->watchdog);
    return RDL_OK;
}

const backend backend_federated = {"federated", join, .keeps_apart = true};
