/* Device memory across processes. A rank exports each allocation that its calls use, once. Peers
 * map it when they first need it, and unmap it when its owner has freed it.
 *
 * Nobody tells the library about a free. So each rank has a keeper thread, which looks now and then
 * whether its exports still exist, and unmaps its peers' retired ones. A leader's keeper also
 * maps what other ranks ask for, so that neither side's calls wait for the other's. A rank that has
 * been idle for a while withdraws all its exports, which leaves nothing to look at. */
#ifndef ROUNDEL_EXEC_DEVICE_EXPORTS_H
#define ROUNDEL_EXEC_DEVICE_EXPORTS_H

#include <pthread.h>

#include "exec/device/shared.h"

struct device_executor;

typedef struct allocation {
    uint64_t id; /* 0 if the entry is not live */
    uint64_t base;
} allocation;

enum {
    EXPORT_HINTS = 256
};

typedef struct export_book {
    pthread_mutex_t own_lock;
    allocation own[MOST_EXPORTS];
    uint16_t hints[EXPORT_HINTS]; /* by id: the entry where such an id was last found */

    pthread_mutex_t import_lock;
    uint64_t *imports; /* by rank and entry: where this process has mapped it, or 0 */
    uint64_t workspaces[KERNEL_MAX_RANKS];

    pthread_t keeper;
    bool has_keeper;
    _Atomic bool stopping;
} export_book;

/* The rank's entry for the allocation that holds these bytes, or -1 if it cannot be exported. */
int exports_find(struct device_executor *x, const device_pointer *where, uint64_t bytes);

/* The same, but -1 also if the leader of one of `gpus`, a set, has not mapped it yet. */
int exports_share(struct device_executor *x, const device_pointer *where, uint64_t bytes,
                  uint32_t gpus);

/* Retires the exports that were freed. Returns how many are still live. */
int exports_sweep(struct device_executor *x);

/* Retires them all, unless the rank's count of `batches` has moved on from this value. */
void exports_withdraw(struct device_executor *x, uint64_t batches);

/* Where a peer's export, or its workspace, starts in this process. */
rdl_status imports_open(struct device_executor *x, int rank, int entry, uint64_t *base);
rdl_status imports_open_workspace(struct device_executor *x, int rank, uint64_t *base);

bool imports_any_retired(struct device_executor *x);

/* Unmaps the retired imports, or all of them. The caller has locked the gate. */
void imports_close(struct device_executor *x, bool all);

rdl_status keeper_start(struct device_executor *x);
void keeper_stop(struct device_executor *x);

#endif
