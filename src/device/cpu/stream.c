/* Streams: each is a thread that takes tasks from a bounded queue, and sleeps when it is empty. */
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "device/cpu/cpu.h"

enum {
    QUEUE_LIMIT = 1024
};

typedef struct command {
    struct command *next;
    cpu_task *task;
    uint64_t serial; /* rises with each command that is appended to any stream */
    alignas(max_align_t) unsigned char arguments[];
} command;

typedef struct cpu_stream {
    struct cpu_stream *next;
    rdl_device *device;
    uint64_t id;
    bool inherited; /* made before a fork(), so its thread is in another process */

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t has_work;
    pthread_cond_t has_room;
    command *head;
    command **tail;
    int queued;
    bool closing; /* the thread is to leave once the queue is empty */
} cpu_stream;

/* This lock comes before any stream's own. */
static struct {
    pthread_mutex_t lock;
    cpu_stream *all;
    uint64_t last_id;
    _Atomic uint64_t commands;
    _Atomic(cpu_stream *) defaults[CPU_DEVICES];
} streams = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_streams(void)
{
    (void)pthread_mutex_lock(&streams.lock);
}

static void unlock_streams(void)
{
    (void)pthread_mutex_unlock(&streams.lock);
}

static void start_afresh_in_child(void)
{
    for (cpu_stream *s = streams.all; s; s = s->next)
        s->inherited = true;
    for (int i = 0; i < CPU_DEVICES; i++)
        streams.defaults[i] = NULL;
    unlock_streams();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(lock_streams, unlock_streams, start_afresh_in_child);
}

/* Frees `done`, which stayed at the head of the queue while it ran. NULL means: leave. */
static command *next_command(cpu_stream *s, command *done)
{
    (void)pthread_mutex_lock(&s->lock);
    if (done) {
        s->head = done->next;
        if (!s->head)
            s->tail = &s->head;
        s->queued--;
        free(done);
        (void)pthread_cond_signal(&s->has_room);
    }
    while (!s->head && !s->closing)
        (void)pthread_cond_wait(&s->has_work, &s->lock);
    command *next = s->head;
    (void)pthread_mutex_unlock(&s->lock);
    return next;
}

static void discard(cpu_stream *s)
{
    (void)pthread_cond_destroy(&s->has_work);
    (void)pthread_cond_destroy(&s->has_room);
    (void)pthread_mutex_destroy(&s->lock);
    free(s);
}

static void *serve(void *stream)
{
    cpu_stream *s = stream;
    for (command *c = next_command(s, NULL); c; c = next_command(s, c))
        c->task(c->arguments);
    lock_streams();
    cpu_stream **link = &streams.all;
    while (*link != s)
        link = &(*link)->next;
    *link = s->next;
    discard(s);
    unlock_streams();
    return NULL;
}

static rdl_status start_stream_locked(rdl_device *device, cpu_stream **stream)
{
    cpu_stream *s = malloc(sizeof *s);
    if (!s)
        return error_no_memory("a stream");
    *s = (cpu_stream){.next = streams.all, .device = device, .id = ++streams.last_id};
    s->tail = &s->head;
    (void)pthread_mutex_init(&s->lock, NULL);
    (void)pthread_cond_init(&s->has_work, NULL);
    (void)pthread_cond_init(&s->has_room, NULL);
    pthread_t thread;
    rdl_status status = thread_start(&thread, "roundel-stream", serve, s);
    if (status != RDL_OK) {
        discard(s);
        return status;
    }
    (void)pthread_detach(thread);
    streams.all = *stream = s;
    return RDL_OK;
}

static rdl_status default_stream(rdl_device *device, cpu_stream **stream)
{
    _Atomic(cpu_stream *) *slot = &streams.defaults[device->info.ordinal];
    /* Acquire and release hand the new stream's fields to threads that skip the lock. */
    *stream = atomic_load_explicit(slot, memory_order_acquire);
    if (*stream)
        return RDL_OK;
    lock_streams();
    *stream = atomic_load_explicit(slot, memory_order_relaxed);
    rdl_status status = *stream ? RDL_OK : start_stream_locked(device, stream);
    atomic_store_explicit(slot, *stream, memory_order_release);
    unlock_streams();
    return status;
}

static rdl_status resolve(rdl_device *device, rdl_stream handle, cpu_stream **stream)
{
    if (!handle)
        return default_stream(device, stream);
    *stream = handle;
    if ((*stream)->inherited)
        return error_set(RDL_INVALID_USAGE, "the stream was made before fork(), by the parent");
    return RDL_OK;
}

static rdl_status make_command(cpu_task *task, const void *arguments, size_t bytes, command **made)
{
    command *c = malloc(sizeof *c + bytes);
    if (!c)
        return error_no_memory("a stream's queue");
    c->next = NULL;
    c->task = task;
    memcpy(c->arguments, arguments, bytes);
    *made = c;
    return RDL_OK;
}

static void append_locked(cpu_stream *s, command *c)
{
    c->serial = atomic_fetch_add_explicit(&streams.commands, 1, memory_order_relaxed);
    *s->tail = c;
    s->tail = &c->next;
    s->queued++;
    (void)pthread_cond_signal(&s->has_work);
}

rdl_status cpu_enqueue(rdl_device *device, rdl_stream stream, cpu_task *task, const void *arguments,
                       size_t bytes)
{
    cpu_stream *s = NULL;
    command *c = NULL;
    TRY(resolve(device, stream, &s));
    TRY(make_command(task, arguments, bytes, &c));
    (void)pthread_mutex_lock(&s->lock);
    while (s->queued >= QUEUE_LIMIT)
        (void)pthread_cond_wait(&s->has_room, &s->lock);
    append_locked(s, c);
    (void)pthread_mutex_unlock(&s->lock);
    return RDL_OK;
}

static bool has_work_before(const rdl_device *device, uint64_t serial)
{
    bool found = false;
    lock_streams();
    for (cpu_stream *s = streams.all; s && !found; s = s->next) {
        if (s->device != device || s->inherited)
            continue;
        (void)pthread_mutex_lock(&s->lock);
        found = s->head && s->head->serial < serial;
        (void)pthread_mutex_unlock(&s->lock);
    }
    unlock_streams();
    return found;
}

/* Memory is given back after this, so it must not need any. */
void cpu_drain(const rdl_device *device)
{
    uint64_t serial = atomic_load_explicit(&streams.commands, memory_order_relaxed);
    for (waiter w = waiter_start(NULL, true); has_work_before(device, serial);)
        waiter_pause(&w);
}

rdl_status cpu_stream_create(rdl_device *device, rdl_stream *stream)
{
    cpu_stream *s = NULL;
    lock_streams();
    rdl_status status = start_stream_locked(device, &s);
    unlock_streams();
    *stream = s;
    return status;
}

/* As on a GPU, this returns at once, and the stream finishes its work before it goes. */
rdl_status cpu_stream_destroy(rdl_device *device, rdl_stream stream)
{
    (void)device;
    cpu_stream *s = stream;
    if (!s || s->inherited)
        return RDL_OK;
    (void)pthread_mutex_lock(&s->lock);
    s->closing = true;
    (void)pthread_cond_signal(&s->has_work);
    (void)pthread_mutex_unlock(&s->lock);
    return RDL_OK;
}

rdl_status cpu_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state)
{
    cpu_stream *s = NULL;
    TRY(resolve(device, stream, &s));
    *state = (device_stream_state){.id = s->id};
    return RDL_OK;
}
