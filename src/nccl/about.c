/* What a client may ask about a communicator, from any thread. */
#include <string.h>

#include "config.h"
#include "group.h"

static ncclResult_t read_state(ncclComm_t handle, ncclResult_t *state)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    if (r->failure)
        *state = outcome_report(r->failure);
    else if (record_has_jobs(r) && (!r->blocking || !r->inner))
        *state = ncclInProgress;
    else
        *state = r->revoked ? ncclSuccess : result_of(rdl_comm_error(r->inner));
    return ncclSuccess;
}

/* Some clients poll a handle that another thread has aborted, and look at `state` alone. */
EXPORT(ncclResult_t, ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *state)
{
    EXPECT(state, "ncclCommGetAsyncError: the place for the result is NULL");
    *state = ncclInvalidArgument;
    records_lock();
    return records_unlock(read_state(comm, state));
}

/* A host communicator says device 0, since clients index tables with the answer. */
static rdl_status read_ordinal(const rdl_comm *inner, int *ordinal)
{
    rdl_device *device = NULL;
    rdl_device_info info = {.struct_size = sizeof info};
    rdl_status status = rdl_comm_device(inner, &device);
    if (status == RDL_OK && device)
        status = rdl_device_get_info(device, &info);
    *ordinal = info.ordinal;
    return status;
}

static ncclResult_t ask(ncclComm_t handle, rdl_status (*question)(const rdl_comm *, int *),
                        int *answer)
{
    record *r = NULL;
    EXPECT(answer, "the place for the result is NULL");
    records_lock();
    ncclResult_t result = record_find(handle, &r);
    if (result == ncclSuccess && !r->inner)
        result = group_settle(handle, &r);
    return records_unlock(result == ncclSuccess ? result_of(question(r->inner, answer)) : result);
}

EXPORT(ncclResult_t, ncclCommCount, ncclComm_t comm, int *size)
{
    return ask(comm, rdl_comm_size, size);
}

EXPORT(ncclResult_t, ncclCommUserRank, ncclComm_t comm, int *rank)
{
    return ask(comm, rdl_comm_rank, rank);
}

EXPORT(ncclResult_t, ncclCommCuDevice, ncclComm_t comm, int *ordinal)
{
    return ask(comm, read_ordinal, ordinal);
}

/* This is how clients learn that there is no device interface. */
EXPORT(ncclResult_t, ncclCommQueryProperties, ncclComm_t comm, ncclCommProperties_t *properties)
{
    EXPECT(properties, "ncclCommQueryProperties: `properties` is NULL");
    PASS_ON(config_check_head(properties, "ncclCommProperties_t"));
    size_t first = offsetof(ncclCommProperties_t, rank);
    EXPECT(properties->size >= sizeof *properties, "the ncclCommProperties_t is too short");
    memset((char *)properties + first, 0, properties->size - first);
    PASS_ON(ncclCommUserRank(comm, &properties->rank));
    PASS_ON(ncclCommCount(comm, &properties->nRanks));
    PASS_ON(ncclCommCuDevice(comm, &properties->cudaDev));
    properties->nvmlDev = properties->cudaDev;
    return ncclSuccess;
}
