/* The second half of start-up: settling who leads whom, and how the leaders reach their ranks. */
#include "base/text.h"
#include "exec/device/state.h"

/* Mapping memory and the first launches take the driver a while, however short the timeout is. */
#define LEAST_PATIENCE (2 * SECOND)

int64_t start_up_patience(const device_executor *x)
{
    return x->timeout > LEAST_PATIENCE ? x->timeout : LEAST_PATIENCE;
}

rdl_status start_up_error(device_executor *x)
{
    roster *r = x->base.roster;
    int dead = roster_find_dead(r);
    return dead >= 0 ? roster_fail_lost(r, dead) : roster_error(r);
}

static rdl_status give_up_on(device_executor *x, int leader)
{
    char waited[32] = "";
    text_append_duration(waited, sizeof waited, start_up_patience(x));
    return roster_fail(x->base.roster,
                       error_set(RDL_TIMEOUT,
                                 "timed out after %s in start-up: rank %d has not connected "
                                 "its device",
                                 waited, rank_in_job(x, leader)));
}

rdl_status await_word(device_executor *x, const _Atomic uint32_t *word, uint32_t least,
                      int64_t deadline)
{
    for (waiter w = waiter_start(NULL, true); atomic_load(word) < least; waiter_pause(&w)) {
        rdl_status status = start_up_error(x);
        if (status != RDL_OK || clock_now() > deadline)
            return atomic_load(word) < least ? status : RDL_OK;
    }
    return RDL_OK;
}

rdl_status await_start_up(device_executor *x, int leader, const _Atomic uint32_t *word,
                          uint32_t least)
{
    TRY(await_word(x, word, least, clock_deadline(start_up_patience(x))));
    return atomic_load(word) >= least ? RDL_OK : give_up_on(x, leader);
}

static rdl_status pin_relays(device_executor *x)
{
    if (x->relays_address)
        return RDL_OK;
    return DEVICE(x, pin, x->shared + x->layout.relays, x->layout.end - x->layout.relays,
                  &x->relays_address);
}

static bool map_follower(device_executor *x, int rank)
{
    rank_page *page = &x->pages[rank];
    uint64_t workspace = 0;
    if (x->gpus.gpu_of[rank] != 0)
        return false;
    if (page->has_workspace && imports_open_workspace(x, rank, &workspace) == RDL_OK) {
        page->staging_view = workspace_staging(x, workspace);
        return true;
    }
    log_line(x->log, LOG_WARN, x->base.roster->rank,
             "rank %d cannot share its device memory, so its data goes through the host (%s)",
             rank_in_job(x, rank),
             page->has_workspace ? rdl_last_error() : "the driver will not export it");
    return false;
}

static rdl_status reach_followers(device_executor *x)
{
    FOR_EACH_RANK (rank, x->followers) {
        bool mapped = map_follower(x, (int)rank);
        if (!mapped) {
            TRY(pin_relays(x));
            x->pages[rank].staging_view = relay_address(x, (int)rank);
        }
        atomic_store(&x->pages[rank].reach, mapped ? REACH_DEVICE : REACH_RELAY);
    }
    return RDL_OK;
}

static rdl_status follow_rank_0(device_executor *x)
{
    x->followers = followers_of_rank_0(x);
    if (x->rank == 0)
        TRY(reach_followers(x));
    FOR_EACH_RANK (rank, x->followers) {
        TRY(await_start_up(x, 0, &x->pages[rank].reach, REACH_DEVICE));
        if (atomic_load(&x->pages[rank].reach) == REACH_RELAY)
            x->relayed |= rank_bit((int)rank);
    }
    return x->relayed ? pin_relays(x) : RDL_OK;
}

static void follow_first_on_gpu(device_executor *x)
{
    int gpu = x->gpus.gpu_of[x->rank];
    x->leader = first_rank(x->gpus.ranks_on[gpu]);
    x->followers = followers_on_gpu(x, gpu);
    x->table = table_of_gpu(x, gpu);
    x->max_blocks = x->max_blocks ? x->max_blocks : x->pages[x->leader].share_blocks;
}

static bool is_quiet(void *owner, bool or_will_end)
{
    return watch_is_quiet(owner, or_will_end);
}

rdl_status device_executor_connect(executor *base)
{
    device_executor *x = (device_executor *)base;
    if (!has_other_sites(x))
        return RDL_OK;
    TRY(peers_connect(x));
    if (x->peers.active)
        follow_first_on_gpu(x);
    else
        TRY(follow_rank_0(x));
    routes_survey(x);
    x->at_gate = (gate_member){.is_quiet = is_quiet, .owner = x};
    gate_add(&x->at_gate);
    return keeper_start(x);
}
