#include "measure/floors.h"

#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "measure/bare_loops.h"

/* Far beyond a GPU's cache, so that repeating a copy of this size is like making a longer one. */
#define LONGEST_DEVICE_COPY ((size_t)256 << 20)

struct floors {
    bench *part;
    bare_pair *pair;
    size_t copy_bytes; /* of all ranks together */
    buffers spare;     /* rank 0's, on a device */
};

static bool wants(const floors *all, int floor)
{
    return all->part->wanted->floors >> floor & 1;
}

/* A copy of n bytes reads n and writes n. */
static size_t bytes_to_copy(const shape *call)
{
    size_t elements = 0;
    for (int rank = 0; rank < call->ranks; rank++) {
        layout extents = shape_layout(call, rank);
        elements += extents.send_count + extents.recv_count;
    }
    /* Only a broadcast is in place beside a floor. Its root writes nothing. */
    if (call->in_place)
        elements -= call->count;
    return elements * rdl_type_size(call->type) / 2;
}

/* Pages that were never written are all one page of zeros, which would be read from the cache. */
static void touch_input(const workload *work, void *state)
{
    (void)state;
    buffers_poison(work->space, work->space->send.address, work->space->bytes);
}

static void copy_on_host(const workload *work, void *state)
{
    const floors *all = state;
    memcpy(work->space->recv.address, work->space->send.address,
           all->copy_bytes / (size_t)work->call.ranks);
}

/* One process does it all, since several would make a GPU switch between them. */
static void copy_on_device(const workload *work, void *state)
{
    const floors *all = state;
    const player *self = work->owner;
    for (size_t left = self->rank == 0 ? all->copy_bytes : 0, step; left > 0; left -= step) {
        step = left < all->spare.bytes ? left : all->spare.bytes;
        must(rdl_stream_copy(self->device, all->spare.recv.address, all->spare.send.address, step,
                             self->stream));
    }
}

/* Without turns, a process would run all its queued kernels within one time slice. */
static void take_turns_on_device(const workload *work, void *state)
{
    const floors *all = state;
    const player *self = work->owner;
    for (int rank = 0; rank < work->call.ranks; rank++) {
        if (rank == self->rank && all->part->wanted->between == BETWEEN_KERNEL)
            cuda_launch_small_kernel(&self->gpu, self->stream);
        if (rank == self->rank)
            player_synchronize(self);
        team_barrier(&all->part->members);
    }
}

static void loop_in_memory(const workload *work, void *pair)
{
    bare_sum_in_memory(pair, work->send, work->recv, work->call.count);
}

static void loop_on_socket(const workload *work, void *pair)
{
    bare_sum_on_socket(pair, work->send, work->recv, work->call.count);
}

floors *floors_create(bench *part)
{
    floors *all = allocate(1, sizeof *all);
    const plan *wanted = part->wanted;
    all->part = part;
    if (wanted->ranks == 2 && (wants(all, FLOOR_LOOP) || wants(all, FLOOR_SOCKET)))
        all->pair = bare_pair_create(&part->members, wants(all, FLOOR_SOCKET));
    if (wants(all, FLOOR_COPY) && wanted->device != ON_HOST && part->members.index == 0) {
        size_t most = plan_largest_size(wanted) * (size_t)wanted->ranks;
        all->spare = buffers_create(part->players, wanted,
                                    most < LONGEST_DEVICE_COPY ? most : LONGEST_DEVICE_COPY);
        touch_input(&(workload){.space = &all->spare}, NULL);
    }
    return all;
}

void floors_destroy(floors *all)
{
    if (all->pair)
        bare_pair_destroy(all->pair);
    if (all->spare.owner)
        buffers_destroy(&all->spare);
    free(all);
}

int floors_of_call(floors *all, const shape *call, contender *found)
{
    bool on_host = all->part->wanted->device == ON_HOST;
    bool has_loop = all->pair && call->operation == RDL_ALL_REDUCE && call->type == RDL_FLOAT32 &&
                    call->op == RDL_SUM;
    all->copy_bytes = bytes_to_copy(call);
    const struct {
        bool applies;
        contender runner;
    } each[FLOOR_COUNT] = {
        [FLOOR_COPY] = {all->copy_bytes > 0,
                        {.call = on_host ? copy_on_host : copy_on_device,
                         .state = all,
                         .adapt = on_host ? touch_input : NULL,
                         .is_bound = true}},
        [FLOOR_LOOP] = {has_loop, {.call = loop_in_memory, .state = all->pair}},
        [FLOOR_SOCKET] = {has_loop, {.call = loop_on_socket, .state = all->pair}},
        [FLOOR_SWITCH] = {true, {.call = take_turns_on_device, .state = all, .is_bound = true}},
    };
    int count = 0;
    for (int floor = 0; floor < FLOOR_COUNT; floor++) {
        if (!wants(all, floor) || !each[floor].applies)
            continue;
        found[count] = each[floor].runner;
        found[count++].name = plan_floor_names[floor];
    }
    return count;
}
