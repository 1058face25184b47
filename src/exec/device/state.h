/* One rank's device executor. Private to this folder. */
#ifndef ROUNDEL_EXEC_DEVICE_STATE_H
#define ROUNDEL_EXEC_DEVICE_STATE_H

#include "exec/device/device_executor.h"
#include "exec/device/exports.h"
#include "exec/device/gate.h"
#include "exec/device/graphs.h"
#include "exec/device/linger.h"
#include "exec/device/messages.h"
#include "exec/device/order.h"
#include "exec/device/peers.h"
#include "exec/device/routes.h"
#include "exec/device/shared.h"
#include "exec/device/team.h"

/* The start of a rank's one allocation on the device. Its slots for messages follow, then its
 * staging slot, and last the hub of a leader that has peers. */
typedef struct workspace_head {
    uint32_t counter; /* see team_args */
    uint64_t scalar;
    exchange_progress progress;
    alignas(sizeof(route_end))
        team_route routes[KERNEL_MAX_RANKS * KERNEL_MAX_RANKS]; /* the leader's */
} workspace_head;

enum {
    WORKSPACE_SLOTS_OFFSET = 256 * 1024
};

_Static_assert(sizeof(workspace_head) <= WORKSPACE_SLOTS_OFFSET, "the slots follow the head");

/* Sizes and offsets that follow from the settings and the number of ranks. */
typedef struct layout {
    size_t staging_bytes; /* in a workspace */
    size_t slot_bytes;
    size_t relay_staging_bytes; /* in a relay, which is its staging slot and then its slots */
    size_t relay_slot_bytes;
    size_t desks; /* in the shared memory */
    size_t sheets;
    size_t pages;
    size_t logs;
    size_t views;
    size_t views_bytes; /* of one leader */
    size_t relays;
    size_t end;
} layout;

/* In the process's private memory, one for each rank. */
typedef struct neighbour {
    struct device_executor *executor;
    site site; /* if the rank is its site's first */
    _Atomic(message *) offers[KERNEL_MAX_RANKS];
} neighbour;

typedef enum stage {
    STAGE_OPEN,
    STAGE_COLLECTIVES,
    STAGE_MESSAGES
} stage;

typedef struct device_executor {
    executor base;
    rdl_device *device;
    int origin; /* the job's number for this host's first rank, which is rank 0 in this folder */
    int rank;
    int size;
    int leader; /* rank 0, or with peers the first rank on this GPU */
    uint16_t max_blocks;
    int64_t timeout;
    log_level log;

    /* Sets of ranks. A site is the ranks of one process on one device. */
    uint64_t everyone;
    uint64_t in_process;
    uint64_t in_site;
    uint64_t followers; /* the leader's, which are those outside its site */
    uint64_t relayed;   /* the followers whose device memory the leader cannot reach */

    gpu_map gpus;
    peer_state peers;

    layout layout;
    roster former_roster; /* stands in for the communicator's once that is destroyed */
    char *shared;
    team_table *table; /* the leader's */
    exchange_desk *desks;
    rank_page *pages;
    channel_log *logs;
    neighbour *neighbours;
    /* What this device calls them; 0 until they are there. */
    uint64_t control_address;
    uint64_t relays_address;
    uint64_t workspace;

    stream_order order;
    stage stage; /* of the batch that is being enqueued */
    task *current;

    team_state team;
    message_state messages;
    route_state routes;
    export_book exports;
    graph_state graphs;

    /* For other threads. */
    _Atomic uint64_t batches; /* odd while one is being enqueued */
    _Atomic uint64_t waiting_call;
    _Atomic uint64_t team_call; /* the latest that streams wait for */
    _Atomic uint64_t serial;    /* of the latest exchange */
    _Atomic int local_blocker;
    ledger_cursor settled;
    gate_member at_gate;
    void *loan; /* see device_executor_lend() */
    _Atomic bool is_lending;
    remains remains;
} device_executor;

/* What the roster and messages to users call a rank. */
static inline int rank_in_job(const device_executor *x, uint64_t rank)
{
    return x->origin + (int)rank;
}

static inline uint64_t rank_bit(int rank)
{
    return UINT64_C(1) << rank;
}

static inline int first_rank(uint64_t set)
{
    return __builtin_ctzll(set);
}

#define FOR_EACH_RANK(rank, set)                                                                   \
    for (uint64_t rest_ = (set), rank = 0; rest_ && (rank = (uint64_t)first_rank(rest_), true);    \
         rest_ &= rest_ - 1)

static inline bool has_other_sites(const device_executor *x)
{
    return x->in_site != x->everyone;
}

static inline bool has_other_processes(const device_executor *x)
{
    return x->in_process != x->everyone;
}

static inline bool has_other_hosts(const device_executor *x)
{
    return x->size < x->base.roster->size;
}

static inline bool is_in_leader_site(const device_executor *x)
{
    return x->in_site & rank_bit(x->leader);
}

/* Whether the call is over when a leader's round is, and not when an exchange is. */
static inline bool is_led(const device_executor *x, const call *c)
{
    return c->kind == RDL_ALL_TO_ALL_V ? x->routes.possible : !call_is_message(c);
}

static inline uint64_t followers_of_rank_0(const device_executor *x)
{
    return x->everyone & ~(x->gpus.leader_sites & x->gpus.ranks_on[0]);
}

static inline uint64_t followers_on_gpu(const device_executor *x, int gpu)
{
    return x->gpus.ranks_on[gpu] & ~x->gpus.leader_sites;
}

/* A failed trial spoils the GPUs' tables, so rank 0 has another for leading everybody. */
static inline team_table *table_of_rank_0(const device_executor *x)
{
    return (team_table *)(void *)x->shared;
}

static inline team_table *table_of_gpu(const device_executor *x, int gpu)
{
    return table_of_rank_0(x) + 1 + gpu;
}

/* Where the leader of `gpu` has mapped an export of `rank`, or 0. */
static inline _Atomic uint64_t *view_of(const device_executor *x, int gpu, int rank, int entry)
{
    char *views = x->shared + x->layout.views + (size_t)gpu * x->layout.views_bytes;
    return (_Atomic uint64_t *)(void *)views + (size_t)rank * PEER_VIEWS + entry;
}

/* What this device calls a word of the control area. */
static inline uint64_t control_address(const device_executor *x, const void *word)
{
    return x->control_address + (uint64_t)((const char *)word - x->shared);
}

static inline uint64_t relay_address(const device_executor *x, int rank)
{
    size_t each = x->layout.relay_staging_bytes + x->layout.relay_slot_bytes;
    return x->relays_address + (uint64_t)rank * each;
}

static inline uint64_t workspace_staging(const device_executor *x, uint64_t workspace)
{
    return workspace + WORKSPACE_SLOTS_OFFSET + x->layout.slot_bytes;
}

static inline uint64_t workspace_hub(const device_executor *x, uint64_t workspace)
{
    return workspace_staging(x, workspace) + x->layout.staging_bytes;
}

static inline uint64_t staging_place(const device_executor *x)
{
    return peer_place(WORKSPACE_VIEW, workspace_staging(x, 0));
}

static inline bool kernels_reach(const device_pointer *p)
{
    return p->kind == DEVICE_MEMORY_OWN || p->kind == DEVICE_MEMORY_PINNED;
}

/* Ranks that share one process often never need theirs. */
rdl_status workspace_ensure(device_executor *x);

/* While connecting, when no watchdog looks yet: a death or the communicator's error, and a wait
 * for a leader that ends with either, or when the patience does. */
rdl_status start_up_error(device_executor *x);
int64_t start_up_patience(const device_executor *x);
rdl_status await_start_up(device_executor *x, int leader, const _Atomic uint32_t *word,
                          uint32_t least);
/* The same wait up to a deadline, whose passing is no error. */
rdl_status await_word(device_executor *x, const _Atomic uint32_t *word, uint32_t least,
                      int64_t deadline);

void enqueue_submit(executor *base, task *first);
bool enqueue_poll(executor *base);
rdl_status enqueue_synchronize(executor *base);

/* Changes whenever a kernel completes some of the rank's work. */
uint64_t watch_progress(const device_executor *x);

static inline void watch_note_bytes(const device_executor *x, uint64_t bytes)
{
    _Atomic uint64_t *most = &x->pages[x->rank].most_bytes;
    if (bytes > atomic_load_explicit(most, memory_order_relaxed))
        atomic_store_explicit(most, bytes, memory_order_relaxed);
}

/* For the ledger: what the calls of the batch in hand wait for, and which have got that. */
void watch_defer_ends(device_executor *x);
void watch_settle_ends(device_executor *x);

executor_view watch_observe(executor *base);
void watch_unblock(executor *base);

/* Whether no stream of the rank waits for a peer; with `or_will_end`, for a peer's host. */
bool watch_is_quiet(const device_executor *x, bool or_will_end);

#endif
