/* The hip back end. The functions that take a device are those of device_ops. */
#ifndef ROUNDEL_DEVICE_HIP_GPU_H
#define ROUNDEL_DEVICE_HIP_GPU_H

#include "device/gpu/common.h"
#include "device/hip/runtime.h"

typedef struct hip_gpu {
    rdl_device device; /* first, so that a device's address is its GPU's */
    int shared_bytes;  /* the most for a block */
    bool cooperates;
    gpu_activation activation;
    void *module;
    void *own_stream; /* for copy_now() */
    gpu_entry entries[GPU_ENTRIES];
    gpu_entry signal_entry;
} hip_gpu;

static inline hip_gpu *hip_gpu_of(rdl_device *device)
{
    return (hip_gpu *)device;
}

/* Calls go between an enter and its leave. Meanwhile the GPU is the thread's current one, and no
 * capture of another thread's is in the way. */
typedef struct hip_visit {
    int result;          /* of entering */
    int callers_ordinal; /* or -1 if that has not changed */
    int callers_mode;    /* likewise */
} hip_visit;

hip_visit hip_enter(const rdl_device *device);

/* Returns `result`. HIP also keeps a failure for hipGetLastError(), where the application would
 * take it for its own, so this clears it. */
int hip_leave(hip_visit *visit, int result);

/* Evaluates `call` during a visit, and returns its result as a status. */
#define HIP_RETURN(device, call, action)                                                           \
    do {                                                                                           \
        hip_visit visit = hip_enter(device);                                                       \
        int outcome = visit.result == HIP_OK ? (call) : visit.result;                              \
        return hip_check(hip_leave(&visit, outcome), action);                                      \
    } while (0)

/* ---- memory.c -------------------------------------------------------------------------------- */

rdl_status hip_alloc(rdl_device *device, size_t bytes, void **memory);
rdl_status hip_alloc_for_peers(rdl_device *device, size_t bytes, void **memory);
rdl_status hip_free(rdl_device *device, void *memory);
rdl_status hip_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address);
rdl_status hip_unpin(rdl_device *device, void *memory);
void hip_describe(rdl_device *device, const void *pointer, device_pointer *description);
void hip_locate(rdl_device *device, const void *pointer, device_pointer *description);
rdl_status hip_export_memory(rdl_device *device, uint64_t base, device_handle *handle);
rdl_status hip_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base);
rdl_status hip_close_memory(rdl_device *device, uint64_t base);

/* ---- stream.c -------------------------------------------------------------------------------- */

rdl_status hip_stream_create(rdl_device *device, rdl_stream *stream);
rdl_status hip_stream_destroy(rdl_device *device, rdl_stream stream);
rdl_status hip_stream_synchronize(rdl_device *device, rdl_stream stream);
rdl_status hip_stream_query(rdl_device *device, rdl_stream stream, bool *idle);
rdl_status hip_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state);
rdl_status hip_event_create(rdl_device *device, device_event **event);
void hip_event_destroy(rdl_device *device, device_event *event);
rdl_status hip_event_record(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status hip_event_wait(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status hip_event_query(rdl_device *device, device_event *event, bool *passed);
rdl_status hip_copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                    rdl_stream stream);
rdl_status hip_copy_now(rdl_device *device, uint64_t to, uint64_t from, size_t bytes);

/* ---- launch.c -------------------------------------------------------------------------------- */

/* After a failure it may be called again. */
rdl_status hip_load_kernels(hip_gpu *gpu, const void *image);

rdl_status hip_signal(rdl_device *device, const device_signal *signals, int count,
                      rdl_stream stream);
rdl_status hip_launch_team(rdl_device *device, const team_args *args, rdl_stream stream);
rdl_status hip_launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream);

/* ---- module.c -------------------------------------------------------------------------------- */

rdl_status hip_kernel_load(rdl_device *device, const void *image, size_t bytes, const char *name,
                           device_kernel **kernel);
void hip_kernel_unload(rdl_device *device, device_kernel *kernel);
rdl_status hip_kernel_fit(rdl_device *device, const device_kernel *kernel, device_shape shape,
                          uint32_t *blocks);
rdl_status hip_kernel_launch(rdl_device *device, const device_kernel *kernel, device_shape shape,
                             const void *argument, rdl_stream stream);
rdl_status hip_kernel_compile(rdl_device *device, const device_source *source, void **image,
                              size_t *bytes, char **log);

#endif
