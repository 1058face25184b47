/* Giving memory back to a GPU's driver waits for every stream of the process, and holds up its
 * other threads' launches meanwhile. If a stream were waiting for a peer that needs one of those
 * launches, the job would hang. So such calls go through this gate, one for the process, which
 * opens only when no stream can be waiting in that way. */
#ifndef ROUNDEL_EXEC_DEVICE_GATE_H
#define ROUNDEL_EXEC_DEVICE_GATE_H

#include <stdbool.h>
#include <stdint.h>

struct device_executor;

/* The executors whose streams count. */
void gate_add(struct device_executor *x);
void gate_remove(struct device_executor *x);

/* Around the enqueueing of anything that waits for a peer. */
void gate_enter(void);
void gate_exit(void);

/* Returns whether the caller may give memory back, until gate_unlock(). At first that takes idle
 * streams. A busy job may never have those, so once it has tried for a while `since` its first
 * try, waits that all peers have answered are good enough. */
bool gate_try_lock(int64_t since);
void gate_unlock(void);

#endif
