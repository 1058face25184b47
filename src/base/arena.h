/* The memory behind rdl_alloc() and the cpu device: one sparse memfd for the whole process.
 *
 * A peer that has mapped the file once can read any allocation, present or future, from its offset
 * alone. Freeing punches a hole, so the memory comes back whoever still maps the file. */
#ifndef ROUNDEL_BASE_ARENA_H
#define ROUNDEL_BASE_ARENA_H

#include <roundel/roundel.h>

typedef struct arena_block {
    char *base;
    size_t bytes;    /* as asked for */
    uint64_t offset; /* of `base` in the file, a multiple of the page size */
    uint64_t id;     /* never reused in this process */
    int tag;         /* the allocator's own label; ARENA_HOST for rdl_alloc() */
} arena_block;

enum {
    ARENA_HOST = -1
};

/* The file, which stays open and belongs to the arena. A forked child gets a new one. */
rdl_status arena_file(int *fd);

/* Zeroed and page-aligned. */
rdl_status arena_alloc(size_t bytes, int tag, void **memory);
rdl_status arena_free(void *memory);

/* Finds the allocation that holds `address`. */
bool arena_find(const void *address, arena_block *block);

/* A read-only view of another process's arena. It keeps no descriptor open. */
typedef struct arena_view {
    const char *base;
    size_t bytes;
} arena_view;

rdl_status arena_view_open(arena_view *view, int fd);

/* Makes the first `bytes` of the file readable. This may move `base`. */
rdl_status arena_view_extend(arena_view *view, size_t bytes);
void arena_view_close(arena_view *view);

#endif
