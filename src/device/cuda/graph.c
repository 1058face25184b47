/* What ties a captured graph to the world outside it. */
#include "device/cuda/gpu.h"

rdl_status cuda_graph_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter(device),
                cuda.cuEventRecordWithFlags((CUevent)event, stream, CU_EVENT_RECORD_EXTERNAL),
                "capture the record of an event");
}

rdl_status cuda_graph_wait(rdl_device *device, device_event *event, rdl_stream stream)
{
    CUDA_RETURN(cuda_enter(device),
                cuda.cuStreamWaitEvent(stream, (CUevent)event, CU_EVENT_WAIT_EXTERNAL),
                "capture a wait for an event");
}

static CUresult attach(CUstream stream, CUhostFn release, void *held)
{
    CUstreamCaptureStatus status;
    CUgraph graph = NULL;
    CUuserObject object = NULL;
    CUresult result = cuda.cuStreamGetCaptureInfo_v2(stream, &status, NULL, &graph, NULL, NULL);
    if (result == CUDA_SUCCESS)
        result =
            cuda.cuUserObjectCreate(&object, held, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (result == CUDA_SUCCESS)
        result = cuda.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    return result;
}

rdl_status cuda_graph_hold(rdl_device *device, void (*release)(void *), void *held,
                           rdl_stream stream)
{
    CUDA_RETURN(cuda_enter_relaxed(device), attach(stream, release, held),
                "tie a communicator to a graph");
}
