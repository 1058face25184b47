/* Events. Each record makes a new mark, so that a wait keeps to the record before it. */
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "device/cpu/cpu.h"

/* A point that a stream has yet to pass. It is freed with its last reference. */
typedef struct cpu_mark {
    _Atomic uint32_t references;
    _Atomic uint32_t pending; /* streams that have not passed it */
    bell passed;
} cpu_mark;

struct device_event {
    pthread_mutex_t lock;
    cpu_mark *latest; /* NULL before the first record */
};

static rdl_status cpu_mark_create(cpu_mark **mark)
{
    *mark = calloc(1, sizeof **mark);
    if (!*mark)
        return error_no_memory("an event");
    atomic_init(&(*mark)->references, 1);
    return RDL_OK;
}

static void retain(cpu_mark *mark)
{
    /* Relaxed: the caller's own reference keeps the mark alive. */
    atomic_fetch_add_explicit(&mark->references, 1, memory_order_relaxed);
}

static void cpu_mark_release(cpu_mark *mark)
{
    /* Acquire and release put every holder's last use before the free. */
    if (mark && atomic_fetch_sub_explicit(&mark->references, 1, memory_order_acq_rel) == 1)
        free(mark);
}

static void cpu_mark_expect(cpu_mark *mark)
{
    retain(mark);
    /* Relaxed: the queue's lock publishes this to the stream, the event's lock to waiters. */
    atomic_fetch_add_explicit(&mark->pending, 1, memory_order_relaxed);
}

static void cpu_mark_pass(const void *arguments)
{
    cpu_mark *mark = *(cpu_mark *const *)arguments;
    /* Release: whoever sees the mark passed sees the stream's earlier work. */
    atomic_fetch_sub_explicit(&mark->pending, 1, memory_order_release);
    bell_ring(&mark->passed);
    cpu_mark_release(mark);
}

static bool has_passed(cpu_mark *mark)
{
    return !mark || atomic_load_explicit(&mark->pending, memory_order_acquire) == 0;
}

static void cpu_mark_wait(cpu_mark *mark)
{
    /* Every stream is one more thread than the machine was sized for, so never spin. */
    waiter w = waiter_start(&mark->passed, true);
    while (!has_passed(mark))
        waiter_pause(&w);
}

static rdl_status place_mark(rdl_device *device, rdl_stream stream, cpu_mark **placed)
{
    cpu_mark *mark = NULL;
    TRY(cpu_mark_create(&mark));
    cpu_mark_expect(mark);
    rdl_status status = cpu_enqueue(device, stream, cpu_mark_pass, &mark, sizeof mark);
    if (status == RDL_OK)
        *placed = mark;
    else
        free(mark);
    return status;
}

rdl_status cpu_stream_synchronize(rdl_device *device, rdl_stream stream)
{
    cpu_mark *mark = NULL;
    TRY(place_mark(device, stream, &mark));
    cpu_mark_wait(mark);
    cpu_mark_release(mark);
    return RDL_OK;
}

rdl_status cpu_event_create(rdl_device *device, device_event **event)
{
    (void)device;
    *event = calloc(1, sizeof **event);
    if (!*event)
        return error_no_memory("an event");
    (void)pthread_mutex_init(&(*event)->lock, NULL);
    return RDL_OK;
}

void cpu_event_destroy(rdl_device *device, device_event *event)
{
    (void)device;
    if (!event)
        return;
    cpu_mark_release(event->latest);
    (void)pthread_mutex_destroy(&event->lock);
    free(event);
}

rdl_status cpu_event_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    cpu_mark *mark = NULL;
    TRY(place_mark(device, stream, &mark));
    (void)pthread_mutex_lock(&event->lock);
    cpu_mark *earlier = event->latest;
    event->latest = mark;
    (void)pthread_mutex_unlock(&event->lock);
    cpu_mark_release(earlier);
    return RDL_OK;
}

/* A reference to the event's latest mark, or NULL if that has been passed. */
static cpu_mark *pending_mark(device_event *event)
{
    (void)pthread_mutex_lock(&event->lock);
    cpu_mark *mark = has_passed(event->latest) ? NULL : event->latest;
    if (mark)
        retain(mark);
    (void)pthread_mutex_unlock(&event->lock);
    return mark;
}

static void wait_task(const void *arguments)
{
    cpu_mark *mark = *(cpu_mark *const *)arguments;
    cpu_mark_wait(mark);
    cpu_mark_release(mark);
}

rdl_status cpu_event_wait(rdl_device *device, device_event *event, rdl_stream stream)
{
    cpu_mark *mark = pending_mark(event);
    rdl_status status = mark ? cpu_enqueue(device, stream, wait_task, &mark, sizeof mark) : RDL_OK;
    if (status != RDL_OK)
        cpu_mark_release(mark);
    return status;
}

rdl_status cpu_event_query(rdl_device *device, device_event *event, bool *passed)
{
    (void)device;
    cpu_mark *mark = pending_mark(event);
    *passed = !mark;
    cpu_mark_release(mark);
    return RDL_OK;
}
