/* The cpu back end: streams are threads, and device memory is the arena.
 *
 * Words shared with other streams are plain integers in abi.h, so they are reached through the
 * compiler's __atomic built-ins. The functions that take a device are those of device_ops. */
#ifndef ROUNDEL_DEVICE_CPU_CPU_H
#define ROUNDEL_DEVICE_CPU_CPU_H

#include "device/device.h"

enum {
    CPU_DEVICES = 8
};

/* ---- stream.c ------------------------------------------------------------------------------- */

typedef void cpu_task(const void *arguments);

/* Has the stream's thread run `task` on a copy of the arguments. Waits while the queue is full. */
rdl_status cpu_enqueue(rdl_device *device, rdl_stream stream, cpu_task *task, const void *arguments,
                       size_t bytes);

/* Waits for what has been enqueued on any of the device's streams. */
void cpu_drain(const rdl_device *device);

rdl_status cpu_stream_create(rdl_device *device, rdl_stream *stream);
rdl_status cpu_stream_destroy(rdl_device *device, rdl_stream stream);
rdl_status cpu_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state);

/* ---- event.c -------------------------------------------------------------------------------- */

rdl_status cpu_stream_synchronize(rdl_device *device, rdl_stream stream);
rdl_status cpu_event_create(rdl_device *device, device_event **event);
void cpu_event_destroy(rdl_device *device, device_event *event);
rdl_status cpu_event_record(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cpu_event_wait(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cpu_event_query(rdl_device *device, device_event *event, bool *passed);

/* ---- memory.c ------------------------------------------------------------------------------- */

rdl_status cpu_alloc(rdl_device *device, size_t bytes, void **memory);
rdl_status cpu_free(rdl_device *device, void *memory);
rdl_status cpu_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address);
rdl_status cpu_unpin(rdl_device *device, void *memory);
void cpu_describe(rdl_device *device, const void *pointer, device_pointer *description);
rdl_status cpu_export_memory(rdl_device *device, uint64_t base, device_handle *handle);
rdl_status cpu_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base);
rdl_status cpu_close_memory(rdl_device *device, uint64_t base);

/* Orders the caller after every cpu_open_memory() so far. A kernel learns a mapped address by way
 * of another process, which is an order that a race detector cannot see. */
void cpu_see_mappings(void);

/* ---- device.c ------------------------------------------------------------------------------- */

/* A kernel may use the buffers of a rank of its own process whose leader is in another, which is
 * again an order that a race detector cannot see. These show it, and change nothing else. */
typedef enum cpu_order {
    CPU_ORDER_INPUTS, /* from a stream that sets a flag, to the shares */
    CPU_ORDER_OUTPUTS /* from the shares, to a stream that has waited for a flag */
} cpu_order;

void cpu_order_give(cpu_order order);
void cpu_order_take(cpu_order order);

/* ---- The kernels, as tasks on team_args and exchange_args ------------------------------------ */

void cpu_team_kernel(const void *arguments);
void cpu_peer_kernel(const void *arguments);
void cpu_exchange_kernel(const void *arguments);

#endif
