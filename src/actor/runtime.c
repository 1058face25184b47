/* Runtimes, and the handlers and names that they hold. */
#include <stdlib.h>

#include "actor/keeper.h"
#include "actor/registry.h"
#include "actor/runner.h"
#include "base/sized.h"

static const rdl_device_kind kinds[] = {[RDL_BACKEND_CPU] = RDL_DEVICE_CPU,
                                        [RDL_BACKEND_CUDA] = RDL_DEVICE_CUDA,
                                        [RDL_BACKEND_HIP] = RDL_DEVICE_HIP};

const char *rdl_backend_name(rdl_backend backend)
{
    static const char *const names[] = {"auto", "cpu", "cuda", "hip"};
    return (unsigned)backend <= RDL_BACKEND_HIP ? names[backend] : NULL;
}

static rdl_status find_device(rdl_backend backend, int ordinal, rdl_device **device)
{
    REQUIRE(rdl_backend_name(backend), "%d is no back end", (int)backend);
    TRY(rdl_device_get(kinds[backend], ordinal, device));
    if (!(*device)->info.persistent_kernels)
        return error_set(RDL_UNSUPPORTED, "%s cannot run persistent kernels", (*device)->info.name);
    return RDL_OK;
}

bool rdl_backend_available(rdl_backend backend)
{
    rdl_device *device = NULL;
    return find_device(backend, 0, &device) == RDL_OK;
}

static rdl_status read_options(const rdl_runtime_options *given, rdl_runtime_options *o)
{
    if (given)
        TRY(sized_read(o, sizeof *o, given, "rdl_runtime_options"));
    o->lease_ns = o->lease_ns ? o->lease_ns : 5 * MILLISECOND;
    o->idle_ns = o->idle_ns ? o->idle_ns : MILLISECOND;
    REQUIRE(o->lease_ns >= 50 * MICROSECOND && o->lease_ns <= SECOND,
            "a lease lasts from 50 microseconds to 1 second, not %lld ns", (long long)o->lease_ns);
    REQUIRE(o->idle_ns > 0, "`idle_ns` is negative");
    if (o->backend == RDL_BACKEND_AUTO)
        o->backend = rdl_backend_available(RDL_BACKEND_CUDA)  ? RDL_BACKEND_CUDA
                     : rdl_backend_available(RDL_BACKEND_HIP) ? RDL_BACKEND_HIP
                                                              : RDL_BACKEND_CPU;
    return RDL_OK;
}

static void free_runtime(runtime *r)
{
    for (topic *t; (t = r->topics); free(t)) {
        r->topics = t->next;
        object_close(t->handle);
        free(t->subscribers);
    }
    for (handler *h; (h = r->handlers); free(h)) {
        r->handlers = h->next;
        object_close(h->handle);
        if (site_may_wait(r->site))
            r->site->runner->unload(h);
    }
    if (r->site)
        site_leave(r->site);
    (void)pthread_mutex_destroy(&r->admin);
    (void)pthread_mutex_destroy(&r->copying);
    (void)pthread_mutex_destroy(&r->publishing);
    free(r);
}

rdl_status rdl_runtime_create(const rdl_runtime_options *options, rdl_runtime **made)
{
    REQUIRE(made, "rdl_runtime_create: `runtime` is NULL");
    *made = NULL;
    rdl_runtime_options chosen = {0};
    rdl_device *device = NULL;
    site *s = NULL;
    TRY(read_options(options, &chosen));
    TRY(find_device(chosen.backend, chosen.ordinal, &device));
    runtime *r = aligned_alloc(CACHE_LINE, sizeof *r);
    if (!r)
        return error_no_memory("a runtime");
    *r = (runtime){.options = chosen,
                   .admin = PTHREAD_MUTEX_INITIALIZER,
                   .copying = PTHREAD_MUTEX_INITIALIZER,
                   .publishing = PTHREAD_MUTEX_INITIALIZER};
    rdl_status status = site_join(device, &s);
    if (status == RDL_OK) {
        r->site = s;
        status = object_open(OBJECT_RUNTIME, r, &r->handle);
    }
    if (status == RDL_OK)
        *made = r->handle;
    else
        free_runtime(r);
    return status;
}

/* Tells all at once, so that they leave side by side. Returns the first, or NULL. */
static rdl_actor *stop_all(runtime *r, int64_t deadline)
{
    site_lock(r->site);
    for (actor *a = r->actors; a; a = a->next)
        if (a == a->unit->members)
            unit_condemn(a->unit, deadline);
    rdl_actor *first = r->actors ? r->actors->handle : NULL;
    site_unlock(r->site);
    return first;
}

rdl_status rdl_runtime_shutdown(rdl_runtime *handle, int64_t timeout)
{
    TRY(check_timeout(timeout));
    int64_t deadline = clock_deadline(timeout);
    runtime *r = object_visit(OBJECT_RUNTIME, handle);
    if (!r)
        return RDL_INVALID_ARGUMENT;
    /* Taking the runtime waits for its visitors, and a checkpoint may be waiting for a handler. */
    r->closing = true;
    (void)stop_all(r, deadline);
    object_leave(handle);
    r = object_take(OBJECT_RUNTIME, handle);
    if (!r)
        return RDL_INVALID_ARGUMENT;
    char cause[ERROR_TEXT_BYTES] = "";
    for (rdl_actor *first; (first = stop_all(r, deadline));) {
        int64_t remaining = deadline - clock_now();
        if (rdl_actor_destroy(first, remaining > 0 ? remaining : 0) == RDL_TIMEOUT)
            memcpy(cause, rdl_last_error(), sizeof cause);
    }
    /* Another thread may still be destroying one. */
    for (waiter w = waiter_start(NULL, true); atomic_load(&r->units) > 0;)
        waiter_pause(&w);
    free_runtime(r);
    return *cause ? error_set(RDL_TIMEOUT, "%s", cause) : RDL_OK;
}

rdl_status rdl_runtime_device(const rdl_runtime *handle, rdl_device **device)
{
    REQUIRE(device, "rdl_runtime_device: `device` is NULL");
    VISIT(OBJECT_RUNTIME, runtime, r, handle, (*device = r->site->device, RDL_OK));
}

static rdl_status measure(runtime *r, rdl_runtime_metrics *theirs)
{
    site_lock(r->site);
    rdl_runtime_metrics metrics = {.backend = r->options.backend,
                                   .launched = r->launched,
                                   .processed = r->processed_by_the_gone,
                                   .leases = r->leases};
    for (actor *a = r->actors; a; a = a->next) {
        rdl_actor_state state = unit_state(a->unit);
        metrics.live += state != RDL_ACTOR_TERMINATED && state != RDL_ACTOR_FAILED;
        metrics.active += state == RDL_ACTOR_ACTIVE;
        metrics.resident += a->unit->resident;
        metrics.processed += word_load(&a->control->processed);
    }
    site_unlock(r->site);
    return sized_write(theirs, &metrics, sizeof metrics, "rdl_runtime_metrics");
}

rdl_status rdl_runtime_get_metrics(const rdl_runtime *handle, rdl_runtime_metrics *metrics)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, measure(r, metrics));
}

static rdl_status add_handler(runtime *r, const rdl_handler_code *given, rdl_handler **made)
{
    REQUIRE(made, "rdl_handler_create: `handler` is NULL");
    *made = NULL;
    rdl_handler_code code;
    TRY(sized_read(&code, sizeof code, given, "rdl_handler_code"));
    if (code.log && code.log_bytes > 0)
        code.log[0] = '\0';
    handler *h = calloc(1, sizeof *h);
    if (!h)
        return error_no_memory("a handler");
    h->runtime = r;
    rdl_status status = r->site->runner->load(h, &code);
    if (status != RDL_OK) {
        free(h);
        return status;
    }
    site_lock(r->site);
    h->next = r->handlers;
    r->handlers = h;
    site_unlock(r->site);
    TRY(object_open(OBJECT_HANDLER, h, &h->handle));
    *made = h->handle;
    return RDL_OK;
}

rdl_status rdl_handler_create(rdl_runtime *handle, const rdl_handler_code *code, rdl_handler **made)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, add_handler(r, code, made));
}

actor *runtime_find(const runtime *r, const char *name)
{
    actor *a = r->actors;
    while (a && strcmp(a->name, name) != 0)
        a = a->next;
    return a;
}

static rdl_status find(runtime *r, const char *name, rdl_actor **found)
{
    REQUIRE(name && found, "rdl_actor_find: `%s` is NULL", name ? "actor" : "name");
    site_lock(r->site);
    const actor *a = runtime_find(r, name);
    *found = a ? a->handle : NULL;
    site_unlock(r->site);
    return a ? RDL_OK : error_set(RDL_NOT_FOUND, "there is no actor named \"%s\"", name);
}

rdl_status rdl_actor_find(const rdl_runtime *handle, const char *name, rdl_actor **found)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, find(r, name, found));
}

static rdl_status list(runtime *r, rdl_actor **actors, size_t capacity, size_t *count)
{
    REQUIRE(count && (actors || capacity == 0), "rdl_actor_list: `%s` is NULL",
            count ? "actors" : "count");
    *count = 0;
    site_lock(r->site);
    for (const actor *a = r->actors; a; a = a->next, ++*count)
        if (*count < capacity)
            actors[*count] = a->handle;
    site_unlock(r->site);
    return RDL_OK;
}

rdl_status rdl_actor_list(const rdl_runtime *handle, rdl_actor **actors, size_t capacity,
                          size_t *count)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, list(r, actors, capacity, count));
}
