/* A stream's writes and waits, gathered so that the driver takes many in one call. */
#ifndef ROUNDEL_EXEC_DEVICE_SIGNALS_H
#define ROUNDEL_EXEC_DEVICE_SIGNALS_H

#include "exec/device/state.h"

typedef struct signal_list {
    device_executor *x;
    rdl_stream stream;
    int count;
    device_signal signals[DEVICE_MAX_SIGNALS];
} signal_list;

/* A list is too long to clear at every call. */
static inline void signals_start(signal_list *list, device_executor *x, rdl_stream stream)
{
    list->x = x;
    list->stream = stream;
    list->count = 0;
}

static inline rdl_status signals_flush(signal_list *list)
{
    int count = list->count;
    list->count = 0;
    return count ? DEVICE(list->x, signal, list->signals, count, list->stream) : RDL_OK;
}

static inline rdl_status signals_add(signal_list *list, device_signal_kind kind, uint64_t address,
                                     uint64_t value)
{
    list->signals[list->count++] = (device_signal){kind, address, value};
    return list->count == DEVICE_MAX_SIGNALS ? signals_flush(list) : RDL_OK;
}

/* Writes a word of `owner`'s unless it is `*held` there already. Each write costs the stream half a
 * microsecond, and most calls repeat their buffers. A replay may have written anything since. */
static inline rdl_status signals_update(signal_list *list, const device_executor *owner,
                                        uint64_t address, uint64_t *held, uint64_t value)
{
    if (*held == value && !owner->order.ever_captured)
        return RDL_OK;
    *held = value;
    return signals_add(list, DEVICE_WRITE_64, address, value);
}

/* Ends the list. */
static inline rdl_status signals_await_seats(signal_list *list, uint64_t ranks, uint64_t bit)
{
    const device_executor *x = list->x;
    FOR_EACH_RANK (rank, ranks)
        TRY(signals_add(list, DEVICE_WAIT_ANY_BIT, control_address(x, &x->table->seats[rank].flag),
                        bit | KERNEL_FLAG_ABORTED));
    return signals_flush(list);
}

#endif
