/* Streams and events, and the copies that go on streams. NULL is the device's default stream. */
#include "base/error.h"
#include "device/hip/gpu.h"

rdl_status hip_stream_create(rdl_device *device, rdl_stream *stream)
{
    HIP_RETURN(device, hip.hipStreamCreateWithPriority(stream, HIP_NON_BLOCKING, 0),
               "create a stream");
}

rdl_status hip_stream_destroy(rdl_device *device, rdl_stream stream)
{
    HIP_RETURN(device, hip.hipStreamDestroy(stream), "destroy a stream");
}

rdl_status hip_stream_synchronize(rdl_device *device, rdl_stream stream)
{
    HIP_RETURN(device, hip.hipStreamSynchronize(stream), "wait for a stream");
}

/* The answer to a query, where work that is not ready is no error. */
static int readiness(int result, bool *ready)
{
    *ready = result == HIP_OK;
    if (result != HIP_NOT_READY)
        return result;
    (void)hip.hipGetLastError();
    return HIP_OK;
}

rdl_status hip_stream_query(rdl_device *device, rdl_stream stream, bool *idle)
{
    HIP_RETURN(device, readiness(hip.hipStreamQuery(stream), idle), "run a kernel");
}

static rdl_status capture_status(rdl_device *device, rdl_stream stream, int *status)
{
    HIP_RETURN(device, hip.hipStreamIsCapturing(stream, status), "use the stream");
}

/* A HIP stream has no id, and its handle is used again. So no two answers have the same id.
 *
 * Replays are kept in order with other calls by events that a graph records and awaits outside
 * itself, which a HIP capture cannot express. */
rdl_status hip_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state)
{
    static atomic_uint_fast64_t answers;
    int status = HIP_NOT_CAPTURED;
    TRY(capture_status(device, stream, &status));
    if (status != HIP_NOT_CAPTURED)
        return error_set(
            RDL_UNSUPPORTED,
            "a HIP graph cannot capture Roundel's calls: make them outside the capture");
    *state = (device_stream_state){.id = atomic_fetch_add(&answers, 1) + 1,
                                   .thread_bound = stream == HIP_PER_THREAD_STREAM};
    return RDL_OK;
}

static int create_event(device_event **event)
{
    void *made = NULL;
    int result = hip.hipEventCreateWithFlags(&made, HIP_UNTIMED);
    *event = made;
    return result;
}

rdl_status hip_event_create(rdl_device *device, device_event **event)
{
    HIP_RETURN(device, create_event(event), "create an event");
}

void hip_event_destroy(rdl_device *device, device_event *event)
{
    if (!event)
        return;
    hip_visit visit = hip_enter(device);
    (void)hip_leave(&visit, hip.hipEventDestroy(event));
}

rdl_status hip_event_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    HIP_RETURN(device, hip.hipEventRecord(event, stream), "record an event");
}

rdl_status hip_event_wait(rdl_device *device, device_event *event, rdl_stream stream)
{
    HIP_RETURN(device, hip.hipStreamWaitEvent(stream, event, 0), "make a stream wait for an event");
}

rdl_status hip_event_query(rdl_device *device, device_event *event, bool *passed)
{
    HIP_RETURN(device, readiness(hip.hipEventQuery(event), passed), "query an event");
}

static int enqueue_copy(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    return hip.hipMemcpyAsync((void *)to, (const void *)from, bytes, HIP_COPY_ANY, stream);
}

rdl_status hip_copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes, rdl_stream stream)
{
    rdl_status status = RDL_OK;
    if (bytes == 0 || gpu_copy_pinned(device, to, from, bytes, stream, &status))
        return status;
    HIP_RETURN(device, enqueue_copy(to, from, bytes, stream), "enqueue a copy");
}

static int copy_and_wait(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    int result = enqueue_copy(to, from, bytes, stream);
    return result == HIP_OK ? hip.hipStreamSynchronize(stream) : result;
}

rdl_status hip_copy_now(rdl_device *device, uint64_t to, uint64_t from, size_t bytes)
{
    if (bytes == 0)
        return RDL_OK;
    HIP_RETURN(device, copy_and_wait(to, from, bytes, hip_gpu_of(device)->own_stream),
               "copy memory");
}
