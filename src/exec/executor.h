/* What a communicator asks of whatever carries out its calls.
 *
 * An executor never waits inside poll(). Each call keeps a cursor, so one thread can move the calls
 * of many ranks and communicators forward in turn. A call is finished on the host when its result
 * is there, and on a device when its work is enqueued. Any failure fails the whole communicator. */
#ifndef ROUNDEL_EXEC_EXECUTOR_H
#define ROUNDEL_EXEC_EXECUTOR_H

#include "algo/call.h"
#include "base/settings.h"
#include "join/ledger.h"

typedef struct executor executor;

/* Calls that start together. It keeps the first error among them. */
typedef struct batch {
    _Atomic size_t open;
    _Atomic int status;
    char text[ERROR_TEXT_BYTES];
} batch;

typedef struct task {
    call call;
    batch *batch;
    struct task *next;
    /* Zeros, and the executor notes the call in the journal; or, for a host executor, the mark of a
     * noted call that this is a part of. */
    journal_mark mark;
    ledger_stub stub; /* none for a part; a message that comes with one is noted already */
    /* The rest belongs to the executor. */
    size_t pieces_done;
    int awaited;    /* the peer that last held it up, or -1 */
    unsigned delay; /* grows while it waits, until it counts as long */
} task;

/* The watchdog's glimpse of a running executor. */
typedef struct executor_view {
    bool outstanding;     /* some work is not complete */
    bool unseen;          /* work may start without a call, as when a graph is replayed */
    bool replay;          /* that is the work in hand */
    uint64_t progress;    /* changes whenever that work moves */
    uint64_t call;        /* the number of the collective that it is in, or 0 */
    int blocker;          /* a rank that holds it up, or -1 */
    const char *obstacle; /* or, where journals cannot tell, a fixed sentence about what does */
} executor_view;

typedef struct executor_ops {
    /* One call from start to finish. */
    rdl_status (*run)(executor *x, task *t);
    /* The same for a whole batch, if there is a quicker way than the two below. Returns false, with
     * nothing done, if there is not. May be NULL. */
    bool (*run_few)(executor *x, task *first, rdl_status *status);
    /* Takes on the calls of one batch, linked in their order. */
    void (*submit)(executor *x, task *first);
    /* Does a bounded amount of work, and returns whether it got anywhere. */
    bool (*poll)(executor *x);
    /* Sees to it that the submitted calls go on while nobody polls. NULL if they cannot. */
    void (*hand_off)(executor *x);
    rdl_status (*synchronize)(executor *x);
    /* From any thread: whether work that came without a call is under way. May be NULL. */
    bool (*replays)(executor *x);
    const char *(*algorithm)(const executor *x, const call *c);

    /* These two come from any thread, and call no driver. observe() fails the communicator if
     * it finds that the work can never complete. */
    executor_view (*observe)(executor *x);
    /* After a failure, frees whatever waits out of the host's reach. NULL if nothing does. */
    void (*unblock)(executor *x);

    void (*destroy)(executor *x);
} executor_ops;

struct executor {
    const executor_ops *ops;
    roster *roster;
    bell *bell;          /* rung when a poll is worth while, or NULL if nobody rings */
    bool enqueuing;      /* it has calls that are still to be put on a stream */
    _Atomic int drivers; /* threads in batch_wait() */
};

/* An executor's share of the roster's payload and of the segment's private memory. */
typedef struct executor_space {
    size_t shared_bytes; /* a multiple of the largest page */
    size_t local_bytes;
} executor_space;

/* Makes `t` the batch's only task. The text is long, and is written only on failure. */
static inline void batch_of_one(batch *b, task *t)
{
    atomic_init(&b->open, 1);
    atomic_init(&b->status, RDL_OK);
    t->batch = b;
    t->next = NULL;
}

/* Keeps `status` and the calling thread's error text, if this is the batch's first error. */
void batch_fail(batch *b, rdl_status status);

/* The task may be gone once this returns. */
void task_finish(task *t, rdl_status status);

static inline bool batch_is_done(const batch *b)
{
    /* Acquire: pairs with task_finish(). */
    return atomic_load_explicit(&b->open, memory_order_acquire) == 0;
}

rdl_status batch_result(const batch *b);

/* Polls the executors until the batch is done, and returns its result. */
rdl_status batch_wait(batch *b, executor *const *executors, size_t count);

/* A `run` for any executor: a batch of one. */
rdl_status batch_run_alone(executor *x, task *t);

#endif
