/* Giving memory back to a GPU's driver waits for every stream of the process, and holds up its
 * other threads' launches meanwhile. If a stream were waiting for a peer that needs one of those
 * launches, the job would hang. So such calls go through this gate, one for the process, which
 * opens only when no stream can be waiting in that way. */
#ifndef ROUNDEL_EXEC_DEVICE_GATE_H
#define ROUNDEL_EXEC_DEVICE_GATE_H

#include <stdbool.h>
#include <stdint.h>

/* An executor whose streams count. */
typedef struct gate_member {
    /* Whether none of them waits for a peer; with `or_will_end`, for a peer's host. */
    bool (*is_quiet)(void *owner, bool or_will_end);
    void *owner;
    struct gate_member *next;
} gate_member;

void gate_add(gate_member *m);
void gate_remove(gate_member *m);

/* Whether `holds` is true of every member in the process. None is removed meanwhile. */
bool gate_all(bool (*holds)(const gate_member *m, const void *context), const void *context);

/* Around the enqueueing of anything that waits for a peer. */
void gate_enter(void);
void gate_exit(void);

/* Returns whether the caller may give memory back, until gate_unlock(). At first that takes idle
 * streams. A busy job may never have those, so once it has tried for a while `since` its first
 * try, waits that all peers have answered are good enough. */
bool gate_try_lock(int64_t since);
void gate_unlock(void);

#endif
