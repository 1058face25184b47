/* An entry's state and its holders are sequentially consistent. An importer becomes a holder and
 * then checks that the entry is live. The owner retires it and then checks that it has no holder.
 * So no importer reads a handle while that is being replaced. */
#include "exec/device/state.h"

/* Mapping takes some 0.3 ms. After this long the call is staged instead. */
#define WAIT_FOR_LEADER (5 * MILLISECOND)

static int find_own(device_executor *x, uint64_t id)
{
    export_book *book = &x->exports;
    uint16_t *hint = &book->hints[id % EXPORT_HINTS];
    if (book->own[*hint].id == id)
        return *hint;
    uint32_t count = atomic_load(&x->pages[x->rank].export_count);
    for (uint32_t entry = 0; entry < count; entry++)
        if (book->own[entry].id == id)
            return *hint = (uint16_t)entry;
    return -1;
}

static int add_own(device_executor *x, const device_pointer *where)
{
    rank_page *page = &x->pages[x->rank];
    uint32_t entry = 0;
    while (entry < MOST_EXPORTS &&
           (x->exports.own[entry].id || atomic_load(&page->exports[entry].holders)))
        entry++;
    export_entry *e = &page->exports[entry];
    if (entry == MOST_EXPORTS || DEVICE(x, export_memory, where->base, &e->handle) != RDL_OK)
        return -1;
    x->exports.own[entry] = (allocation){where->id, where->base};
    atomic_store(&e->wanted_by, 0);
    /* A keeper may have mapped the entry's last allocation for a wish that was older still. */
    for (int gpu = 0; gpu < (x->peers.active ? x->gpus.count : 1); gpu++)
        atomic_store(view_of(x, gpu, x->rank, (int)entry), 0);
    atomic_store(&e->state, EXPORT_LIVE);
    if (entry >= atomic_load(&page->export_count))
        atomic_store(&page->export_count, entry + 1);
    bell_ring(&page->keeper_bell);
    return (int)entry;
}

int exports_find(device_executor *x, const device_pointer *where, uint64_t bytes)
{
    if (!where->exportable || where->address + bytes > where->base + where->bytes)
        return -1;
    (void)pthread_mutex_lock(&x->exports.own_lock);
    int entry = find_own(x, where->id);
    if (entry < 0)
        entry = add_own(x, where);
    (void)pthread_mutex_unlock(&x->exports.own_lock);
    return entry;
}

static void ask_leaders(device_executor *x, int entry, uint64_t base, uint32_t gpus)
{
    atomic_fetch_or(&x->pages[x->rank].exports[entry].wanted_by, gpus);
    FOR_EACH_RANK (gpu, gpus) {
        int leader = first_rank(x->gpus.ranks_on[gpu]);
        if (x->in_process & rank_bit(leader))
            atomic_store(view_of(x, (int)gpu, x->rank, entry), base);
        else
            bell_ring(&x->pages[leader].keeper_bell);
    }
    int64_t deadline = clock_deadline(WAIT_FOR_LEADER);
    FOR_EACH_RANK (gpu, gpus)
        for (waiter w = waiter_start(NULL, true);
             !atomic_load(view_of(x, (int)gpu, x->rank, entry)) && clock_now() < deadline;)
            waiter_pause(&w);
}

int exports_share(device_executor *x, const device_pointer *where, uint64_t bytes, uint32_t gpus)
{
    int entry = exports_find(x, where, bytes);
    if (entry < 0)
        return -1;
    uint32_t unasked = gpus & ~atomic_load(&x->pages[x->rank].exports[entry].wanted_by);
    if (unasked)
        ask_leaders(x, entry, where->base, unasked);
    FOR_EACH_RANK (gpu, gpus)
        if (atomic_load(view_of(x, (int)gpu, x->rank, entry)) <= EXPORT_REFUSED)
            return -1;
    return entry;
}

static bool still_exists(device_executor *x, allocation a)
{
    device_pointer now;
    DEVICE(x, describe, (const void *)(uintptr_t)a.base, &now);
    return now.exportable && now.id == a.id;
}

/* The caller holds `own_lock`. */
static void retire(device_executor *x, uint32_t entry)
{
    export_entry *e = &x->pages[x->rank].exports[entry];
    atomic_store(&e->state, EXPORT_RETIRED);
    x->exports.own[entry].id = 0;
    FOR_EACH_RANK (holder, atomic_load(&e->holders))
        bell_ring(&x->pages[holder].keeper_bell);
}

/* Only the keeper retires entries, so one that it has seen live stays the same without the lock. */
int exports_sweep(device_executor *x)
{
    rank_page *page = &x->pages[x->rank];
    int live = 0;
    for (uint32_t entry = 0; entry < atomic_load(&page->export_count); entry++) {
        if (atomic_load(&page->exports[entry].state) != EXPORT_LIVE)
            continue;
        if (still_exists(x, x->exports.own[entry])) {
            live++;
            continue;
        }
        (void)pthread_mutex_lock(&x->exports.own_lock);
        retire(x, entry);
        (void)pthread_mutex_unlock(&x->exports.own_lock);
    }
    return live;
}

/* A batch is counted before it looks for an export, which it does under the lock. */
void exports_withdraw(device_executor *x, uint64_t batches)
{
    (void)pthread_mutex_lock(&x->exports.own_lock);
    bool unused = atomic_load(&x->batches) == batches;
    for (uint32_t entry = 0; unused && entry < MOST_EXPORTS; entry++)
        if (x->exports.own[entry].id)
            retire(x, entry);
    (void)pthread_mutex_unlock(&x->exports.own_lock);
}

/* The driver's complaint about a dead rank's memory would hide the cause. */
static rdl_status open_handle(device_executor *x, const device_handle *handle, uint64_t *base)
{
    rdl_status status = DEVICE(x, open_memory, handle, base);
    int dead = status == RDL_OK ? -1 : roster_find_dead(x->base.roster);
    return dead < 0 ? status : roster_fail_lost(x->base.roster, dead);
}

static rdl_status map_export(device_executor *x, int rank, export_entry *e, uint64_t *base)
{
    atomic_fetch_or(&e->holders, rank_bit(x->rank));
    rdl_status status =
        atomic_load(&e->state) == EXPORT_LIVE
            ? open_handle(x, &e->handle, base)
            : error_set(RDL_INVALID_USAGE, "rank %d freed a buffer that a call still uses", rank);
    if (status != RDL_OK) {
        *base = 0;
        atomic_fetch_and(&e->holders, ~rank_bit(x->rank));
    }
    return status;
}

rdl_status imports_open(device_executor *x, int rank, int entry, uint64_t *base)
{
    uint64_t *mapped = &x->exports.imports[rank * MOST_EXPORTS + entry];
    (void)pthread_mutex_lock(&x->exports.import_lock);
    rdl_status status =
        *mapped ? RDL_OK : map_export(x, rank, &x->pages[rank].exports[entry], mapped);
    *base = *mapped;
    (void)pthread_mutex_unlock(&x->exports.import_lock);
    return status;
}

rdl_status imports_open_workspace(device_executor *x, int rank, uint64_t *base)
{
    *base = x->exports.workspaces[rank];
    if (!*base)
        TRY(open_handle(x, &x->pages[rank].workspace, base));
    x->exports.workspaces[rank] = *base;
    return RDL_OK;
}

/* The next entry of `rank` from `entry` on that this rank holds, and that is retired unless `all`.
 */
static int next_to_close(const device_executor *x, uint64_t rank, int entry, bool all)
{
    const rank_page *page = &x->pages[rank];
    for (; entry < (int)atomic_load(&page->export_count); entry++) {
        const export_entry *e = &page->exports[entry];
        if ((atomic_load(&e->holders) & rank_bit(x->rank)) &&
            (all || atomic_load(&e->state) == EXPORT_RETIRED))
            return entry;
    }
    return -1;
}

bool imports_any_retired(device_executor *x)
{
    FOR_EACH_RANK (rank, x->everyone & ~x->in_process)
        if (next_to_close(x, rank, 0, false) >= 0)
            return true;
    return false;
}

void imports_close(device_executor *x, bool all)
{
    (void)pthread_mutex_lock(&x->exports.import_lock);
    FOR_EACH_RANK (rank, x->everyone & ~x->in_process) {
        for (int entry = 0; (entry = next_to_close(x, rank, entry, all)) >= 0; entry++) {
            uint64_t *mapped = &x->exports.imports[rank * MOST_EXPORTS + (uint64_t)entry];
            (void)DEVICE(x, close_memory, *mapped);
            *mapped = 0;
            atomic_fetch_and(&x->pages[rank].exports[entry].holders, ~rank_bit(x->rank));
        }
        if (all && x->exports.workspaces[rank])
            (void)DEVICE(x, close_memory, x->exports.workspaces[rank]);
    }
    (void)pthread_mutex_unlock(&x->exports.import_lock);
}
