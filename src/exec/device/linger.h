/* Giving back what an executor holds on a device. Its streams may still use that, and the driver
 * may wait for other communicators' peers. Destroying never waits for either: what cannot go at
 * once is left to a thread that ends with it. */
#ifndef ROUNDEL_EXEC_DEVICE_LINGER_H
#define ROUNDEL_EXEC_DEVICE_LINGER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct remains {
    /* Frees the owner, and this with it, if it can. `since` is for gate_try_lock(). */
    bool (*try_release)(void *owner, int64_t since);
    void (*look)(void *owner); /* between the thread's tries; may be NULL */
    void *owner;
} remains;

void linger(remains *left);

#endif
