/* Streams and events, and the copies and signals that go on streams. NULL is the legacy stream. */
#include "base/error.h"
#include "base/hash.h"
#include "device/cuda/gpu.h"

static CUresult create_stream(rdl_stream *stream)
{
    CUstream made = NULL;
    CUresult result = cuda.cuStreamCreate(&made, CU_STREAM_NON_BLOCKING);
    *stream = made;
    return result;
}

rdl_status cuda_stream_create(rdl_device *device, rdl_stream *stream)
{
    CUDA_RETURN(cuda_enter_relaxed(device), create_stream(stream), "create a stream");
}

rdl_status cuda_stream_destroy(rdl_device *device, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuStreamDestroy(stream), "destroy a stream");
}

rdl_status cuda_stream_synchronize(rdl_device *device, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter_relaxed(device), cuda.cuStreamSynchronize(stream), "wait for a stream");
}

/* The answer to a query, where work that is not ready is no error. */
static CUresult readiness(CUresult result, bool *ready)
{
    *ready = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
}

rdl_status cuda_stream_query(rdl_device *device, rdl_stream stream, bool *idle)
{
    CUDA_RETURN(cuda_enter_relaxed(device), readiness(cuda.cuStreamQuery(stream), idle),
                "run a kernel");
}

static CUresult read_state(CUstream stream, device_stream_state *state)
{
    *state = (device_stream_state){.thread_bound = stream == CU_STREAM_PER_THREAD};
    CUstreamCaptureStatus status;
    cuuint64_t capture = 0;
    CUresult result = cuda.cuStreamGetCaptureInfo_v2(stream, &status, &capture, NULL, NULL, NULL);
    if (result != CUDA_SUCCESS)
        return result;
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        /* Asking a captured stream for its id may end the capture. It gets one for this capture
         * alone, far above those that the driver counts out. */
        state->capture = capture + 1;
        state->id = hash_add(hash_add(0, capture), (uintptr_t)stream) | UINT64_C(1) << 63;
        return CUDA_SUCCESS;
    }
    unsigned long long id = 0;
    result = cuda.cuStreamGetId(stream, &id);
    state->id = id;
    return result;
}

rdl_status cuda_stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state)
{
    CUDA_RETURN(cuda_enter_relaxed(device), read_state(stream, state), "use the stream");
}

static CUresult create_event(device_event **event)
{
    CUevent made = NULL;
    CUresult result = cuda.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING);
    *event = (device_event *)made;
    return result;
}

rdl_status cuda_event_create(rdl_device *device, device_event **event)
{
    CUDA_RETURN(cuda_enter_relaxed(device), create_event(event), "create an event");
}

void cuda_event_destroy(rdl_device *device, device_event *event)
{
    if (!event)
        return;
    cuda_visit visit = cuda_enter_relaxed(device);
    (void)cuda.cuEventDestroy((CUevent)event);
    cuda_leave(&visit);
}

rdl_status cuda_event_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter(device), cuda.cuEventRecord((CUevent)event, stream), "record an event");
}

rdl_status cuda_event_wait(rdl_device *device, device_event *event, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter(device),
                cuda.cuStreamWaitEvent(stream, (CUevent)event, CU_EVENT_WAIT_DEFAULT),
                "make a stream wait for an event");
}

rdl_status cuda_event_query(rdl_device *device, device_event *event, bool *passed)
{
    CUDA_RETURN(cuda_enter_relaxed(device), readiness(cuda.cuEventQuery((CUevent)event), passed),
                "query an event");
}

rdl_status cuda_copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                     rdl_stream stream)
{
    if (bytes == 0)
        return RDL_OK;
    rdl_status status = RDL_OK;
    if (gpu_copy_pinned(device, to, from, bytes, stream, &status))
        return status;
    CUDA_RETURN(cuda_enter(device), cuda.cuMemcpyAsync(to, from, bytes, stream), "enqueue a copy");
}

/* The driver's blocking copy would use the legacy stream, which waits for the caller's streams. */
static CUresult copy_and_wait(CUstream stream, uint64_t to, uint64_t from, size_t bytes)
{
    CUresult result = cuda.cuMemcpyAsync(to, from, bytes, stream);
    return result == CUDA_SUCCESS ? cuda.cuStreamSynchronize(stream) : result;
}

rdl_status cuda_copy_now(rdl_device *device, uint64_t to, uint64_t from, size_t bytes)
{
    if (bytes == 0)
        return RDL_OK;
    CUDA_RETURN(cuda_enter_relaxed(device),
                copy_and_wait(cuda_gpu_of(device)->own_stream, to, from, bytes), "copy memory");
}

/* By default a write follows a fence over the stream's earlier work, as device.h promises. */
static CUstreamBatchMemOpParams operation_of(const device_signal *signal)
{
    CUstreamBatchMemOpParams operation = {.pad = {0}};
    if (signal->kind == DEVICE_WAIT_ANY_BIT) {
        operation.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
        operation.waitValue.address = signal->address;
        operation.waitValue.value64 = signal->value;
        operation.waitValue.flags = CU_STREAM_WAIT_VALUE_AND;
        return operation;
    }
    operation.writeValue.address = signal->address;
    if (signal->kind == DEVICE_WRITE_32) {
        operation.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
        operation.writeValue.value = (uint32_t)signal->value;
    } else {
        operation.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
        operation.writeValue.value64 = signal->value;
    }
    return operation;
}

rdl_status cuda_signal(rdl_device *device, const device_signal *signals, int count,
                       rdl_stream stream)
{
    REQUIRE(count >= 1 && count <= DEVICE_MAX_SIGNALS, "%d signals do not make a batch", count);
    CUstreamBatchMemOpParams batch[DEVICE_MAX_SIGNALS];
    for (int i = 0; i < count; i++)
        batch[i] = operation_of(&signals[i]);
    CUDA_RETURN(cuda_enter(device), cuda.cuStreamBatchMemOp(stream, (unsigned)count, batch, 0),
                "enqueue a stream's flag operations");
}
