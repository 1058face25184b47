/* The cuda back end. It works in each GPU's primary context, which the CUDA runtime uses too.
 *
 * The functions that take a device are those of device_ops. */
#ifndef ROUNDEL_DEVICE_CUDA_GPU_H
#define ROUNDEL_DEVICE_CUDA_GPU_H

#include "device/cuda/driver.h"
#include "device/gpu/common.h"

typedef struct cuda_gpu {
    rdl_device device; /* first, so that a device's address is its GPU's */
    CUdevice handle;
    gpu_activation activation;
    CUcontext context;
    CUmodule module;
    CUstream own_stream; /* for copy_now() */
    gpu_entry entries[GPU_ENTRIES];
} cuda_gpu;

static inline cuda_gpu *cuda_gpu_of(rdl_device *device)
{
    return (cuda_gpu *)device;
}

/* ---- Visits: driver calls go between an enter and its leave --------------------------------- */

typedef struct cuda_visit {
    CUresult result; /* of entering */
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode callers_mode;
} cuda_visit;

/* For calls that put work on a stream, which a capture is meant to record. */
static inline cuda_visit cuda_enter(rdl_device *device)
{
    CUcontext wanted = cuda_gpu_of(device)->context;
    CUcontext current = NULL;
    cuda_visit visit = {.result = cuda.cuCtxGetCurrent(&current)};
    if (visit.result == CUDA_SUCCESS && current != wanted) {
        visit.result = cuda.cuCtxPushCurrent(wanted);
        visit.pushed = visit.result == CUDA_SUCCESS;
    }
    return visit;
}

/* For all other calls. In the default mode, many of them would fail while any thread captures a
 * graph, and spoil that capture as well. */
static inline cuda_visit cuda_enter_relaxed(rdl_device *device)
{
    cuda_visit visit = cuda_enter(device);
    if (visit.result == CUDA_SUCCESS) {
        visit.callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        visit.result = cuda.cuThreadExchangeStreamCaptureMode(&visit.callers_mode);
        visit.relaxed = visit.result == CUDA_SUCCESS;
    }
    return visit;
}

static inline void cuda_leave(cuda_visit *visit)
{
    CUcontext popped;
    if (visit->relaxed)
        (void)cuda.cuThreadExchangeStreamCaptureMode(&visit->callers_mode);
    if (visit->pushed)
        (void)cuda.cuCtxPopCurrent(&popped);
}

/* Evaluates `call` during the visit that `enter` begins, and returns its result as a status. */
#define CUDA_RETURN(enter, call, action)                                                           \
    do {                                                                                           \
        cuda_visit visit = (enter);                                                                \
        CUresult outcome = visit.result == CUDA_SUCCESS ? (call) : visit.result;                   \
        cuda_leave(&visit);                                                                        \
        return cuda_check(outcome, action);                                                        \
    } while (0)

/* ---- memory.c ------------------------------------------------------------------------------- */

rdl_status cuda_alloc(rdl_device *device, size_t bytes, void **memory);
rdl_status cuda_free(rdl_device *device, void *memory);
void cuda_describe(rdl_device *device, const void *pointer, device_pointer *description);
void cuda_locate(rdl_device *device, const void *pointer, device_pointer *description);
rdl_status cuda_export_memory(rdl_device *device, uint64_t base, device_handle *handle);
rdl_status cuda_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base);
rdl_status cuda_close_memory(rdl_device *device, uint64_t base);

/* ---- pin.c ---------------------------------------------------------------------------------- */

rdl_status cuda_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address);
rdl_status cuda_unpin(rdl_device *device, void *memory);

/* ---- stream.c ------------------------------------------------------------------------------- */

rdl_status cuda_stream_create(rdl_device *device, rdl_stream *stream);
rdl_status cuda_stream_destroy(rdl_device *device, rdl_stream stream);
rdl_status cuda_stream_synchronize(rdl_device *device, rdl_stream stream);
rdl_status cuda_stream_query(rdl_device *device, rdl_stream stream, bool *idle);
rdl_status cuda_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state);
rdl_status cuda_event_create(rdl_device *device, device_event **event);
void cuda_event_destroy(rdl_device *device, device_event *event);
rdl_status cuda_event_record(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cuda_event_wait(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cuda_event_query(rdl_device *device, device_event *event, bool *passed);
rdl_status cuda_copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                     rdl_stream stream);
rdl_status cuda_copy_now(rdl_device *device, uint64_t to, uint64_t from, size_t bytes);
rdl_status cuda_signal(rdl_device *device, const device_signal *signals, int count,
                       rdl_stream stream);

/* ---- graph.c -------------------------------------------------------------------------------- */

rdl_status cuda_graph_record(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cuda_graph_wait(rdl_device *device, device_event *event, rdl_stream stream);
rdl_status cuda_graph_hold(rdl_device *device, void (*release)(void *), void *held,
                           rdl_stream stream);

/* ---- launch.c ------------------------------------------------------------------------------- */

/* Within a visit. After a failure it may be called again. */
CUresult cuda_load_kernels(cuda_gpu *gpu);

rdl_status cuda_launch_team(rdl_device *device, const team_args *args, rdl_stream stream);
rdl_status cuda_launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream);

/* ---- module.c and compile.c ----------------------------------------------------------------- */

rdl_status cuda_kernel_load(rdl_device *device, const void *image, size_t bytes, const char *name,
                            device_kernel **kernel);
void cuda_kernel_unload(rdl_device *device, device_kernel *kernel);
rdl_status cuda_kernel_fit(rdl_device *device, const device_kernel *kernel, device_shape shape,
                           uint32_t *blocks);
rdl_status cuda_kernel_launch(rdl_device *device, const device_kernel *kernel, device_shape shape,
                              const void *argument, rdl_stream stream);
rdl_status cuda_kernel_compile(rdl_device *device, const device_source *source, void **image,
                               size_t *bytes, char **log);

#endif
