#include "measure/player.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/fail.h"

static rdl_device_kind device_kind(const plan *wanted)
{
    if (wanted->device == ON_HIP)
        return RDL_DEVICE_HIP;
    return wanted->device == ON_CUDA ? RDL_DEVICE_CUDA : RDL_DEVICE_CPU;
}

void player_require_devices(const plan *wanted, team *members)
{
    if (wanted->device == ON_HOST)
        return;
    bool too_few = rdl_device_count(device_kind(wanted)) < wanted->device_count;
    if (!team_max(members, too_few))
        return;
    rdl_device *last = NULL;
    if (members->index == 0 && rdl_device_get(device_kind(wanted), wanted->device_count - 1, &last))
        complain("cannot use --device %s: %s", plan_device_names[wanted->device], rdl_last_error());
    else if (members->index == 0)
        complain("another rank sees fewer devices than rank 0");
    team_barrier(members);
    _exit(1);
}

int player_ordinal(const plan *wanted, int rank)
{
    return rank % wanted->device_count;
}

rdl_device *player_device(const plan *wanted, int rank)
{
    rdl_device *device = NULL;
    if (wanted->device != ON_HOST)
        must(rdl_device_get(device_kind(wanted), player_ordinal(wanted, rank), &device));
    return device;
}

void player_equip(player *self, const plan *wanted, const player *lender)
{
    if (wanted->device == ON_CUDA)
        self->gpu = cuda_open(player_ordinal(wanted, self->rank));
    if (wanted->between == BETWEEN_KERNEL)
        cuda_load_small_kernel(&self->gpu);
    self->borrows_stream = lender != NULL;
    if (lender)
        self->stream = lender->stream;
    else if (self->device)
        must(rdl_stream_create(self->device, &self->stream));
}

int64_t player_connect(player *self, team *members)
{
    rdl_unique_id id;
    if (members->index == 0)
        must(rdl_unique_id_create(NULL, &id));
    team_broadcast(members, &id, sizeof id);
    int64_t start = team_start_together(members);
    must(rdl_comm_create(&id, members->size, self->rank, self->device, NULL, &self->comm));
    return now() - start;
}

void player_synchronize(const player *self)
{
    if (!self->device)
        return;
    must(rdl_stream_synchronize(self->device, self->stream));
    if (self->comm)
        must(rdl_comm_error(self->comm));
}

void player_retire(player *self)
{
    must(rdl_comm_destroy(self->comm));
    if (self->device && !self->borrows_stream)
        must(rdl_stream_destroy(self->device, self->stream));
}
