#include "federated/server/blocks.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LEAST_MAPPED_BYTES = 32 << 10,
    GRAIN_BYTES = 4 << 10,
    HUGE_PAGE_BYTES = 2 << 20
};

/* Lies at the start of the block itself. */
typedef struct spare {
    struct spare *next;
    size_t capacity;
} spare;

block blocks_take(block_pool *p, size_t bytes)
{
    if (bytes < LEAST_MAPPED_BYTES)
        return (block){malloc(bytes + 1), bytes};
    /* The grain to spare is for requests whose other fields are a little longer. */
    size_t capacity = (bytes / GRAIN_BYTES + 2) * GRAIN_BYTES;
    for (spare **at = &p->spares; *at; at = &(*at)->next) {
        spare *s = *at;
        if (s->capacity >= bytes && s->capacity <= capacity + GRAIN_BYTES) {
            *at = s->next;
            return (block){(char *)s, s->capacity};
        }
    }
    blocks_drain(p);
    void *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return (block){NULL, 0};
    if (capacity >= HUGE_PAGE_BYTES)
        (void)madvise(data, capacity, MADV_HUGEPAGE);
    return (block){data, capacity};
}

void blocks_give(block_pool *p, block *b)
{
    if (b->capacity < LEAST_MAPPED_BYTES) {
        free(b->data);
    } else {
        spare *s = (spare *)(void *)b->data;
        *s = (spare){p->spares, b->capacity};
        p->spares = s;
    }
    *b = (block){NULL, 0};
}

void blocks_drain(block_pool *p)
{
    while (p->spares) {
        spare s = *p->spares;
        (void)munmap(p->spares, s.capacity);
        p->spares = s.next;
    }
}
