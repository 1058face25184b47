/* Divides a round among the GPUs, so that no link carries a byte twice in one direction. */
#include <string.h>

#include "exec/device/state.h"

bool peers_use_one_shot(const device_executor *x, const call *c)
{
    geometry g = geometry_of(c, x->size);
    uint64_t blocks = g.work == TEAM_TRANSPOSE ? (uint64_t)x->size : 1;
    return x->size <= ONE_SHOT_RANKS && g.bytes <= ONE_SHOT_BYTES / blocks &&
           !x->peers.always_two_shot;
}

/* Only pretended GPUs can share a stream. On real ones, an equal handle is a default stream. */
rdl_status peers_check_stream(const device_executor *x, rdl_stream stream)
{
    FOR_EACH_RANK (rank, x->in_process & ~x->in_site) {
        const unsigned char *device = x->base.roster->page->members[rank].identity.device;
        uintptr_t theirs = atomic_load_explicit(&x->pages[rank].stream, memory_order_relaxed);
        if (theirs == (uintptr_t)stream &&
            memcmp(device, x->device->uuid, sizeof x->device->uuid) == 0)
            return error_set(RDL_INVALID_USAGE,
                             "with pretend_gpus, ranks %d and %d need a stream each, as their "
                             "kernels wait for each other",
                             rank_in_job(x, first_rank(x->in_site)), rank_in_job(x, rank));
    }
    return RDL_OK;
}

/* The counts only order calls to the driver, which has locks of its own. */
static uint32_t strides_of(const device_executor *x, uint64_t leader)
{
    return atomic_load_explicit(&x->pages[leader].strides, memory_order_relaxed);
}

bool peers_are_abreast(const device_executor *x)
{
    FOR_EACH_RANK (leader, x->gpus.leaders & x->in_process & ~x->in_site)
        if (strides_of(x, leader) + 1 == strides_of(x, (uint64_t)x->leader))
            return false;
    return true;
}

void peers_count_stride(device_executor *x)
{
    atomic_fetch_add_explicit(&x->pages[x->leader].strides, 1, memory_order_relaxed);
}

/* A staged rank has `bytes` at `shift` in its slot. */
static rdl_status launch_share(device_executor *x, const team_args *round, range bytes,
                               uint64_t shift, rdl_stream stream)
{
    if (bytes.first >= bytes.end)
        return RDL_OK;
    team_args share = *round;
    share.table = round->hub + offsetof(peer_hub, table);
    share.seated = x->everyone;
    share.first = bytes.first;
    share.length = bytes.end - bytes.first;
    share.staged_shift = shift;
    return DEVICE(x, launch_team, &share, stream);
}

/* A block's own GPU sends it out, or fetches what goes into it. */
static rdl_status launch_own_blocks(device_executor *x, const team_args *round, bool by_block,
                                    rdl_stream stream)
{
    FOR_EACH_RANK (rank, round->own) {
        range bytes = geometry_stretch(round, (int)rank, by_block);
        uint64_t shift = by_block ? rank * round->staged_stride : bytes.first - round->first;
        TRY(launch_share(x, round, bytes, shift, stream));
    }
    return RDL_OK;
}

/* The root's links are full with what the others fetch from it or send to it, so it takes none. */
static range even_share(const device_executor *x, const team_args *round)
{
    bool rooted = round->from == TEAM_ROOT || round->to == TEAM_ROOT;
    uint64_t idle = rooted ? x->gpus.gpu_of[round->root] : UINT64_MAX;
    uint64_t gpu = x->gpus.gpu_of[x->rank];
    uint64_t shares = (uint64_t)x->gpus.count - rooted;
    uint64_t each = (round->length / shares / STAGED_ALIGNMENT + 1) * STAGED_ALIGNMENT;
    uint64_t first = round->first + (gpu - (gpu > idle)) * each;
    uint64_t end = round->first + round->length;
    return gpu == idle ? (range){0, 0} : (range){first, first + each < end ? first + each : end};
}

static rdl_status launch_shares(device_executor *x, const team_args *round, bool by_block,
                                rdl_stream stream)
{
    if (team_has_owners(round))
        return launch_own_blocks(x, round, by_block, stream);
    range bytes = round->work == TEAM_TRANSPOSE
                      ? (range){round->first, round->first + round->length}
                      : even_share(x, round);
    return launch_share(x, round, bytes, bytes.first - round->first, stream);
}

void peers_begin_round(const device_executor *x, team_args *round, bool one_shot)
{
    round->own = x->gpus.ranks_on[x->gpus.gpu_of[x->rank]];
    round->hub = workspace_hub(x, x->pages[first_rank(round->own)].workspace_address);
    round->role = one_shot ? TEAM_ONE_SHOT : TEAM_OPEN;
}

rdl_status peers_launch(device_executor *x, team_args *round, bool by_block, rdl_stream stream)
{
    team_role role = (team_role)round->role;
    TRY(role == TEAM_SHARE ? launch_shares(x, round, by_block, stream)
                           : DEVICE(x, launch_team, round, stream));
    round->role = role == TEAM_OPEN ? TEAM_SHARE : role == TEAM_SHARE ? TEAM_CLOSE : TEAM_ALONE;
    return RDL_OK;
}
