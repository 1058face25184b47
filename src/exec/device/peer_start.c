/* Finding the GPUs, settling whether their leaders work together, and parting again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "exec/device/state.h"
#include "join/journal.h"

/* Blocks for a share, by its slowest link: enough to fill that, with room for the user's kernels.
 */
static const uint16_t blocks_for[] = {[DEVICE_LINK_BUS] = 16,
                                      [DEVICE_LINK_HIDDEN] = 64,
                                      [DEVICE_LINK_FABRIC] = 64,
                                      [DEVICE_LINK_ITSELF] = 0};

static const char *const link_names[] = {[DEVICE_LINK_BUS] = "the bus",
                                         [DEVICE_LINK_HIDDEN] = "links that it cannot see",
                                         [DEVICE_LINK_FABRIC] = "links of their own",
                                         [DEVICE_LINK_ITSELF] = "one device's memory"};

static const member_identity *identity_of(const device_executor *x, uint64_t rank)
{
    return &x->base.roster->page->members[rank].identity;
}

static bool share_a_gpu(const device_executor *x, int64_t pretended, int a, int b)
{
    const unsigned char *uuid = identity_of(x, (uint64_t)a)->device;
    return memcmp(uuid, identity_of(x, (uint64_t)b)->device, sizeof x->device->uuid) == 0 &&
           (pretended == 0 || a % pretended == b % pretended);
}

void peers_survey(device_executor *x, const settings *resolved)
{
    gpu_map *map = &x->gpus;
    for (int rank = 0; rank < x->size; rank++) {
        int first = 0;
        while (!share_a_gpu(x, resolved->pretend_gpus, first, rank))
            first++;
        map->gpu_of[rank] = first == rank ? (uint8_t)map->count++ : map->gpu_of[first];
        map->ranks_on[map->gpu_of[rank]] |= rank_bit(rank);
        map->leaders |= rank_bit(first);
        if (identity_of(x, (uint64_t)rank)->process == identity_of(x, (uint64_t)first)->process)
            map->leader_sites |= rank_bit(rank);
    }
    x->peers.wanted = map->count > 1 && resolved->peer_access;
    x->peers.possible = x->peers.wanted && map->count <= PEER_MAX_GPUS;
    x->peers.always_two_shot = resolved->algorithm == ALGORITHM_TWO_SHOT;
}

/* ---- Start-up ------------------------------------------------------------------------------- */

static rdl_status reach_gpus(device_executor *x, device_link *slowest)
{
    *slowest = DEVICE_LINK_ITSELF;
    FOR_EACH_RANK (rank, x->everyone & ~x->gpus.ranks_on[x->gpus.gpu_of[x->rank]]) {
        device_link link = DEVICE_LINK_BUS;
        if (DEVICE(x, reach_peer, identity_of(x, rank)->device, x->in_process >> rank & 1, &link))
            return error_set(RDL_UNSUPPORTED, "it cannot reach the GPU of rank %d: %s",
                             rank_in_job(x, rank), rdl_last_error());
        *slowest = link < *slowest ? link : *slowest;
    }
    return RDL_OK;
}

static rdl_status map_workspace(device_executor *x, int rank, peer_directory *directory)
{
    rank_page *page = &x->pages[rank];
    uint64_t workspace = page->workspace_address;
    if (!(x->in_process & rank_bit(rank))) {
        REQUIRE(page->has_workspace, "the driver will not export the memory of rank %d",
                rank_in_job(x, rank));
        TRY(imports_open_workspace(x, rank, &workspace));
    }
    atomic_store(view_of(x, (int)directory->gpu, rank, WORKSPACE_VIEW), workspace);
    if (x->gpus.gpu_of[rank] == directory->gpu)
        page->staging_view = workspace_staging(x, workspace);
    if (x->gpus.leaders & rank_bit(rank)) {
        directory->hubs[x->gpus.gpu_of[rank]] = workspace_hub(x, workspace);
        directory->leaders[x->gpus.gpu_of[rank]] = (uint8_t)rank;
    }
    return RDL_OK;
}

static rdl_status furnish_hub(device_executor *x, peer_hub *hub)
{
    int gpu = x->gpus.gpu_of[x->rank];
    TRY(DEVICE(x, pin, view_of(x, gpu, 0, 0), x->layout.views_bytes, &x->peers.views_address));
    hub->directory = (peer_directory){.views = x->peers.views_address,
                                      .host_table = control_address(x, table_of_gpu(x, gpu)),
                                      .gpu = (uint32_t)gpu,
                                      .gpus = (uint32_t)x->gpus.count};
    for (int rank = 0; rank < x->size; rank++)
        TRY(map_workspace(x, rank, &hub->directory));
    return DEVICE(x, copy_now, workspace_hub(x, x->workspace), (uintptr_t)hub, sizeof *hub);
}

static rdl_status map_peers(device_executor *x)
{
    rank_page *page = &x->pages[x->rank];
    device_link slowest = DEVICE_LINK_BUS;
    /* Sequentially consistent: a rank that fails looks at this after it has said so. */
    atomic_store(&page->holds_peers, true);
    TRY(roster_error(x->base.roster));
    TRY(reach_gpus(x, &slowest));
    page->share_blocks = blocks_for[slowest];
    log_line(x->log, LOG_INFO, x->base.roster->rank,
             "it leads one of %d GPUs, which are joined by %s", x->gpus.count, link_names[slowest]);
    peer_hub *hub = calloc(1, sizeof *hub);
    rdl_status status = hub ? furnish_hub(x, hub) : error_no_memory("a communicator");
    free(hub);
    return status;
}

/* The leaders take a step, and everybody learns the first of them that could not, or -1. */
static rdl_status take_step(device_executor *x, rdl_status (*step)(device_executor *),
                            uint32_t number, int *troubled)
{
    rank_page *own = &x->pages[x->rank];
    if (x->gpus.leaders & rank_bit(x->rank)) {
        if (step(x) != RDL_OK) {
            (void)snprintf(own->trouble, sizeof own->trouble, "%s", rdl_last_error());
            atomic_store(&own->troubled_step, number);
        }
        atomic_store(&own->peer_steps, number);
    }
    FOR_EACH_RANK (rank, x->gpus.leaders) {
        TRY(await_start_up(x, (int)rank, &x->pages[rank].peer_steps, number));
        if (*troubled < 0 && atomic_load(&x->pages[rank].troubled_step) == number)
            *troubled = (int)rank;
    }
    return *troubled < 0 ? RDL_OK : roster_error(x->base.roster);
}

rdl_status peers_connect(device_executor *x)
{
    static const char *const consequence = "data between GPUs goes through host memory";
    int troubled = -1;
    if (x->peers.wanted && !x->peers.possible && x->rank == 0)
        log_line(x->log, LOG_WARN, x->origin, "%s, as there are more than %d", consequence,
                 PEER_MAX_GPUS);
    if (!x->peers.possible)
        return RDL_OK;
    TRY(take_step(x, map_peers, 1, &troubled));
    if (troubled < 0)
        TRY(take_step(x, peers_try, 2, &troubled));
    x->peers.active = troubled < 0;
    if (x->peers.active)
        return RDL_OK;
    atomic_store(&x->pages[x->rank].holds_peers, false);
    if (x->rank == 0)
        log_line(x->log, LOG_WARN, x->origin,
                 "%s, because of rank %d: %s (peer_access=off skips the attempt)", consequence,
                 rank_in_job(x, troubled), x->pages[troubled].trouble);
    return RDL_OK;
}

/* ---- Parting --------------------------------------------------------------------------------
 *
 * A leader writes into its peers' hubs without asking. So it publishes a call and then looks
 * whether they are there, while one that goes says so and then looks at the calls. */

rdl_status peers_check_presence(device_executor *x, uint64_t number)
{
    roster *r = x->base.roster;
    rank_page *page = &x->pages[x->rank];
    if (x->order.state.capture)
        atomic_store(&page->may_replay, true);
    atomic_store(&page->decided, number);
    FOR_EACH_RANK (leader, x->gpus.leaders) {
        int rank = rank_in_job(x, leader);
        if (atomic_load(&r->members[rank]->state) != MEMBER_PRESENT &&
            (!x->order.state.capture || journal_calls(r, rank) < r->mark.number))
            return journal_fail_lost(r, rank);
    }
    return RDL_OK;
}

static bool may_still_write(device_executor *x, uint64_t leader)
{
    roster *r = x->base.roster;
    const rank_page *page = &x->pages[leader];
    bool in_step = !roster_has_failed(r) && !atomic_load(&page->may_replay) &&
                   atomic_load(&page->decided) <= atomic_load(&x->pages[x->rank].decided);
    if (in_step || !atomic_load(&page->holds_peers))
        return false;
    (void)roster_find_dead(r);
    member_state state = roster_state(r, rank_in_job(x, leader));
    return state == MEMBER_PRESENT ||
           (state == MEMBER_LEFT && !process_facts_of(identity_of(x, leader)->pid).gone);
}

bool peers_let_go(device_executor *x)
{
    atomic_store(&x->pages[x->rank].holds_peers, false);
    FOR_EACH_RANK (leader, x->peers.possible ? x->gpus.leaders : 0)
        if (may_still_write(x, leader))
            return false;
    return true;
}
