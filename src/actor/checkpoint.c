/* Checkpoints. The body is a saved_runtime, and then for each actor a saved_actor, its state, and
 * its queues: each a saved_queue, and for each message an envelope and a payload. Nothing in it
 * depends on the back end, or on where in a ring a message lay. */
#include <stdlib.h>

#include "actor/checkpoint.h"
#include "actor/keeper.h"
#include "actor/lease.h"
#include "actor/messages.h"
#include "actor/registry.h"

#define MISFIT(...) error_set(RDL_BAD_CHECKPOINT, "the checkpoint does not fit: " __VA_ARGS__)

const archive_format checkpoint_format = {.magic = {'R', 'D', 'L', 'A', 'C', 'T', 'O', 'R'},
                                          .version = 1,
                                          .noun = "checkpoint",
                                          .title = "a checkpoint of Roundel's actors",
                                          .refusal = RDL_BAD_CHECKPOINT,
                                          .most_bytes = SIZE_MAX,
                                          .durable = true};

enum {
    FROM_THE_HOST = RDL_ACTOR_PORTS, /* in place of a port */
    TO_THE_HOST
};

typedef struct saved_runtime {
    uint64_t actors;
    uint64_t last_id;
    uint64_t clock;
} saved_runtime;

typedef struct saved_actor {
    char name[RDL_NAME_BYTES];
    uint64_t state_bytes;
    uint64_t processed;
    uint64_t clock;
    uint64_t queues;
} saved_actor;

typedef struct saved_queue {
    char sender[RDL_NAME_BYTES];
    uint64_t port;
    uint64_t messages;
} saved_queue;

/* ---- Freezing: no kernel runs, and no host thread sends or receives ------------------------- */

typedef rdl_status frozen_work(runtime *r, archive *file);

static rdl_status with_queues_locked(runtime *r, frozen_work *work, archive *file)
{
    (void)pthread_mutex_lock(&r->copying);
    (void)pthread_mutex_lock(&r->publishing);
    for (actor *a = r->actors; a; a = a->next) {
        spin_lock(&a->sending);
        spin_lock(&a->receiving);
    }
    rdl_status status = work(r, file);
    for (actor *a = r->actors; a; a = a->next) {
        spin_unlock(&a->receiving);
        spin_unlock(&a->sending);
    }
    (void)pthread_mutex_unlock(&r->publishing);
    (void)pthread_mutex_unlock(&r->copying);
    return status;
}

/* A held unit keeps its edges as they are, so the work may read them without the site's lock. */
static rdl_status frozen(runtime *r, int64_t deadline, frozen_work *work, archive *file)
{
    rdl_status status = RDL_OK;
    (void)pthread_mutex_lock(&r->admin);
    site_lock(r->site);
    for (actor *a = r->actors; a; a = a->next)
        unit_hold(a->unit);
    for (actor *a = r->actors; a && status == RDL_OK; a = a->next)
        status = unit_await_departure(a->unit, deadline);
    site_unlock(r->site);
    if (status == RDL_OK)
        status = with_queues_locked(r, work, file);
    site_lock(r->site);
    for (actor *a = r->actors; a; a = a->next)
        unit_release(a->unit);
    site_schedule(r->site);
    site_unlock(r->site);
    (void)pthread_mutex_unlock(&r->admin);
    return status;
}

/* Gives a queue in device memory a copy of its cells, which the caller frees. */
static rdl_status borrow(rdl_device *device, queue *q, rdl_cell **copy)
{
    if (q->cells)
        return RDL_OK;
    q->cells = *copy = malloc(queue_bytes(q));
    if (!*copy)
        return error_no_memory("a copy of a queue");
    return device->ops->copy_now(device, (uintptr_t)*copy, q->address, queue_bytes(q));
}

/* ---- Saving --------------------------------------------------------------------------------- */

static rdl_status save_message(archive *file, const actor *a, const void *message)
{
    rdl_envelope envelope;
    memcpy(&envelope, message, sizeof envelope);
    if (envelope.flags & RDL_MESSAGE_REFERENCE)
        return error_set(RDL_INVALID_USAGE,
                         "a message of actor \"%s\" goes by reference, and cannot be saved",
                         a->name);
    return archive_add(file, message, sizeof envelope + envelope.bytes);
}

static rdl_status save_queue(archive *file, const actor *a, queue q, saved_queue saved)
{
    uint32_t stashed = saved.port == TO_THE_HOST ? a->stash.count : 0;
    uint64_t count = queue_size(&q);
    saved.messages = stashed + count;
    TRY(archive_add(file, &saved, sizeof saved));
    for (uint32_t i = 0; i < stashed; i++)
        TRY(save_message(file, a, stash_at(a, i)));
    rdl_cell *copy = NULL;
    rdl_status status = count ? borrow(site_of(a->unit)->device, &q, &copy) : RDL_OK;
    for (uint64_t i = 0; i < count && status == RDL_OK; i++) {
        record message;
        status = queue_get(&q, word_load(q.tail.word) + i, &message)
                     ? save_message(file, a, &message)
                     : error_set(RDL_DEVICE_ERROR, "a queue of \"%s\" was overwritten", a->name);
    }
    free(copy);
    return status;
}

static rdl_status save_actor(archive *file, const actor *a)
{
    rdl_device *device = site_of(a->unit)->device;
    saved_actor saved = {.state_bytes = a->unit->options.state_bytes,
                         .processed = word_load(&a->control->processed),
                         .clock = word_load(&a->control->clock),
                         .queues = 2 + a->inlet_count};
    memcpy(saved.name, a->name, sizeof saved.name);
    void *state = NULL;
    TRY(archive_add(file, &saved, sizeof saved));
    TRY(archive_grow(file, saved.state_bytes, &state));
    if (a->state)
        TRY(device->ops->copy_now(device, (uintptr_t)state, a->state->address, saved.state_bytes));
    TRY(save_queue(file, a, a->input, (saved_queue){.port = FROM_THE_HOST}));
    TRY(save_queue(file, a, a->output, (saved_queue){.port = TO_THE_HOST}));
    for (uint32_t i = 0; i < a->inlet_count; i++) {
        saved_queue inlet = {.port = a->inlets[i]->port};
        memcpy(inlet.sender, a->inlets[i]->from_name, sizeof inlet.sender);
        TRY(save_queue(file, a, a->inlets[i]->queue, inlet));
    }
    return RDL_OK;
}

static rdl_status save_all(runtime *r, archive *file)
{
    saved_runtime saved = {.last_id = r->last_id, .clock = r->clock};
    TRY(archive_add(file, &saved, sizeof saved));
    for (const actor *a = r->actors; a; a = a->next) {
        if (actor_has_order(a, RDL_ORDER_STOP))
            continue;
        TRY(save_actor(file, a));
        saved.actors++;
    }
    /* A shutdown stops every actor, and a file without them must not replace a good one. */
    if (r->closing)
        return error_set(RDL_INVALID_USAGE, "the runtime is being shut down");
    memcpy(file->bytes, &saved, sizeof saved);
    return RDL_OK;
}

static rdl_status checkpoint(runtime *r, const char *path, int64_t timeout)
{
    TRY(check_timeout(timeout));
    REQUIRE(path && *path, "a checkpoint needs a path");
    archive file = {.format = &checkpoint_format};
    rdl_status status = frozen(r, clock_deadline(timeout), save_all, &file);
    if (status == RDL_OK)
        status = archive_save(&file, path);
    free(file.bytes);
    return status;
}

rdl_status rdl_runtime_checkpoint(rdl_runtime *handle, const char *path, int64_t timeout)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, checkpoint(r, path, timeout));
}

/* ---- Restoring: one pass over the file only checks, and a second applies it ----------------- */

static queue *queue_for(actor *a, const saved_queue *saved)
{
    if (saved->port == FROM_THE_HOST || saved->port == TO_THE_HOST)
        return saved->port == FROM_THE_HOST ? &a->input : &a->output;
    for (uint32_t i = 0; i < a->inlet_count; i++)
        if (a->inlets[i]->port == saved->port && !strcmp(a->inlets[i]->from_name, saved->sender))
            return &a->inlets[i]->queue;
    return NULL;
}

static rdl_status read_message(archive *file, const actor *a, const queue *q, record *message)
{
    memset(message, 0, (size_t)q->slot_cells * RDL_CELL_BYTES);
    TRY(archive_read(file, &message->envelope, sizeof message->envelope));
    uint32_t bytes = message->envelope.bytes;
    if (bytes > a->unit->options.message_bytes || slot_cells_for(bytes) > q->slot_cells ||
        message->envelope.flags & ~RDL_MESSAGE_STAMPED)
        return MISFIT("actor \"%s\" cannot take its message of %u bytes", a->name, bytes);
    return archive_read(file, message->payload, bytes);
}

/* The oldest replies go to the stash, if the queue cannot hold them all. */
static rdl_status restore_messages(archive *file, actor *a, queue q, uint64_t count, bool apply)
{
    rdl_device *device = site_of(a->unit)->device;
    rdl_cell *copy = NULL;
    uint64_t head = word_load(q.head.word);
    rdl_status status = apply ? borrow(device, &q, &copy) : RDL_OK;
    for (; count > 0 && status == RDL_OK; count--) {
        record message;
        status = read_message(file, a, &q, &message);
        if (apply && count > q.capacity)
            stash_add(a, &message);
        else if (apply)
            queue_put(&q, head++, &message);
    }
    if (copy && status == RDL_OK)
        status = device->ops->copy_now(device, q.address, (uintptr_t)copy, queue_bytes(&q));
    if (status == RDL_OK)
        word_store(q.head.word, head);
    free(copy);
    return status;
}

/* Several saved queues can be for one, if a sender was launched again. */
static rdl_status promise(actor *a, queue *q, uint64_t messages)
{
    uint64_t room = count_between(q->promised, q->capacity);
    if (q == &a->output && q->promised == 0)
        room *= 2;
    if (messages > room)
        return MISFIT("a queue of actor \"%s\" cannot hold its %llu messages", a->name,
                      (unsigned long long)(q->promised + messages));
    q->promised += messages;
    return messages > q->capacity ? stash_reserve(a) : RDL_OK;
}

static void forget_promises(runtime *r)
{
    for (actor *a = r->actors; a; a = a->next) {
        a->input.promised = 0;
        a->output.promised = 0;
        for (uint32_t i = 0; i < a->inlet_count; i++)
            a->inlets[i]->queue.promised = 0;
    }
}

static rdl_status restore_queue(archive *file, actor *a, bool apply)
{
    saved_queue saved;
    TRY(archive_read(file, &saved, sizeof saved));
    saved.sender[RDL_NAME_BYTES - 1] = '\0';
    if (saved.messages == 0)
        return RDL_OK;
    queue *q = queue_for(a, &saved);
    if (!q)
        return MISFIT("port %u of \"%s\" is not connected to \"%s\"", (unsigned)saved.port,
                      saved.sender, a->name);
    if (!apply)
        TRY(promise(a, q, saved.messages));
    return restore_messages(file, a, *q, saved.messages, apply);
}

static rdl_status check_receiver(const actor *a, const saved_actor *saved)
{
    if (!a)
        return MISFIT("there is no actor named \"%s\"", saved->name);
    if (saved->state_bytes != a->unit->options.state_bytes)
        return MISFIT("actor \"%s\" has %zu bytes of state, and not %llu", a->name,
                      a->unit->options.state_bytes, (unsigned long long)saved->state_bytes);
    TRY(actor_check_live(a));
    if (actor_has_order(a, RDL_ORDER_ACTIVE) ||
        actor_waiting(a) + queue_size(&a->output) + a->stash.count > 0)
        return error_set(RDL_INVALID_USAGE,
                         "actor \"%s\" must be inactive, with empty queues, to be restored",
                         a->name);
    return RDL_OK;
}

static rdl_status restore_actor(runtime *r, archive *file, bool apply)
{
    rdl_device *device = r->site->device;
    saved_actor saved;
    const void *state = NULL;
    TRY(archive_read(file, &saved, sizeof saved));
    saved.name[RDL_NAME_BYTES - 1] = '\0';
    actor *a = runtime_find(r, saved.name);
    if (!apply)
        TRY(check_receiver(a, &saved));
    TRY(archive_next(file, saved.state_bytes, &state));
    if (apply && a->state)
        TRY(device->ops->copy_now(device, a->state->address, (uintptr_t)state, saved.state_bytes));
    if (apply) {
        word_store(&a->control->processed, saved.processed);
        word_store(&a->control->clock, saved.clock);
    }
    for (uint64_t i = 0; i < saved.queues; i++)
        TRY(restore_queue(file, a, apply));
    return RDL_OK;
}

static rdl_status restore_all(runtime *r, archive *file)
{
    saved_runtime saved;
    forget_promises(r);
    for (int apply = 0; apply < 2; apply++) {
        file->cursor = 0;
        TRY(archive_read(file, &saved, sizeof saved));
        for (uint64_t i = 0; i < saved.actors; i++)
            TRY(restore_actor(r, file, apply));
    }
    /* New ids and stamps come after all the restored ones. */
    atomic_fetch_add(&r->last_id, saved.last_id);
    (void)runtime_tick(r, saved.clock);
    return RDL_OK;
}

/* Actors that the file does not name may be running, and are paused like the rest. */
#define RESTORE_PATIENCE (10 * SECOND)

static rdl_status restore(runtime *r, const char *path)
{
    REQUIRE(path && *path, "a checkpoint needs a path");
    archive file = {.format = &checkpoint_format};
    rdl_status status = archive_load(&file, path);
    if (status == RDL_OK)
        status = frozen(r, clock_deadline(RESTORE_PATIENCE), restore_all, &file);
    free(file.bytes);
    return status;
}

rdl_status rdl_runtime_restore(rdl_runtime *handle, const char *path)
{
    VISIT(OBJECT_RUNTIME, runtime, r, handle, restore(r, path));
}
