/* Changing a communicator's members. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "finish.h"
#include "gpu.h"
#include "group.h"

enum {
    MICROSECONDS_BETWEEN_TRIES = 200
};

/* Another thread's call is about to return, and until then the communicator refuses this one. */
static ncclResult_t quiesce(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    (void)order;
    (void)made;
    while (rdl_comm_synchronize(inner) == RDL_INVALID_USAGE &&
           rdl_comm_error(inner) != RDL_INVALID_USAGE)
        (void)usleep(MICROSECONDS_BETWEEN_TRIES);
    return ncclSuccess;
}

/* These need the lock. */

static ncclResult_t find_started(ncclComm_t handle, record **found)
{
    PASS_ON(record_find(handle, found));
    if (!(*found)->inner)
        PASS_ON(group_settle(handle, found));
    EXPECT(!(*found)->finalized, "the communicator is finalized");
    return ncclSuccess;
}

static void end_calls(record *r)
{
    (void)rdl_comm_revoke(r->inner);
    r->revoked = true;
    free(r->failure);
    r->failure = NULL;
}

static ncclResult_t revoke_record(ncclComm_t handle, int flags)
{
    record *r = NULL;
    EXPECT(flags == NCCL_REVOKE_DEFAULT, "the flags are %d, but must be NCCL_REVOKE_DEFAULT",
           flags);
    PASS_ON(find_started(handle, &r));
    EXPECT(!r->revoked, "the communicator is already revoked");
    end_calls(r);
    return group_add_job(&(job_order){quiesce, .subject = r});
}

EXPORT(ncclResult_t, ncclCommRevoke, ncclComm_t comm, int flags)
{
    if (!comm)
        return ncclSuccess;
    records_lock();
    return group_heed(records_unlock(revoke_record(comm, flags)));
}

static ncclResult_t keep_listed(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    return result_of(rdl_comm_subset(inner, order->ranks, order->size, order->config, made));
}

static ncclResult_t list_the_rest(const int *excluded, int count, job_order *order)
{
    int size = 0;
    int own = 0;
    PASS_ON(result_of(rdl_comm_size(order->subject->inner, &size)));
    PASS_ON(result_of(rdl_comm_rank(order->subject->inner, &own)));
    EXPECT(count >= 0 && (excluded || count == 0),
           "the list of ranks to exclude is NULL or negative");
    for (int i = 0; i < count; i++) {
        EXPECT(excluded[i] >= 0 && excluded[i] < size, "there is no rank %d among %d", excluded[i],
               size);
        EXPECT(excluded[i] != own, "rank %d is excluded, so it must not call ncclCommShrink", own);
    }
    int *ranks = order->ranks = calloc((size_t)size, sizeof *ranks);
    if (!ranks)
        return report(ncclSystemError, "out of memory for a list of ranks");
    for (int i = 0; i < count; i++)
        ranks[excluded[i]] = -1;
    for (int rank = 0; rank < size; rank++)
        if (ranks[rank] == 0)
            ranks[order->size++] = rank;
    return ncclSuccess;
}

static ncclResult_t shrink(ncclComm_t handle, const int *excluded, int count, job_order *order,
                           const ncclConfig_t *config, int flags)
{
    EXPECT(order->place, "the place for the new communicator is NULL");
    *order->place = NULL;
    EXPECT(flags == NCCL_SHRINK_DEFAULT || flags == NCCL_SHRINK_ABORT,
           "the flags are %d, but must be NCCL_SHRINK_DEFAULT or NCCL_SHRINK_ABORT", flags);
    PASS_ON(find_started(handle, &order->subject));
    bool blocking = order->subject->blocking;
    ncclResult_t result = list_the_rest(excluded, count, order);
    if (result == ncclSuccess && config)
        result = config_translate(config, &blocking, &order->config);
    if (result != ncclSuccess) {
        job_order_drop(order);
        return result;
    }
    if (flags == NCCL_SHRINK_ABORT)
        end_calls(order->subject);
    return group_add_job_with_child(order, blocking, atomic_load(&order->subject->on_host));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): NCCL's own type. */
EXPORT(ncclResult_t, ncclCommShrink, ncclComm_t comm, int *excluded, int count, ncclComm_t *rest,
       ncclConfig_t *config, int flags)
{
    job_order order = {keep_listed, .place = rest};
    records_lock();
    return group_heed(records_unlock(shrink(comm, excluded, count, &order, config, flags)));
}

EXPORT(ncclResult_t, ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *id)
{
    record *r = NULL;
    EXPECT(id, "ncclCommGetUniqueId: `id` is NULL");
    records_lock();
    PASS_ON(records_unlock(record_find(comm, &r)));
    return config_make_id(false, (rdl_unique_id *)id);
}

static ncclResult_t admit(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    return result_of(rdl_comm_grow(inner, order->has_id ? &order->id : NULL, order->size,
                                   order->size, order->config, made));
}

static ncclResult_t grow(ncclComm_t handle, int size, job_order *order, const ncclConfig_t *config)
{
    int before = 0;
    EXPECT(order->rank == -1, "a rank that has the communicator must give the rank -1");
    PASS_ON(find_started(handle, &order->subject));
    PASS_ON(result_of(rdl_comm_size(order->subject->inner, &before)));
    EXPECT(size > before, "a communicator of %d ranks cannot grow to %d", before, size);
    order->work = admit;
    order->size = size - before;
    bool blocking = order->subject->blocking;
    if (config)
        PASS_ON(config_translate(config, &blocking, &order->config));
    return group_add_job_with_child(order, blocking, atomic_load(&order->subject->on_host));
}

/* Newcomers are ordered by the ranks that they ask for, so each gets its own if all ask rightly. */
static ncclResult_t come(const job_order *order, rdl_comm *inner, rdl_comm **made)
{
    int rank = 0;
    int size = 0;
    (void)inner;
    PASS_ON(result_of(rdl_comm_join(&order->id, order->rank, order->device, order->config, made)));
    (void)rdl_comm_rank(*made, &rank);
    (void)rdl_comm_size(*made, &size);
    if (rank == order->rank && size == order->size)
        return ncclSuccess;
    finish_by_force(*made);
    *made = NULL;
    return report(ncclInvalidUsage, "a new rank asked to be %d of %d, but would be %d of %d",
                  order->rank, order->size, rank, size);
}

static ncclResult_t join(int size, job_order *order, const ncclConfig_t *config)
{
    bool blocking = true;
    EXPECT(order->has_id, "a new rank needs the unique id");
    EXPECT(order->rank > 0 && order->rank < size, "a new rank cannot be %d of %d", order->rank,
           size);
    order->work = come;
    order->size = size;
    PASS_ON(config_translate(config, &blocking, &order->config));
    return group_add_job_with_child(order, blocking, !order->device);
}

static ncclResult_t grow_or_join(ncclComm_t comm, int size, const ncclUniqueId *id, int rank,
                                 ncclComm_t *grown, const ncclConfig_t *config)
{
    job_order order = {.place = grown, .has_id = id != NULL, .rank = rank};
    EXPECT(grown, "the place for the new communicator is NULL");
    *grown = NULL;
    if (id)
        memcpy(&order.id, id, sizeof *id);
    if (!comm)
        PASS_ON(gpu_current(&order.device));
    records_lock();
    return records_unlock(comm ? grow(comm, size, &order, config) : join(size, &order, config));
}

EXPORT(ncclResult_t, ncclCommGrow, ncclComm_t comm, int size, const ncclUniqueId *id, int rank,
       ncclComm_t *grown, ncclConfig_t *config)
{
    return group_heed(grow_or_join(comm, size, id, rank, grown, config));
}
