/* A rank's input and output buffers, of any kind of memory, and how to write and check them. */
#ifndef ROUNDEL_CLI_BUFFERS_H
#define ROUNDEL_CLI_BUFFERS_H

#include "measure/pattern.h"
#include "measure/player.h"

typedef struct block {
    char *address;
    rdl_buffer *buffer; /* for ordinary device memory */
} block;

typedef struct buffers {
    const player *owner;
    int memory;
    size_t bytes;
    bool in_place;
    block send, recv; /* the same block, if in place */
    char *window;     /* host memory through which a device's memory is written and read */
} buffers;

buffers buffers_create(const player *owner, const plan *wanted, size_t bytes);
void buffers_destroy(buffers *space);

/* Frees the blocks and allocates new ones. */
void buffers_renew(buffers *space);

/* These take addresses within the blocks, and are complete when they return. */
void buffers_poison(const buffers *space, char *to, size_t bytes);
void buffers_write(const buffers *space, const pattern *values, size_t position, char *to,
                   size_t count);

/* As pattern_compare(). If an element differs, `wrong_bits` gets it. */
size_t buffers_compare(const buffers *space, const pattern *values, int source, size_t position,
                       const char *found, size_t count, uint64_t *wrong_bits);

#endif
