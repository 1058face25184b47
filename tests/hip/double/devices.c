/* The test double's devices, errors, streams and events. */
#include <stdio.h>
#include <string.h>

#include "device/backend.h"
#include "double.h"

static _Thread_local int current, last_error, capture_mode;

void *double_captured_stream;

rdl_device *double_device(void)
{
    return cpu_devices()->devices[current];
}

int double_result(int result)
{
    last_error = result == HIP_OK ? last_error : result;
    return result;
}

int hipGetLastError(void)
{
    int error = last_error;
    last_error = HIP_OK;
    return error;
}

const char *hipGetErrorName(int result)
{
    return result == HIP_INVALID_VALUE ? "hipErrorInvalidValue" : "hipErrorOfTheTestDouble";
}

int hipGetDeviceCount(int *count)
{
    *count = DOUBLE_GPUS;
    return HIP_OK;
}

int hipGetDevice(int *ordinal)
{
    *ordinal = current;
    return HIP_OK;
}

int hipSetDevice(int ordinal)
{
    if (ordinal < 0 || ordinal >= DOUBLE_GPUS)
        return double_result(HIP_INVALID_VALUE);
    current = ordinal;
    return HIP_OK;
}

int hipThreadExchangeStreamCaptureMode(int *mode)
{
    int earlier = capture_mode;
    capture_mode = *mode;
    *mode = earlier;
    return HIP_OK;
}

int hipDeviceGetAttribute(int *value, int which, int ordinal)
{
    const int values[] = {[HIP_DEVICE_MAPS_HOST_MEMORY] = 1,
                          [HIP_DEVICE_COOPERATES] = ordinal != DOUBLE_GFX906,
                          [HIP_DEVICE_MAJOR] = 9,
                          [HIP_DEVICE_MULTIPROCESSORS] = DOUBLE_MULTIPROCESSORS,
                          [HIP_DEVICE_SHARED_BYTES] = DOUBLE_SHARED_BYTES};
    if ((size_t)which >= sizeof values / sizeof *values)
        return double_result(HIP_INVALID_VALUE);
    *value = values[which];
    return HIP_OK;
}

int hipGetDevicePropertiesR0600(void *properties, int ordinal)
{
    static const char names[][32] = {"gfx90a:sramecc+:xnack-", "gfx942:sramecc+:xnack-", "gfx906",
                                     "gfx1100"};
    memcpy((char *)properties + HIP_NEW_ARCHITECTURE_AT, names[ordinal], sizeof *names);
    return HIP_OK;
}

int hipDeviceGetName(char *name, int capacity, int ordinal)
{
    (void)snprintf(name, (size_t)capacity, "Test double %d (no GPU)", ordinal);
    return HIP_OK;
}

int hipDeviceGetPCIBusId(char *place, int capacity, int ordinal)
{
    (void)snprintf(place, (size_t)capacity, "0000:%02x:00.0", ordinal);
    return HIP_OK;
}

int hipDeviceGetUuid(hip_uuid *uuid, int ordinal)
{
    (void)ordinal;
    *uuid = (hip_uuid){"XX"};
    return HIP_OK;
}

int hipDeviceTotalMem(size_t *bytes, int ordinal)
{
    *bytes = cpu_devices()->devices[ordinal]->info.memory_bytes;
    return HIP_OK;
}

int hipDeviceCanAccessPeer(int *allowed, int ordinal, int peer)
{
    *allowed = ordinal != peer && ordinal != DOUBLE_GFX906 && peer != DOUBLE_GFX906;
    return HIP_OK;
}

int hipExtGetLinkTypeAndHopCount(int ordinal, int peer, unsigned *type, unsigned *hops)
{
    *type = HIP_LINK_XGMI;
    *hops = 1;
    return ordinal != peer ? HIP_OK : double_result(HIP_INVALID_VALUE);
}

int hipDeviceEnablePeerAccess(int peer, unsigned flags)
{
    static bool enabled[DOUBLE_GPUS][DOUBLE_GPUS];
    bool before = __atomic_exchange_n(&enabled[current][peer], true, __ATOMIC_RELAXED);
    return double_result(flags ? HIP_INVALID_VALUE : before ? HIP_PEER_IS_ENABLED : HIP_OK);
}

int hipDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 1;
    *greatest = -1;
    return HIP_OK;
}

int hipStreamCreateWithPriority(void **stream, unsigned flags, int priority)
{
    (void)priority;
    return flags == HIP_NON_BLOCKING ? ON_CPU(stream_create, stream)
                                     : double_result(HIP_INVALID_VALUE);
}

int hipStreamDestroy(void *stream)
{
    return ON_CPU(stream_destroy, stream);
}

int hipStreamSynchronize(void *stream)
{
    return ON_CPU(stream_synchronize, stream);
}

/* The cpu device has no such query, so this one waits. */
int hipStreamQuery(void *stream)
{
    return hipStreamSynchronize(stream);
}

int hipStreamIsCapturing(void *stream, int *status)
{
    device_stream_state state;
    *status = stream && stream == double_captured_stream;
    return ON_CPU(stream_state, stream, &state);
}

int hipStreamWaitEvent(void *stream, void *event, unsigned flags)
{
    return flags ? double_result(HIP_INVALID_VALUE) : ON_CPU(event_wait, event, stream);
}

int hipEventCreateWithFlags(void **event, unsigned flags)
{
    return flags == HIP_UNTIMED ? ON_CPU(event_create, (device_event **)event)
                                : double_result(HIP_INVALID_VALUE);
}

int hipEventDestroy(void *event)
{
    double_device()->ops->event_destroy(double_device(), event);
    return HIP_OK;
}

int hipEventRecord(void *event, void *stream)
{
    return ON_CPU(event_record, event, stream);
}

int hipEventQuery(void *event)
{
    bool passed = false;
    int result = ON_CPU(event_query, event, &passed);
    return result != HIP_OK || passed ? result : double_result(HIP_NOT_READY);
}
