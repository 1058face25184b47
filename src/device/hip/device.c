/* Finding AMD GPUs, making one ready for use, and visiting it. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "device/backend.h"
#include "device/hip/code_objects.h"
#include "device/hip/gpu.h"
#include "hip_architectures.h"

hip_visit hip_enter(const rdl_device *device)
{
    int current = -1;
    hip_visit visit = {hip.hipGetDevice(&current), -1, -1};
    if (visit.result == HIP_OK && current != device->info.ordinal) {
        visit.result = hip.hipSetDevice(device->info.ordinal);
        visit.callers_ordinal = current;
    }
    int mode = HIP_CAPTURE_RELAXED;
    if (visit.result == HIP_OK)
        visit.result = hip.hipThreadExchangeStreamCaptureMode(&mode);
    if (visit.result == HIP_OK)
        visit.callers_mode = mode;
    return visit;
}

int hip_leave(hip_visit *visit, int result)
{
    if (result != HIP_OK)
        (void)hip.hipGetLastError();
    if (visit->callers_mode >= 0)
        (void)hip.hipThreadExchangeStreamCaptureMode(&visit->callers_mode);
    if (visit->callers_ordinal >= 0)
        (void)hip.hipSetDevice(visit->callers_ordinal);
    return result;
}

/* The streams of one priority share four hardware queues, where a kernel that waits holds up those
 * behind it. At the highest priority, copy_now() is behind no ordinary stream. */
static int create_own_stream(hip_gpu *gpu)
{
    int least = 0;
    int greatest = 0;
    int result = hip.hipDeviceGetStreamPriorityRange(&least, &greatest);
    return result == HIP_OK
               ? hip.hipStreamCreateWithPriority(&gpu->own_stream, HIP_NON_BLOCKING, greatest)
               : result;
}

static rdl_status activate_locked(rdl_device *device)
{
    const rdl_device_info *info = &device->info;
    const void *image = hip_code_object(info->architecture);
    if (!image)
        return error_set(RDL_UNSUPPORTED,
                         "hip device %d (%s) is %s, and this build has kernels for %s: add it to "
                         "ROUNDEL_HIP_ARCHITECTURES",
                         info->ordinal, info->name, info->architecture, hip_architectures);
    TRY(hip_load_kernels(hip_gpu_of(device), image));
    HIP_RETURN(device, create_own_stream(hip_gpu_of(device)), "create a stream");
}

static rdl_status activate(rdl_device *device)
{
    return gpu_activate(&hip_gpu_of(device)->activation, activate_locked, device);
}

static rdl_status as_current(rdl_device *device, rdl_status (*work)(void *), void *argument)
{
    hip_visit visit = hip_enter(device);
    rdl_status status = hip_check(visit.result, "make the GPU current");
    if (status == RDL_OK)
        status = work(argument);
    (void)hip_leave(&visit, visit.result);
    return status;
}

static int enable_access(int peer)
{
    int result = hip.hipDeviceEnablePeerAccess(peer, 0);
    if (result != HIP_PEER_IS_ENABLED)
        return result;
    (void)hip.hipGetLastError();
    return HIP_OK;
}

static int ask_about_peer(int own, int peer, int *allowed, unsigned *type)
{
    unsigned hops = 0;
    int result = hip.hipDeviceCanAccessPeer(allowed, own, peer);
    return result == HIP_OK && *allowed ? hip.hipExtGetLinkTypeAndHopCount(own, peer, type, &hops)
                                        : result;
}

/* Between processes, mapping a handle enables access. */
static rdl_status reach_peer(rdl_device *device, const unsigned char uuid[16], bool in_process,
                             device_link *link)
{
    const rdl_device *peer = gpu_with_uuid(hip_devices(), uuid);
    *link = peer ? DEVICE_LINK_ITSELF : DEVICE_LINK_HIDDEN;
    if (!peer || peer == device)
        return RDL_OK;
    int allowed = 0;
    unsigned type = 0;
    hip_visit asking = hip_enter(device);
    int asked = ask_about_peer(device->info.ordinal, peer->info.ordinal, &allowed, &type);
    TRY(hip_check(hip_leave(&asking, asked), "ask for peer access"));
    TRY(gpu_check_access(device, peer, allowed));
    *link = type == HIP_LINK_XGMI ? DEVICE_LINK_FABRIC : DEVICE_LINK_BUS;
    if (!in_process)
        return RDL_OK;
    HIP_RETURN(device, enable_access(peer->info.ordinal), "enable peer access");
}

/* There are no graphs: see hip_stream_state(). */
static const device_ops ops = {
    .activate = activate,
    .as_current = as_current,
    .reach_peer = reach_peer,
    .alloc = hip_alloc,
    .alloc_for_peers = hip_alloc_for_peers,
    .free = hip_free,
    .pin = hip_pin,
    .unpin = hip_unpin,
    .describe = hip_describe,
    .locate = hip_locate,
    .export_memory = hip_export_memory,
    .open_memory = hip_open_memory,
    .close_memory = hip_close_memory,
    .stream_create = hip_stream_create,
    .stream_destroy = hip_stream_destroy,
    .stream_synchronize = hip_stream_synchronize,
    .stream_state = hip_stream_state,
    .event_create = hip_event_create,
    .event_destroy = hip_event_destroy,
    .event_record = hip_event_record,
    .event_wait = hip_event_wait,
    .event_query = hip_event_query,
    .copy = hip_copy,
    .copy_now = hip_copy_now,
    .signal = hip_signal,
    .launch_team = hip_launch_team,
    .launch_exchange = hip_launch_exchange,
    .kernel_compile = hip_kernel_compile,
    .kernel_load = hip_kernel_load,
    .kernel_unload = hip_kernel_unload,
    .kernel_fit = hip_kernel_fit,
    .kernel_launch = hip_kernel_launch,
    .stream_query = hip_stream_query,
};

static hip_gpu gpus[DEVICE_MAX_ORDINALS];
static device_list list;

/* An attribute that the runtime does not know is 0. */
static int attribute(const hip_gpu *gpu, int which)
{
    int value = 0;
    return hip.hipDeviceGetAttribute(&value, which, gpu->device.info.ordinal) == HIP_OK ? value : 0;
}

static void read_attributes(hip_gpu *gpu)
{
    rdl_device_info *info = &gpu->device.info;
    info->capability_major = attribute(gpu, HIP_DEVICE_MAJOR);
    info->capability_minor = attribute(gpu, HIP_DEVICE_MINOR);
    info->multiprocessors = attribute(gpu, HIP_DEVICE_MULTIPROCESSORS);
    info->persistent_kernels = attribute(gpu, HIP_DEVICE_MAPS_HOST_MEMORY);
    gpu->cooperates = attribute(gpu, HIP_DEVICE_COOPERATES);
    gpu->shared_bytes = attribute(gpu, HIP_DEVICE_SHARED_BYTES);
}

static int read_architecture(rdl_device_info *info)
{
    _Alignas(max_align_t) char properties[HIP_PROPERTIES_ROOM] = {0};
    int result = hip.get_properties(properties, info->ordinal);
    const char *name = properties + hip.architecture_at;
    (void)snprintf(info->architecture, sizeof info->architecture, "%.*s", (int)strcspn(name, ":"),
                   name);
    return result;
}

/* GPUs without a serial number all have the same UUID, so their place on the bus goes in too. */
static int read_identity(rdl_device *device)
{
    hip_uuid uuid = {0};
    char place[64] = "";
    int result = hip.hipDeviceGetUuid(&uuid, device->info.ordinal);
    if (result == HIP_OK)
        result = hip.hipDeviceGetPCIBusId(place, sizeof place - 1, device->info.ordinal);
    uint64_t halves[2];
    memcpy(halves, uuid.bytes, sizeof halves);
    halves[0] = hash_add_text(halves[0], place);
    memcpy(device->uuid, halves, sizeof device->uuid);
    return result;
}

static int identify(hip_gpu *gpu, int ordinal)
{
    rdl_device_info *info = &gpu->device.info;
    *info =
        (rdl_device_info){.struct_size = sizeof *info, .kind = RDL_DEVICE_HIP, .ordinal = ordinal};
    size_t memory_bytes = 0;
    int result = hip.hipDeviceGetName(info->name, sizeof info->name - 1, ordinal);
    if (result == HIP_OK)
        result = hip.hipDeviceTotalMem(&memory_bytes, ordinal);
    if (result == HIP_OK)
        result = read_architecture(info);
    if (result == HIP_OK)
        result = read_identity(&gpu->device);
    info->memory_bytes = memory_bytes;
    read_attributes(gpu);
    gpu->device.ops = &ops;
    (void)pthread_mutex_init(&gpu->activation.lock, NULL);
    return result;
}

/* Ordinals are HIP's own, so the list ends before a GPU that does not answer. */
static void find_gpus(void)
{
    if (!hip_architectures[0]) {
        (void)snprintf(list.absence, sizeof list.absence,
                       "this build has no kernels for AMD GPUs: " HIP_ABSENCE);
        return;
    }
    if (!hip_open_runtime(list.absence, sizeof list.absence))
        return;
    int count = 0;
    int result = hip.hipGetDeviceCount(&count);
    for (int i = 0; i < count && i < DEVICE_MAX_ORDINALS && result == HIP_OK; i++) {
        result = identify(&gpus[i], i);
        if (result == HIP_OK)
            list.devices[list.count++] = &gpus[i].device;
    }
    if (list.count == 0)
        (void)snprintf(list.absence, sizeof list.absence, "the AMD driver offers no GPU (%s)",
                       hip.hipGetErrorName(result == HIP_OK ? HIP_NO_DEVICE : result));
}

const device_list *hip_devices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_gpus);
    return &list;
}
