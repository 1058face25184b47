/* One rank's bridge. Private to this folder. */
#ifndef ROUNDEL_EXEC_BRIDGE_STATE_H
#define ROUNDEL_EXEC_BRIDGE_STATE_H

#include "exec/bridge/bridge.h"
#include "exec/bridge/rounds.h"
#include "exec/bridge/tiers.h"
#include "exec/device/device_executor.h"
#include "exec/device/gate.h"
#include "exec/device/linger.h"
#include "exec/device/order.h"

enum {
    SLOTS = 2,
    RELEASED = 1,
    MOST_AREAS = 48 /* each is at least twice the one before */
};

/* The stream clears `released` and then writes `ticket`; the worker clears `ticket` and at the end
 * sets `released`. Both are thus as they began, and a graph can repeat the exchange. Streams write
 * these words, so the host uses the compiler's builtins on them. */
typedef struct slot_flags {
    alignas(CACHE_LINE) uint64_t ticket; /* the job's address */
    alignas(CACHE_LINE) kernel_flag released;
} slot_flags;

/* The start of the first pinned area. */
typedef struct control {
    slot_flags flags[SLOTS];
    alignas(CACHE_LINE) uint64_t scalar;
} control;

typedef struct pinned_area {
    char *base;
    uint64_t address; /* what the device calls it; 0 unless it is pinned */
    size_t bytes;
} pinned_area;

/* What the worker does for a ticket: one collective, or all messages of a batch. */
typedef struct job {
    struct job *next;
    bool captured; /* then it may run any number of times, and stays until the bridge goes */
    journal_mark mark;
    ledger_stub stub;
    call call;
    size_t message_count;
    task *messages; /* on pinned memory; they follow the job, as do the call's tables */
} job;

/* Where the enqueueing of a job stands. The worker may free the job at any time after its last
 * ticket, so nothing here points into it. */
typedef struct passage {
    const task *collective; /* NULL for the messages */
    rounds cut;
    const pinned_area *area; /* of the messages */
    size_t area_offset;
    uint64_t ticket; /* 0 until the job is made */
    uint64_t raised;
    uint64_t emptied;
    bool waits; /* the wait for round `emptied` is enqueued */
    bool pageable;
    bool tiered;
    bool in_step; /* a side of a round in tiers has got as far as its step */
} passage;

typedef struct bridge {
    executor base;
    executor *host;
    rdl_device *device;
    size_t slot_bytes;
    control *control;
    char *slots;
    pinned_area areas[MOST_AREAS]; /* the control and the slots, and then room for messages */
    int area_count;

    stream_order order;
    passage passage;

    /* See tiers.h. */
    tiers tiers;
    executor *within_host;
    const reduce_unit *unit;
    uint64_t scratch;
    uint16_t max_blocks;
    task step; /* the latest call of `within_host` */
    batch step_batch;
    uint64_t steps;

    /* See mates.c. */
    uint64_t key;
    bool knows_mates;
    bool has_mates;
    _Atomic uint64_t raised_call;
    _Atomic uint64_t raised_rounds;
    _Atomic uint64_t meeting_call; /* in which the caller waits for a mate, or 0 */

    pthread_mutex_t lock; /* over the lists */
    job *pending;         /* in their order, until the worker has finished them */
    job **pending_end;
    job *captured;

    pthread_t worker;
    bool has_worker;
    bell worker_bell;
    size_t *tables; /* the worker's scratch: 4 entries for each rank */
    _Atomic bool closing;
    _Atomic bool replaying;
    _Atomic uint64_t rounds_done;

    gate_member at_gate;
    remains remains;
} bridge;

/* What the device calls a place in the first area. */
static inline uint64_t bridge_address(const bridge *b, const void *place)
{
    return b->areas[0].address + (uint64_t)((const char *)place - b->areas[0].base);
}

static inline char *bridge_slot(const bridge *b, uint64_t round)
{
    return b->slots + round % SLOTS * b->slot_bytes;
}

/* bridge.c */

/* Adds an area, which stays until the bridge goes: queued work and graphs use the earlier ones. */
rdl_status bridge_pin(bridge *b, size_t bytes);
bool bridge_is_quiet(void *owner, bool or_will_end);

/* jobs.c */

/* With copies of the call's tables. NULL if there is no memory. */
job *job_for_collective(const task *t, int size);
job *job_for_messages(size_t count);

void jobs_add(bridge *b, job *j);
void jobs_finish(bridge *b, job *j);
/* Whether one is pending. If so, `number` gets that of its call, or 0 for messages. */
bool jobs_first(bridge *b, uint64_t *number);
void jobs_free(bridge *b);

/* enqueue.c */

void bridge_submit(executor *base, task *first);
bool bridge_poll(executor *base);

/* copies.c */

/* Makes the passage's job, and finds out what kind of memory it uses. */
rdl_status copies_prepare(bridge *b, job **made);
/* Whether a copy with the caller's buffers would return without waiting for the stream. */
rdl_status copies_may_start(bridge *b, bool *ready);
/* Enqueues one side of a round, or as much of it as it can. `result` starts as ADVANCE_BLOCKED. */
rdl_status copies_enqueue(bridge *b, uint64_t round, bool inward, advance *result);

/* tier_stream.c: the same for a round in tiers. */
rdl_status tier_enqueue(bridge *b, uint64_t round, bool inward, advance *result);

/* mates.c */

bool mates_exist(bridge *b);
void mates_tell(bridge *b, uint64_t number, uint64_t raised);
bool mates_have_raised(const bridge *b, uint64_t number, uint64_t raised);

/* worker.c */

rdl_status worker_start(bridge *b);

/* Afterwards every wait of the rank's streams passes, now and in any later replay. */
void worker_stop(bridge *b);

#endif
