/* Divides a round among the GPUs, so that no link carries a byte twice in one direction. */
#include "exec/device/state.h"

bool peers_use_one_shot(const device_executor *x, const call *c)
{
    geometry g = geometry_of(c, x->size);
    uint64_t blocks = g.work == TEAM_TRANSPOSE ? (uint64_t)x->size : 1;
    return x->size <= ONE_SHOT_RANKS && g.bytes <= ONE_SHOT_BYTES / blocks &&
           !x->peers.always_two_shot;
}

/* A staged rank has `bytes` at `shift` in its slot. */
static rdl_status launch_share(device_executor *x, const team_args *round, range bytes,
                               uint64_t shift, rdl_stream stream)
{
    if (bytes.first >= bytes.end)
        return RDL_OK;
    team_args share = *round;
    share.role = TEAM_SHARE;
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

rdl_status peers_launch(device_executor *x, team_args *round, bool one_shot, bool by_block,
                        rdl_stream stream)
{
    round->own = x->gpus.ranks_on[x->gpus.gpu_of[x->rank]];
    round->hub = workspace_hub(x, x->pages[first_rank(round->own)].workspace_address);
    round->role = one_shot ? TEAM_ONE_SHOT : TEAM_OPEN;
    TRY(DEVICE(x, launch_team, round, stream));
    if (one_shot)
        return RDL_OK;
    TRY(launch_shares(x, round, by_block, stream));
    round->role = TEAM_CLOSE;
    return DEVICE(x, launch_team, round, stream);
}
