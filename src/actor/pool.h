/* Memory for actors, cut from large chunks. Asking the driver takes milliseconds, and giving memory
 * back to it waits for every resident kernel, so neither belongs in the launch of an actor. */
#ifndef ROUNDEL_ACTOR_POOL_H
#define ROUNDEL_ACTOR_POOL_H

#include <pthread.h>

#include "device/device.h"

typedef struct pool {
    rdl_device *device;
    bool pinned; /* host memory that the device reaches, and not the device's own */
    pthread_mutex_t lock;
    struct piece *pieces; /* by chunk, and within one by address */
} pool;

typedef struct piece {
    struct piece *next;
    pool *owner;
    char *host; /* NULL in device memory */
    uint64_t address;
    size_t bytes;
    bool used;
    bool starts_chunk;
} piece;

/* Zeroed, and aligned to 256. */
rdl_status pool_take(pool *p, size_t bytes, piece **taken);

/* Takes NULL. Never calls the driver. */
void pool_give(piece *taken);

/* Returns unused chunks to the driver, if that cannot hang a collective: all, or the oversized. */
void pool_trim(pool *p, bool all);

#endif
