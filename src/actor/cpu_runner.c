/* Handlers on cpu. A lane is one thread for each block, which sleeps between leases. */
#include <stdlib.h>

#include "actor/cpu_engine.h"
#include "actor/runner.h"
#include "base/thread.h"
#include "reduce/float_mode.h"

enum {
    MAX_SHARED_BYTES = 1 << 20,
    MAX_THREADS = 1 << 14 /* in a kernel: each has a stack and a guard, and mappings are limited */
};

typedef struct worker {
    cpu_block block;
    struct lane *lane;
    pthread_t thread;
} worker;

typedef struct lane {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    rdl_lease lease;
    uint32_t busy; /* leases that blocks have yet to finish */
    bool closing;
    uint32_t started;
    worker workers[];
} lane;

static rdl_status load(handler *h, const rdl_handler_code *code)
{
    REQUIRE(code->function, "a handler for the cpu back end needs a `function`");
    h->function = code->function;
    return RDL_OK;
}

static void unload(handler *h)
{
    (void)h;
}

static rdl_status fit(const handler *h, device_shape shape, uint32_t *blocks)
{
    (void)h;
    REQUIRE(shape.shared_bytes <= MAX_SHARED_BYTES,
            "a block needs %u bytes of shared memory, and cpu allows %d", shape.shared_bytes,
            MAX_SHARED_BYTES);
    *blocks = MAX_THREADS / shape.threads;
    return RDL_OK;
}

/* No block misses a lease, since none ends until all have voted in it. */
static void *work(void *argument)
{
    worker *self = argument;
    lane *l = self->lane;
    (void)float_mode_enter();
    (void)pthread_mutex_lock(&l->lock);
    while (!l->closing) {
        if (self->block.lease.ticket == l->lease.ticket) {
            (void)pthread_cond_wait(&l->changed, &l->lock);
            continue;
        }
        self->block.lease = l->lease;
        (void)pthread_mutex_unlock(&l->lock);
        if (self->block.circle)
            fibers_run(self->block.circle);
        else
            cpu_engine_run(&self->block, 0);
        (void)pthread_mutex_lock(&l->lock);
        l->busy--;
    }
    (void)pthread_mutex_unlock(&l->lock);
    return NULL;
}

static void close_lane(unit *u)
{
    lane *l = u->lane;
    (void)pthread_mutex_lock(&l->lock);
    l->closing = true;
    (void)pthread_cond_broadcast(&l->changed);
    (void)pthread_mutex_unlock(&l->lock);
    for (uint32_t i = 0; i < u->shape.blocks; i++) {
        if (i < l->started)
            (void)pthread_join(l->workers[i].thread, NULL);
        fibers_destroy(l->workers[i].block.circle);
        free(l->workers[i].block.shared);
    }
    (void)pthread_cond_destroy(&l->changed);
    (void)pthread_mutex_destroy(&l->lock);
    free(l);
}

static rdl_status add_worker(const unit *u, lane *l)
{
    worker *w = &l->workers[l->started];
    size_t bytes = ((size_t)u->shape.shared_bytes / CACHE_LINE + 1) * CACHE_LINE;
    w->lane = l;
    w->block = (cpu_block){.handler = u->handler->function,
                           .shared = aligned_alloc(CACHE_LINE, bytes),
                           .place = l->started};
    if (!w->block.shared)
        return error_no_memory("a block's shared memory");
    if (u->shape.threads > 1)
        TRY(fibers_create(u->shape.threads, cpu_engine_run, &w->block, &w->block.circle));
    TRY(thread_start(&w->thread, "roundel-actor", work, w));
    l->started++;
    return RDL_OK;
}

static rdl_status open_lane(unit *u)
{
    lane *l = calloc(1, sizeof *l + u->shape.blocks * sizeof(worker));
    if (!l)
        return error_no_memory("an actor's threads");
    (void)pthread_mutex_init(&l->lock, NULL);
    (void)pthread_cond_init(&l->changed, NULL);
    u->lane = l;
    while (l->started < u->shape.blocks)
        TRY(add_worker(u, l));
    return RDL_OK;
}

static rdl_status start(unit *u)
{
    lane *l = u->lane;
    (void)pthread_mutex_lock(&l->lock);
    l->lease = u->lease;
    l->busy += l->started;
    (void)pthread_mutex_unlock(&l->lock);
    (void)pthread_cond_broadcast(&l->changed);
    return RDL_OK;
}

static rdl_status query(unit *u, bool *idle)
{
    lane *l = u->lane;
    (void)pthread_mutex_lock(&l->lock);
    *idle = l->busy == 0;
    (void)pthread_mutex_unlock(&l->lock);
    return RDL_OK;
}

const runner cpu_runner = {1, load, unload, fit, open_lane, start, query, close_lane};
