/* Puts together a communicator whose calls go to the vendor's library. The ranks meet natively, and
 * pass the vendor's id over that. So splits and recovery make such communicators as they do any. */
#include "vendor/vendor.h"

#include <stdlib.h>

#include "comm/assembly.h"
#include "comm/backend.h"

static rdl_status make_executor(communicator *comm)
{
    return vendor_executor_create(&comm->roster, &comm->settings, comm->device, &comm->executor);
}

/* Ranks load the library once they have met, so that all hear of one that cannot. */
static rdl_status start_vendor(const communicator_request *request, communicator *comm)
{
    vendor_offer own;
    TRY(vendor_load(comm->executor, &own));
    vendor_offer *offers = calloc((size_t)request->size, sizeof *offers);
    if (!offers)
        return error_no_memory("start-up");
    rdl_status status = communicator_gather(comm, CALL_FOR_VENDOR, &own, offers, sizeof own);
    if (status == RDL_OK)
        status = vendor_connect(comm->executor, offers, request->start_timeout,
                                request->interrupted, request->context);
    free(offers);
    return status;
}

static rdl_status join(const communicator_request *request, communicator *comm)
{
    TRY(assembly_join_for(request, comm, make_executor));
    watchdog_call_begins(&comm->watchdog);
    rdl_status status = start_vendor(request, comm);
    watchdog_call_ends(&comm->watchdog);
    return status;
}

const backend backend_nccl = {"nccl", join, .check = vendor_check};
