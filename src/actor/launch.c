/* Making actors: their options, their share of the device, and their memory. */
#include <stdio.h>
#include <stdlib.h>

#include "actor/keeper.h"
#include "actor/registry.h"
#include "actor/runner.h"
#include "base/sized.h"

enum {
    MAX_THREADS = 1024,
    MAX_CAPACITY = 1 << 20,
    MAX_SENDS = 64,
    MAX_SCRATCH_BYTES = 1 << 20,
    /* A batch shares one trip over the bus. Larger ones gain little, and cost shared memory. */
    MAX_BATCH = 128,
    BATCH_BYTES = 36 << 10,
    SMALL_STATE_BYTES = 4096
};

#define CONTROL_COUNTER(a, field)                                                                  \
    ((counter){&(a)->control->field, (a)->mailbox->address + offsetof(rdl_control_block, field)})

typedef struct request {
    const char *name;
    const rdl_actor_options *options;
    int size;
    bool team;
    rdl_actor **actors;
} request;

static rdl_status check_options(const site *s, const rdl_actor_options *o)
{
    REQUIRE((unsigned)o->mode <= RDL_ACTOR_ON_DEMAND, "%d is no mode of an actor", (int)o->mode);
    REQUIRE(o->blocks <= RDL_MAX_BLOCKS, "an actor has at most %d blocks, not %u", RDL_MAX_BLOCKS,
            o->blocks);
    REQUIRE(o->threads <= MAX_THREADS, "a block has at most %d threads, not %u", MAX_THREADS,
            o->threads);
    REQUIRE(o->queue_capacity <= MAX_CAPACITY && !(o->queue_capacity & (o->queue_capacity - 1)),
            "`queue_capacity` is a power of two up to %d, not %u", MAX_CAPACITY, o->queue_capacity);
    REQUIRE(o->message_bytes <= RDL_ACTOR_MAX_MESSAGE_BYTES,
            "`message_bytes` is at most %d, not %u; larger payloads go by reference",
            RDL_ACTOR_MAX_MESSAGE_BYTES, o->message_bytes);
    REQUIRE(o->max_sends <= MAX_SENDS, "`max_sends` is at most %d, not %u", MAX_SENDS,
            o->max_sends);
    REQUIRE(o->shared_bytes <= MAX_SCRATCH_BYTES,
            "no device has %zu bytes of shared memory a block", o->shared_bytes);
    if (o->state_bytes > s->device->info.memory_bytes)
        return error_set(RDL_OUT_OF_MEMORY, "the device has no room for %zu bytes of state",
                         o->state_bytes);
    return RDL_OK;
}

static rdl_status read_options(const site *s, const rdl_actor_options *given, rdl_actor_options *o)
{
    if (given)
        TRY(sized_read(o, sizeof *o, given, "rdl_actor_options"));
    o->blocks = o->blocks ? o->blocks : 1;
    o->threads = o->threads ? o->threads : s->runner->default_threads;
    o->queue_capacity = o->queue_capacity ? o->queue_capacity : 1024;
    o->message_bytes = o->message_bytes ? o->message_bytes : 64;
    o->max_sends = o->max_sends ? o->max_sends : 1;
    return check_options(s, o);
}

/* Shared memory holds the desk, a batch of messages, all that they may send, a small state,
 * and the scratch. */
static void lay_out(unit *u)
{
    const rdl_actor_options *o = &u->options;
    uint32_t blocks = u->size * o->blocks;
    uint32_t slot_cells = slot_cells_for(o->message_bytes);
    uint32_t record_bytes = slot_cells * RDL_CELL_BYTES;
    uint32_t each = record_bytes * (2 + o->max_sends);
    uint32_t batch = BATCH_BYTES / each < MAX_BATCH ? BATCH_BYTES / each : MAX_BATCH;
    if (blocks > 1 || batch == 0)
        batch = 1;
    uint32_t state_at = (uint32_t)sizeof(rdl_desk) + batch * each;
    bool small = o->blocks == 1 && o->state_bytes <= SMALL_STATE_BYTES;
    u->lease = (rdl_lease){
        .idle = o->mode == RDL_ACTOR_PERSISTENT ? u->runtime->options.idle_ns : 0,
        .state_bytes = o->state_bytes,
        .team_size = u->size,
        .blocks = o->blocks,
        .threads = o->threads,
        .queue_capacity = o->queue_capacity,
        .message_bytes = o->message_bytes,
        .max_sends = o->max_sends,
        .batch = batch,
        .slot_cells = slot_cells,
        .staging_at = (uint32_t)sizeof(rdl_desk) + batch * record_bytes,
        .state_at = small ? state_at : 0,
        .scratch_at = state_at + (small ? ((uint32_t)o->state_bytes + 15) / 16 * 16 : 0),
        .scratch_bytes = (uint32_t)o->shared_bytes,
    };
    u->shape = (device_shape){blocks, o->threads, u->lease.scratch_at + u->lease.scratch_bytes};
}

static rdl_status find_share(unit *u)
{
    uint32_t most = 0;
    TRY(site_of(u)->runner->fit(u->handler, u->shape, &most));
    REQUIRE(u->shape.blocks <= most,
            "%u blocks cannot be resident together: the device holds %u of this shape",
            u->shape.blocks, most);
    u->share = (double)u->shape.blocks / most;
    return RDL_OK;
}

static rdl_status name_member(actor *a, const request *wanted, uint32_t rank)
{
    int length = wanted->team ? snprintf(a->name, sizeof a->name, "%s.%u", wanted->name, rank)
                              : snprintf(a->name, sizeof a->name, "%s", wanted->name);
    REQUIRE(length < RDL_NAME_BYTES, "the name \"%s\" leaves no room for a rank", wanted->name);
    if (runtime_find(a->unit->runtime, a->name))
        return error_set(RDL_NAME_IN_USE, "there is an actor named \"%s\" already", a->name);
    return RDL_OK;
}

static rdl_status furnish_member(actor *a)
{
    site *s = site_of(a->unit);
    const rdl_actor_options *o = &a->unit->options;
    queue shape = {.slot_cells = a->unit->lease.slot_cells, .capacity = o->queue_capacity};
    TRY(pool_take(&s->pinned, sizeof *a->control + 2 * queue_bytes(&shape), &a->mailbox));
    a->control = (rdl_control_block *)a->mailbox->host;
    queue *both[] = {&a->input, &a->output};
    for (size_t i = 0; i < 2; i++) {
        size_t at = sizeof *a->control + i * queue_bytes(&shape);
        *both[i] = shape;
        both[i]->cells = (rdl_cell *)(a->mailbox->host + at);
        both[i]->address = a->mailbox->address + at;
    }
    a->input.head = CONTROL_COUNTER(a, input_head);
    a->input.tail = CONTROL_COUNTER(a, input_tail);
    a->output.head = CONTROL_COUNTER(a, output_head);
    a->output.tail = CONTROL_COUNTER(a, output_tail);
    if (o->state_bytes > 0)
        TRY(pool_take(&s->memory, o->state_bytes, &a->state));
    if (a->state && o->initial_state)
        TRY(s->device->ops->copy_now(s->device, a->state->address, (uintptr_t)o->initial_state,
                                     o->state_bytes));
    return object_open(OBJECT_ACTOR, a, &a->handle);
}

static rdl_status furnish(unit *u)
{
    site *s = site_of(u);
    TRY(pool_take(&s->pinned, u->size * sizeof(rdl_plan), &u->plans));
    u->lease.plans = u->plans->address;
    if (u->shape.blocks > 1) {
        size_t cells = RDL_FIRST_BOARD + (size_t)2 * u->shape.blocks * RDL_BOARD_CELLS;
        TRY(pool_take(&s->memory, cells * sizeof(rdl_cell), &u->boards));
        u->lease.boards = u->boards->address;
    }
    FOR_EACH_MEMBER (a, u)
        TRY(furnish_member(a));
    return s->runner->open(u);
}

static rdl_status enlist(unit *u)
{
    runtime *r = u->runtime;
    if (*r->site->fault)
        return error_set(RDL_DEVICE_ERROR, "%s", r->site->fault);
    actor **end = &r->actors;
    while (*end)
        end = &(*end)->next;
    FOR_EACH_MEMBER (a, u) {
        *end = a;
        end = &a->next;
    }
    r->launched += u->size;
    u->next = r->site->units;
    r->site->units = u;
    return RDL_OK;
}

static rdl_status build(unit *u, const request *wanted)
{
    site *s = site_of(u);
    TRY(read_options(s, wanted->options, &u->options));
    REQUIRE(!wanted->team || u->options.blocks == 1, "the actors of a team have one block each");
    for (uint32_t rank = 0; rank < u->size; rank++) {
        u->members[rank].unit = u;
        TRY(name_member(&u->members[rank], wanted, rank));
    }
    lay_out(u);
    TRY(find_share(u));
    TRY(furnish(u));
    WITH_LOCK(&s->lock, enlist(u));
}

void unit_free(unit *u)
{
    FOR_EACH_MEMBER (a, u)
        object_close(a->handle);
    if (u->lane && !u->unsettled)
        site_of(u)->runner->close(u);
    /* A kernel that was abandoned may yet touch its memory, which is therefore never used again. */
    FOR_EACH_MEMBER (a, u) {
        pool_give(u->unsettled ? NULL : a->mailbox);
        pool_give(u->unsettled ? NULL : a->state);
        free(a->stash.records);
    }
    pool_give(u->unsettled ? NULL : u->plans);
    pool_give(u->unsettled ? NULL : u->boards);
    runtime *r = u->runtime;
    site_trim(r->site, false);
    free(u->members);
    free(u);
    /* The last use of the runtime, whose shutdown waits for this. */
    atomic_fetch_sub(&r->units, 1);
}

static rdl_status launch_locked(const handler *h, const request *wanted)
{
    size_t bytes = (size_t)wanted->size * sizeof(actor);
    unit *u = calloc(1, sizeof *u);
    actor *members = aligned_alloc(CACHE_LINE, bytes);
    if (!u || !members) {
        free(u);
        free(members);
        return error_no_memory("an actor");
    }
    u->runtime = h->runtime;
    u->handler = h;
    u->last_call = FOREVER;
    u->size = (uint32_t)wanted->size;
    u->members = memset(members, 0, bytes);
    atomic_fetch_add(&u->runtime->units, 1);
    rdl_status status = build(u, wanted);
    if (status != RDL_OK) {
        unit_free(u);
        return status;
    }
    for (uint32_t rank = 0; rank < u->size; rank++)
        wanted->actors[rank] = members[rank].handle;
    return RDL_OK;
}

static rdl_status launch_with(runtime *r, const handler *h, const request *wanted)
{
    REQUIRE(h->runtime == r, "the handler belongs to another runtime");
    TRY(check_name(wanted->name, "an actor"));
    REQUIRE(wanted->actors, "there is no place for the actor's handle");
    REQUIRE(wanted->size >= 1 && wanted->size <= RDL_ACTOR_MAX_TEAM,
            "a team has 1 to %d actors, not %d", RDL_ACTOR_MAX_TEAM, wanted->size);
    WITH_LOCK(&r->admin, launch_locked(h, wanted));
}

static rdl_status launch(runtime *r, rdl_handler *handle, const request *wanted)
{
    VISIT(OBJECT_HANDLER, handler, h, handle, launch_with(r, h, wanted));
}

rdl_status rdl_actor_launch(rdl_runtime *handle, const char *name, rdl_handler *code,
                            const rdl_actor_options *options, rdl_actor **launched)
{
    request wanted = {name, options, 1, false, launched};
    VISIT(OBJECT_RUNTIME, runtime, r, handle, launch(r, code, &wanted));
}

rdl_status rdl_actor_launch_team(rdl_runtime *handle, const char *name, rdl_handler *code,
                                 const rdl_actor_options *options, int size, rdl_actor **actors)
{
    request wanted = {name, options, size, true, actors};
    VISIT(OBJECT_RUNTIME, runtime, r, handle, launch(r, code, &wanted));
}
