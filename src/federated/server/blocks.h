/* Memory for requests. Fresh pages cost more than receiving into them does, so large blocks are
 * used again. The pool never raises the peak: it is emptied before anything new is mapped. */
#ifndef ROUNDEL_FEDERATED_SERVER_BLOCKS_H
#define ROUNDEL_FEDERATED_SERVER_BLOCKS_H

#include <stddef.h>

typedef struct block {
    char *data;
    size_t capacity;
} block;

typedef struct block_pool {
    struct spare *spares;
} block_pool;

/* `data` is NULL if there is no memory. */
block blocks_take(block_pool *p, size_t bytes);

/* Empties `b`, which may be empty. */
void blocks_give(block_pool *p, block *b);
void blocks_drain(block_pool *p);

#endif
