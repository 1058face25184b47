/* One rank's host executor. Private to this folder. */
#ifndef ROUNDEL_EXEC_HOST_STATE_H
#define ROUNDEL_EXEC_HOST_STATE_H

#include "algo/algorithm.h"
#include "exec/host/host.h"
#include "link/trays.h"

enum {
    BOARD_BUFFERS = LINK_DEPTH,
    MESSAGE_MAILBOX_BYTES = 448 /* a longer piece goes on a tray */
};

typedef enum outcome {
    TASK_DONE,
    TASK_PAUSED, /* it could go on, but lets other tasks have a turn */
    TASK_BLOCKED,
    TASK_FAILED
} outcome;

typedef struct peer {
    link_end collective;
    link_end out; /* each direction of messages has a link, so that they need not alternate */
    link_end in;
    tray_stack trays;
    /* Counts of collective messages that the peer must have consumed before the call may end, and
     * before each buffer of the board is free. */
    uint64_t lent_until;
    uint64_t board_until[BOARD_BUFFERS];
    bool local;  /* in this process */
    bool is_far; /* on another host: it has these in place of the links */
    struct far_link *far[2];
} peer;

/* In the process's private memory, for each rank: it is reading another thread's buffer. */
typedef struct reader {
    alignas(CACHE_LINE) _Atomic bool busy;
} reader;

/* Whether, and how, peers may read one of a call's buffers in place. */
typedef struct loan {
    bool allowed;
    bool in_arena;
    uintptr_t bias; /* an address less this is an offset in the arena */
} loan;

typedef enum phase {
    PHASE_PLAN,
    PHASE_RECEIVE,
    PHASE_SEND,
    PHASE_RECALL /* the steps are over, and peers may still be reading what was lent */
} phase;

/* Where the running collective stands. */
typedef struct cursor {
    const algorithm *algorithm;
    shape shape;
    int number; /* of the step */
    phase phase;
    int index; /* among the step's sources, or its sends */
    step step;
    uint64_t shared_place; /* where all of the step's sends find their payload, or 0 */
    bool packed;           /* the step's one send has its payload already */
    bool has_lent;
    bool streaming;
    loan loans[SPAN_OUTPUT + 1];
} cursor;

/* Tasks that must run in order: the collectives, or one direction of messages with one peer. */
typedef struct task_lane {
    task *head;
    task *tail;
} task_lane;

typedef struct host {
    executor base;
    const reduce_unit *unit;
    algorithm_context choice;
    algorithm_context rail_choice; /* for calls among one rank of each host */
    size_t slot;
    size_t streaming_bytes; /* a call that touches more than this would only flush the cache */
    char *shared;
    peer *peers;
    reader *readers; /* by seat */
    int rank;
    int seat; /* among the ranks of this host */
    int seats;
    bool all_local;
    bool borrowing;
    char *board; /* this rank's buffers for a payload that several peers read */
    unsigned board_turn;
    char *partial; /* scratch for SPAN_PARTIAL and SPAN_WIRE */
    char *wire;
    reduce_source *operands;
    cursor cursor;
    network_lane lane; /* of the collectives */
    struct far_link *unflushed;
    int awaited_socket; /* that a task is blocked on reading, or -1 */

    /* For the watchdog. Whoever runs the tasks writes these. */
    alignas(CACHE_LINE) _Atomic uint64_t moves;
    _Atomic uint64_t blocked_call;
    _Atomic int blocked_peer;

    /* See queue.c. */
    pthread_mutex_t lock;
    _Atomic size_t queued;
    task_lane *lanes;
    int *busy_lanes;
    int busy_count;
    pthread_t worker;
    bool has_worker;
    _Atomic bool closing;
    bell worker_bell;
} host;

static inline void host_count_move(host *h)
{
    uint64_t moves = atomic_load_explicit(&h->moves, memory_order_relaxed);
    atomic_store_explicit(&h->moves, moves + 1, memory_order_relaxed);
}

static inline outcome task_block(task *t, int rank)
{
    t->awaited = rank;
    return TASK_BLOCKED;
}

/* Each takes a task as far as it can go. When one fails, it has failed the communicator. */
outcome collective_advance(host *h, task *t);
outcome send_advance(host *h, task *t);
outcome receive_advance(host *h, task *t);
outcome message_to_self(host *h, const task *send, const task *receive);

/* Returns whether it has completed an admitted task. If not, the functions above go on with it. */
bool brief_run(host *h, task *t);
void collective_skip_first_step(host *h, task *t);

rdl_status queue_run(executor *x, task *t);
bool queue_run_few(executor *x, task *first, rdl_status *status);
void queue_submit(executor *x, task *first);
bool queue_poll(executor *x);
void queue_hand_off(executor *x);
rdl_status queue_synchronize(executor *x);
void queue_stop_worker(host *h);

#endif
