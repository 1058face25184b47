#include "measure/buffers.h"

#include <stdlib.h>
#include <string.h>

#include "common/fail.h"

enum {
    /* Whole periods of every type, so that what follows a window repeats it. */
    WINDOW_BYTES = PATTERN_PERIOD * 4096,
    /* Negative in every floating-point type, which no expected reduction is. */
    POISON = 0xa5,
    /* What tensor libraries give their users. */
    ORDINARY_ALIGNMENT = 64
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static block allocate_block(const buffers *space)
{
    const player *owner = space->owner;
    void *address = NULL;
    rdl_buffer *buffer = NULL;
    if (space->memory == MEMORY_ALLOC) {
        must(rdl_alloc(space->bytes, &address));
    } else if (space->memory == MEMORY_POOL) {
        address = cuda_pool_allocate(&owner->gpu, space->bytes, owner->stream);
    } else if (space->memory == MEMORY_PINNED) {
        address = cuda_pinned_allocate(&owner->gpu, space->bytes);
    } else if (owner->device) {
        must(rdl_buffer_create(owner->device, space->bytes, &buffer));
        address = rdl_buffer_address(buffer);
    } else if (posix_memalign(&address, ORDINARY_ALIGNMENT, space->bytes) != 0) {
        fail("out of memory for a buffer of %zu bytes", space->bytes);
    }
    return (block){address, buffer};
}

static void free_block(const buffers *space, block old)
{
    if (space->memory == MEMORY_ALLOC)
        must(rdl_free(old.address));
    else if (space->memory == MEMORY_POOL)
        cuda_pool_free(&space->owner->gpu, old.address, space->owner->stream);
    else if (space->memory == MEMORY_PINNED)
        cuda_pinned_free(&space->owner->gpu, old.address);
    else if (old.buffer)
        must(rdl_buffer_destroy(old.buffer));
    else
        free(old.address);
}

static void allocate_blocks(buffers *space)
{
    space->send = allocate_block(space);
    space->recv = space->in_place ? space->send : allocate_block(space);
}

static void free_blocks(const buffers *space)
{
    free_block(space, space->send);
    if (!space->in_place)
        free_block(space, space->recv);
}

buffers buffers_create(const player *owner, const plan *wanted, size_t bytes)
{
    buffers space = {.owner = owner,
                     .memory = wanted->memory,
                     .bytes = bytes ? bytes : 1,
                     .in_place = wanted->in_place};
    if (owner->device)
        space.window = allocate(smaller(bytes, WINDOW_BYTES), 1);
    allocate_blocks(&space);
    return space;
}

void buffers_destroy(buffers *space)
{
    free_blocks(space);
    free(space->window);
}

void buffers_renew(buffers *space)
{
    free_blocks(space);
    allocate_blocks(space);
}

static void copy(const buffers *space, void *to, const void *from, size_t bytes)
{
    must(rdl_stream_copy(space->owner->device, to, from, bytes, space->owner->stream));
}

/* Only one window crosses the bus. The device then doubles it until `bytes` are filled. */
static void repeat_window(const buffers *space, char *to, size_t bytes)
{
    if (bytes == 0)
        return;
    copy(space, to, space->window, smaller(bytes, WINDOW_BYTES));
    for (size_t done = WINDOW_BYTES; done < bytes; done *= 2)
        copy(space, to + done, to, smaller(done, bytes - done));
    player_synchronize(space->owner);
}

void buffers_poison(const buffers *space, char *to, size_t bytes)
{
    if (!space->window) {
        memset(to, POISON, bytes);
        return;
    }
    memset(space->window, POISON, smaller(bytes, WINDOW_BYTES));
    repeat_window(space, to, bytes);
}

void buffers_write(const buffers *space, const pattern *values, size_t position, char *to,
                   size_t count)
{
    int rank = space->owner->rank;
    if (!space->window) {
        pattern_write(values, rank, position, to, count);
        return;
    }
    size_t size = values->element_bytes;
    pattern_write(values, rank, position, space->window, smaller(count, WINDOW_BYTES / size));
    repeat_window(space, to, count * size);
}

size_t buffers_compare(const buffers *space, const pattern *values, int source, size_t position,
                       const char *found, size_t count, uint64_t *wrong_bits)
{
    size_t size = values->element_bytes;
    for (size_t done = 0, step; done < count; done += step) {
        const char *readable = found + done * size;
        step = smaller(count - done, WINDOW_BYTES / size);
        if (space->window) {
            copy(space, space->window, readable, step * size);
            player_synchronize(space->owner);
            readable = space->window;
        }
        size_t right = pattern_compare(values, source, position + done, readable, step);
        if (right < step) {
            memcpy(wrong_bits, readable + right * size, size);
            return done + right;
        }
    }
    return count;
}
