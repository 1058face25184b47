/* The ways to make a communicator. */
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "gpu.h"
#include "group.h"

_Static_assert(sizeof(ncclUniqueId) == sizeof(rdl_unique_id), "one id is the other");

EXPORT(ncclResult_t, ncclGetUniqueId, ncclUniqueId *id)
{
    EXPECT(id, "ncclGetUniqueId: `id` is NULL");
    return config_make_id(false, (rdl_unique_id *)id);
}

static ncclResult_t join(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    (void)inner;
    return result_of(
        rdl_comm_create(&order->id, order->size, order->rank, order->device, order->config, made));
}

static ncclResult_t start_on(rdl_device *device, ncclComm_t *place, int size, int rank,
                             const ncclUniqueId *id, const ncclConfig_t *config)
{
    job_order order = {join, .place = place, .device = device, .size = size, .rank = rank};
    bool blocking = true;
    memcpy(&order.id, id, sizeof *id);
    PASS_ON(config_translate(config, &blocking, &order.config));
    records_lock();
    return records_unlock(group_add_job_with_child(&order, blocking, !device));
}

static ncclResult_t choose_device(const ncclConfig_t *config, rdl_device **device)
{
    if (config)
        PASS_ON(config_check_head(config, "ncclConfig_t"));
    bool named = config && config->size >= offsetof(ncclConfig_t, splitShare) && config->netName;
    const char *net = named ? config->netName : "";
    size_t prefix = strlen(NCCL_NET_OF_CPU);
    if (strncmp(net, NCCL_NET_OF_CPU, prefix) == 0)
        return result_of(
            rdl_device_get(RDL_DEVICE_CPU, (int)strtol(net + prefix, NULL, 10), device));
    return strcmp(net, NCCL_NET_OF_HOST) == 0 ? ncclSuccess : gpu_current(device);
}

/* Several ids spread the load of NCCL's start-up. Here the first serves all ranks. */
static ncclResult_t start(ncclComm_t *place, int size, int rank, int id_count,
                          const ncclUniqueId *ids, const ncclConfig_t *config)
{
    rdl_device *device = NULL;
    EXPECT(place, "the place for the communicator is NULL");
    *place = NULL;
    EXPECT(rank >= 0 && rank < size, "there is no rank %d among %d", rank, size);
    EXPECT(ids && id_count >= 1 && id_count <= size, "start-up takes 1 to %d unique ids, not %d",
           size, ids ? id_count : 0);
    PASS_ON(choose_device(config, &device));
    return start_on(device, place, size, rank, ids, config);
}

EXPORT(ncclResult_t, ncclCommInitRank, ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return group_heed(start(comm, size, rank, 1, &id, NULL));
}

EXPORT(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *comm, int size, ncclUniqueId id, int rank,
       ncclConfig_t *config)
{
    return group_heed(start(comm, size, rank, 1, &id, config));
}

EXPORT(ncclResult_t, ncclCommInitRankScalable, ncclComm_t *comm, int size, int rank, int id_count,
       ncclUniqueId *ids, ncclConfig_t *config)
{
    return group_heed(start(comm, size, rank, id_count, ids, config));
}

static ncclResult_t start_all(ncclComm_t *comms, int size, const int *ordinals)
{
    ncclUniqueId id;
    EXPECT(comms, "ncclCommInitAll: `comms` is NULL");
    EXPECT(size >= 1, "ncclCommInitAll: a communicator needs a rank, and not %d", size);
    PASS_ON(config_make_id(true, (rdl_unique_id *)&id));
    int gpus = rdl_device_count(gpu_vendor.kind);
    for (int rank = 0; rank < size; rank++) {
        EXPECT(!ordinals || ordinals[rank] >= 0, "ncclCommInitAll: there is no device %d",
               ordinals[rank]);
        rdl_device *device = NULL;
        if (gpus > 0)
            PASS_ON(result_of(
                rdl_device_get(gpu_vendor.kind, ordinals ? ordinals[rank] : rank % gpus, &device)));
        PASS_ON(start_on(device, &comms[rank], size, rank, &id, NULL));
    }
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclCommInitAll, ncclComm_t *comms, int size, const int *ordinals)
{
    PASS_ON(ncclGroupStart());
    ncclResult_t started = group_heed(start_all(comms, size, ordinals));
    ncclResult_t ended = ncclGroupEnd();
    return started == ncclSuccess ? ended : started;
}

static ncclResult_t divide(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    int color = order->child ? order->color : RDL_NO_COLOR;
    return result_of(rdl_comm_split(inner, color, order->key, order->config, made));
}

/* Needs the lock. */
static ncclResult_t split(ncclComm_t handle, job_order *order, const ncclConfig_t *config)
{
    EXPECT(order->place, "the place for the new communicator is NULL");
    *order->place = NULL;
    PASS_ON(record_find(handle, &order->subject));
    EXPECT(order->color >= NCCL_SPLIT_NOCOLOR,
           "the color is %d, but must be NCCL_SPLIT_NOCOLOR or at least 0", order->color);
    if (order->subject->finalized)
        return report(ncclInvalidUsage, "a finalized communicator cannot be split");
    bool blocking = order->subject->blocking;
    if (config)
        PASS_ON(config_translate(config, &blocking, &order->config));
    if (order->color == NCCL_SPLIT_NOCOLOR)
        return group_add_job(order);
    return group_add_job_with_child(order, blocking, atomic_load(&order->subject->on_host));
}

EXPORT(ncclResult_t, ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *part,
       ncclConfig_t *config)
{
    job_order order = {divide, .place = part, .color = color, .key = key};
    records_lock();
    return group_heed(records_unlock(split(comm, &order, config)));
}
