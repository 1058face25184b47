#include "actor/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/wait.h"
#include "exec/device/gate.h"

#define CHUNK_BYTES ((size_t)16 << 20)
#define GRAIN ((size_t)256)

static rdl_status map_pinned(rdl_device *device, piece *chunk)
{
    void *memory =
        mmap(NULL, chunk->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_no_memory("an actor's queues");
    /* After a fork, a write would move the parent to a copy that the device does not see. */
    (void)madvise(memory, chunk->bytes, MADV_DONTFORK);
    rdl_status status = device->ops->pin(device, memory, chunk->bytes, &chunk->address);
    if (status != RDL_OK)
        (void)munmap(memory, chunk->bytes);
    chunk->host = memory;
    return status;
}

static rdl_status add_chunk(pool *p, size_t bytes, piece **end)
{
    piece *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return error_no_memory("an actor");
    *chunk = (piece){
        .owner = p, .bytes = bytes < CHUNK_BYTES ? CHUNK_BYTES : bytes, .starts_chunk = true};
    void *memory = NULL;
    rdl_status status = p->pinned ? map_pinned(p->device, chunk)
                                  : p->device->ops->alloc(p->device, chunk->bytes, &memory);
    if (status != RDL_OK) {
        free(chunk);
        return status;
    }
    if (!p->pinned)
        chunk->address = (uintptr_t)memory;
    *end = chunk;
    return RDL_OK;
}

/* An oversized chunk stays whole, so that it can go back as soon as its one user has done. */
static void split(piece *whole, size_t bytes)
{
    piece *rest = whole->bytes > bytes && whole->bytes <= CHUNK_BYTES ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = (piece){.next = whole->next,
                    .owner = whole->owner,
                    .host = whole->host ? whole->host + bytes : NULL,
                    .address = whole->address + bytes,
                    .bytes = whole->bytes - bytes};
    whole->next = rest;
    whole->bytes = bytes;
}

static rdl_status find(pool *p, size_t bytes, piece **found)
{
    piece **at = &p->pieces;
    while (*at && ((*at)->used || (*at)->bytes < bytes ||
                   ((*at)->bytes > CHUNK_BYTES && bytes <= CHUNK_BYTES)))
        at = &(*at)->next;
    if (!*at)
        TRY(add_chunk(p, bytes, at));
    split(*at, bytes);
    (*at)->used = true;
    *found = *at;
    return RDL_OK;
}

static rdl_status clear(const piece *taken, size_t bytes)
{
    static char zeros[1 << 20];
    if (taken->host) {
        memset(taken->host, 0, bytes);
        return RDL_OK;
    }
    rdl_device *device = taken->owner->device;
    for (size_t at = 0; at < bytes; at += sizeof zeros)
        TRY(device->ops->copy_now(device, taken->address + at, (uintptr_t)zeros,
                                  bytes - at < sizeof zeros ? bytes - at : sizeof zeros));
    return RDL_OK;
}

rdl_status pool_take(pool *p, size_t bytes, piece **taken)
{
    piece *found = NULL;
    (void)pthread_mutex_lock(&p->lock);
    rdl_status status = find(p, (bytes + GRAIN - 1) / GRAIN * GRAIN, &found);
    (void)pthread_mutex_unlock(&p->lock);
    TRY(status);
    status = clear(found, bytes);
    if (status == RDL_OK)
        *taken = found;
    else
        pool_give(found);
    return status;
}

void pool_give(piece *taken)
{
    if (!taken)
        return;
    pool *p = taken->owner;
    (void)pthread_mutex_lock(&p->lock);
    taken->used = false;
    for (piece *at = p->pieces; at && at->next;) {
        piece *next = at->next;
        if (at->used || next->used || next->starts_chunk) {
            at = next;
            continue;
        }
        at->bytes += next->bytes;
        at->next = next->next;
        free(next);
    }
    (void)pthread_mutex_unlock(&p->lock);
}

static piece *unlink_unused_chunk(pool *p, bool all)
{
    (void)pthread_mutex_lock(&p->lock);
    piece **at = &p->pieces;
    while (*at &&
           ((*at)->used || !(*at)->starts_chunk || ((*at)->next && !(*at)->next->starts_chunk) ||
            !(all || (*at)->bytes > CHUNK_BYTES)))
        at = &(*at)->next;
    piece *chunk = *at;
    if (chunk)
        *at = chunk->next;
    (void)pthread_mutex_unlock(&p->lock);
    return chunk;
}

void pool_trim(pool *p, bool all)
{
    if (!gate_try_lock(clock_now()))
        return;
    for (piece *chunk; (chunk = unlink_unused_chunk(p, all)); free(chunk)) {
        if (p->pinned) {
            (void)p->device->ops->unpin(p->device, chunk->host);
            (void)munmap(chunk->host, chunk->bytes);
        } else {
            (void)p->device->ops->free(p->device, (void *)chunk->address);
        }
    }
    gate_unlock();
}
