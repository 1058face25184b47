/* The objects behind <roundel/actor.h>.
 *
 *     site      one for each device in the process: its memory, its keeper thread, and the lease
 *     runtime   the user's set of handlers, actors and topics, on one site
 *     unit      one kernel: an actor, or a team
 *     edge      the queue from one actor's port to another actor
 *
 * Locks nest in this order: a runtime's `admin`, `copying` and `publishing`, an actor's `sending`
 * and `receiving`, the site's `lock`. Only `admin` is ever held while waiting for a kernel. */
#ifndef ROUNDEL_ACTOR_STATE_H
#define ROUNDEL_ACTOR_STATE_H

#include <stdalign.h>

#include "actor/handles.h"
#include "actor/pool.h"
#include "actor/queue.h"
#include "base/error.h"
#include "base/wait.h"

typedef struct actor actor;
typedef struct unit unit;
typedef struct runtime runtime;
typedef struct topic topic;

typedef struct site {
    struct site *next;
    rdl_device *device;
    const struct runner *runner;
    pool pinned;
    pool memory;
    int runtimes;
    pthread_t keeper;
    bell bell;

    /* Guards what follows, all fields of units that change, edges, and the lists of runtimes. */
    pthread_mutex_t lock;
    unit *units;       /* in the order of their next turns */
    int64_t lease_end; /* 0 between leases */
    uint64_t searches; /* along connections, for a failed actor */
    bool recalling;
    bool dozing; /* the keeper sleeps until it is rung */
    bool closing;
    bool wedged; /* a kernel was abandoned, so whatever waits for the device would hang */
    char fault[ERROR_TEXT_BYTES];
} site;

typedef struct handler {
    struct handler *next;
    void *handle;
    runtime *runtime;
    rdl_handler_function *function;
    device_kernel *kernel;
} handler;

struct runtime {
    void *handle;
    site *site;
    rdl_runtime_options options;
    pthread_mutex_t admin;      /* for changes to its lists and its edges, and for checkpoints */
    pthread_mutex_t publishing; /* guards the topics' subscribers too */
    pthread_mutex_t copying;    /* for the host's copies of states */
    handler *handlers;
    topic *topics;
    actor *actors; /* in the order of launch */
    _Atomic int units;
    atomic_bool closing;
    uint64_t launched;
    uint64_t leases;
    uint64_t processed_by_the_gone;
    alignas(CACHE_LINE) _Atomic uint64_t last_id;
    _Atomic uint64_t clock;
};

/* Each end lets go of an edge when its own kernel is away, and the second frees it. */
typedef struct edge {
    queue queue;
    piece *cells;
    piece *counts;
    actor *from;
    actor *to;
    char from_name[RDL_NAME_BYTES];
    uint32_t port;
    bool severed;
} edge;

struct topic {
    topic *next;
    void *handle;
    runtime *runtime;
    char name[RDL_NAME_BYTES];
    actor **subscribers;
    size_t subscriber_count;
};

/* Replies that were taken from the queue to reach one behind them: a ring of records. */
typedef struct stash {
    char *records;
    uint32_t first;
    _Atomic uint32_t count;
} stash;

struct actor {
    actor *next;
    void *handle;
    unit *unit;
    char name[RDL_NAME_BYTES];
    rdl_control_block *control;
    piece *mailbox; /* the control block and the host's two queues */
    piece *state;
    queue input;
    queue output;
    edge *inlets[RDL_ACTOR_MAX_CONNECTIONS];
    edge *outlets[RDL_ACTOR_MAX_CONNECTIONS];
    uint32_t inlet_count;
    uint32_t outlet_count;
    topic *topics[RDL_ACTOR_PORTS];

    alignas(CACHE_LINE) atomic_bool sending;
    bool draining;
    uint64_t input_limit; /* the head at which the queue was full when last seen */

    alignas(CACHE_LINE) atomic_bool receiving;
    struct claim *claims;
    stash stash;
};

struct unit {
    unit *next;
    runtime *runtime;
    const handler *handler;
    rdl_actor_options options;
    uint32_t size;
    actor *members;
    device_shape shape;
    double share; /* of the device */
    rdl_lease lease;
    piece *plans;
    piece *boards;
    void *lane; /* the runner's */

    _Atomic uint64_t ticket; /* of the latest lease */
    bool resident;           /* launched, and not yet seen to have left */
    bool unsettled;          /* launched, and its lane not yet seen to be idle */
    bool overdue;            /* it outstayed a lease, so the others no longer wait for it */
    bool was_active;
    bool removed;
    int holds;
    int64_t warm_until;
    int64_t last_call; /* once it is being destroyed: when every wait for it ends */
    uint64_t processed_before;
    uint64_t last_search;

    _Atomic rdl_status failure; /* releases the two below, which never change again */
    int handler_error;
    char failure_text[ERROR_TEXT_BYTES];
};

#define FOR_EACH_MEMBER(a, u) for (actor *a = (u)->members; a < (u)->members + (u)->size; a++)

/* Evaluates `call` with the mutex held, and returns its status. */
#define WITH_LOCK(mutex, call)                                                                     \
    do {                                                                                           \
        (void)pthread_mutex_lock(mutex);                                                           \
        rdl_status outcome = (call);                                                               \
        (void)pthread_mutex_unlock(mutex);                                                         \
        return outcome;                                                                            \
    } while (0)

static inline site *site_of(const unit *u)
{
    return u->runtime->site;
}

static inline void site_lock(site *s)
{
    (void)pthread_mutex_lock(&s->lock);
}

static inline void site_unlock(site *s)
{
    (void)pthread_mutex_unlock(&s->lock);
}

/* For the two locks on a message's path. A mutex would cost a second atomic operation. */
static inline void spin_lock(atomic_bool *lock)
{
    waiter w = {.spins = 64};
    while (atomic_exchange_explicit(lock, true, memory_order_acquire))
        while (atomic_load_explicit(lock, memory_order_relaxed))
            waiter_pause(&w);
}

static inline void spin_unlock(atomic_bool *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

static inline bool actor_has_order(const actor *a, uint64_t orders)
{
    return word_load(&a->control->orders) & orders;
}

/* RDL_OK, or why the unit failed, with the error text. */
static inline rdl_status unit_error(const unit *u)
{
    rdl_status failure = atomic_load_explicit(&u->failure, memory_order_acquire);
    return failure == RDL_OK ? RDL_OK : error_set(failure, "%s", u->failure_text);
}

static inline rdl_status actor_check_live(const actor *a)
{
    TRY(unit_error(a->unit));
    if (actor_has_order(a, RDL_ORDER_STOP))
        return error_set(RDL_INVALID_USAGE, "actor \"%s\" has been terminated", a->name);
    return RDL_OK;
}

static inline rdl_status check_timeout(int64_t timeout)
{
    REQUIRE(timeout >= 0, "the timeout is negative; RDL_FOREVER waits without end");
    return RDL_OK;
}

static inline rdl_status check_name(const char *name, const char *of)
{
    REQUIRE(name && *name, "%s needs a name", of);
    REQUIRE(strnlen(name, RDL_NAME_BYTES) < RDL_NAME_BYTES, "the name of %s has at most %d bytes",
            of, RDL_NAME_BYTES - 1);
    return RDL_OK;
}

#endif
