/* Finding NVIDIA GPUs, and making one ready for use. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "device/backend.h"
#include "device/cuda/gpu.h"

enum {
    OLDEST_CAPABILITY = 8
};

static rdl_status furnish(cuda_gpu *gpu)
{
    CUDA_RETURN(cuda_enter_relaxed(&gpu->device), cuda_load_kernels(gpu),
                "load Roundel's kernels onto the GPU");
}

/* Each step keeps what it made, so a later attempt goes on from where this one failed. */
static rdl_status activate_locked(rdl_device *device)
{
    cuda_gpu *gpu = cuda_gpu_of(device);
    const rdl_device_info *info = &gpu->device.info;
    if (info->capability_major < OLDEST_CAPABILITY)
        return error_set(RDL_UNSUPPORTED, "cuda device %d (%s) is %s, and the kernels need sm_%d0",
                         info->ordinal, info->name, info->architecture, OLDEST_CAPABILITY);
    if (!gpu->context)
        TRY(cuda_check(cuda.cuDevicePrimaryCtxRetain(&gpu->context, gpu->handle),
                       "make the GPU's context"));
    TRY(furnish(gpu));
    rdl_stream stream = NULL;
    TRY(cuda_stream_create(&gpu->device, &stream));
    gpu->own_stream = stream;
    return RDL_OK;
}

static rdl_status activate(rdl_device *device)
{
    return gpu_activate(&cuda_gpu_of(device)->activation, activate_locked, device);
}

static rdl_status as_current(rdl_device *device, rdl_status (*work)(void *), void *argument)
{
    cuda_visit visit = cuda_enter(device);
    rdl_status status = cuda_check(visit.result, "make the GPU's context current");
    if (status == RDL_OK)
        status = work(argument);
    cuda_leave(&visit);
    return status;
}

static CUresult enable_access(const cuda_gpu *peer)
{
    CUresult result = cuda.cuCtxEnablePeerAccess(peer->context, 0);
    return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? CUDA_SUCCESS : result;
}

/* The driver does not name a link, but only NVLink carries every atomic operation. Between
 * processes, mapping a handle enables access. */
static rdl_status reach_peer(rdl_device *device, const unsigned char uuid[16], bool in_process,
                             device_link *link)
{
    rdl_device *other = gpu_with_uuid(cuda_devices(), uuid);
    *link = other ? DEVICE_LINK_ITSELF : DEVICE_LINK_HIDDEN;
    if (!other || other == device)
        return RDL_OK;
    CUdevice own = cuda_gpu_of(device)->handle;
    const cuda_gpu *peer = cuda_gpu_of(other);
    int allowed = 0;
    int atomics = 0;
    TRY(cuda_check(cuda.cuDeviceCanAccessPeer(&allowed, own, peer->handle), "ask for peer access"));
    TRY(gpu_check_access(device, other, allowed));
    TRY(cuda_check(cuda.cuDeviceGetP2PAttribute(&atomics,
                                                CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                                own, peer->handle),
                   "ask about a link between GPUs"));
    *link = atomics ? DEVICE_LINK_FABRIC : DEVICE_LINK_BUS;
    if (!in_process)
        return RDL_OK;
    CUDA_RETURN(cuda_enter_relaxed(device), enable_access(peer), "enable peer access");
}

static const device_ops ops = {
    .activate = activate,
    .as_current = as_current,
    .reach_peer = reach_peer,
    .alloc = cuda_alloc,
    .alloc_for_peers = cuda_alloc,
    .free = cuda_free,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .describe = cuda_describe,
    .locate = cuda_locate,
    .export_memory = cuda_export_memory,
    .open_memory = cuda_open_memory,
    .close_memory = cuda_close_memory,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
    .stream_synchronize = cuda_stream_synchronize,
    .stream_state = cuda_stream_state,
    .event_create = cuda_event_create,
    .event_destroy = cuda_event_destroy,
    .event_record = cuda_event_record,
    .event_wait = cuda_event_wait,
    .event_query = cuda_event_query,
    .graph_record = cuda_graph_record,
    .graph_wait = cuda_graph_wait,
    .graph_hold = cuda_graph_hold,
    .copy = cuda_copy,
    .copy_now = cuda_copy_now,
    .signal = cuda_signal,
    .launch_team = cuda_launch_team,
    .launch_exchange = cuda_launch_exchange,
    .kernel_compile = cuda_kernel_compile,
    .kernel_load = cuda_kernel_load,
    .kernel_unload = cuda_kernel_unload,
    .kernel_fit = cuda_kernel_fit,
    .kernel_launch = cuda_kernel_launch,
    .stream_query = cuda_stream_query,
};

static cuda_gpu gpus[DEVICE_MAX_ORDINALS];
static device_list list;

/* An attribute that the driver does not know is 0. */
static int attribute(const cuda_gpu *gpu, CUdevice_attribute which)
{
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, which, gpu->handle) == CUDA_SUCCESS ? value : 0;
}

static void read_attributes(cuda_gpu *gpu)
{
    rdl_device_info *info = &gpu->device.info;
    info->capability_major = attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    info->capability_minor = attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    info->multiprocessors = attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    /* A persistent kernel needs its blocks to run together, and its queues in host memory. */
    info->persistent_kernels = attribute(gpu, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) &&
                               attribute(gpu, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
    (void)snprintf(info->architecture, sizeof info->architecture, "sm_%d%d", info->capability_major,
                   info->capability_minor);
}

static CUresult identify(cuda_gpu *gpu, int ordinal)
{
    rdl_device_info *info = &gpu->device.info;
    *info = (rdl_device_info){.struct_size = sizeof *info, .kind = RDL_DEVICE_CUDA};
    info->ordinal = ordinal;
    size_t memory_bytes = 0;
    CUuuid uuid;
    CUresult result = cuda.cuDeviceGet(&gpu->handle, ordinal);
    if (result == CUDA_SUCCESS)
        result = cuda.cuDeviceGetName(info->name, sizeof info->name, gpu->handle);
    if (result == CUDA_SUCCESS)
        result = cuda.cuDeviceTotalMem(&memory_bytes, gpu->handle);
    /* This version tells the instances of a partitioned GPU apart. */
    if (result == CUDA_SUCCESS)
        result = cuda.cuDeviceGetUuid_v2(&uuid, gpu->handle);
    if (result != CUDA_SUCCESS)
        return result;
    info->memory_bytes = memory_bytes;
    memcpy(gpu->device.uuid, uuid.bytes, sizeof gpu->device.uuid);
    read_attributes(gpu);
    gpu->device.ops = &ops;
    (void)pthread_mutex_init(&gpu->activation.lock, NULL);
    return CUDA_SUCCESS;
}

/* Ordinals are CUDA's own, so the list ends before a GPU that does not answer. */
static void find_gpus(void)
{
    if (!cuda_open_driver(list.absence, sizeof list.absence))
        return;
    int count = 0;
    CUresult result = cuda.cuDeviceGetCount(&count);
    for (int i = 0; i < count && i < DEVICE_MAX_ORDINALS && result == CUDA_SUCCESS; i++) {
        result = identify(&gpus[i], i);
        if (result == CUDA_SUCCESS)
            list.devices[list.count++] = &gpus[i].device;
    }
    if (list.count == 0)
        (void)snprintf(list.absence, sizeof list.absence, "the NVIDIA driver offers no GPU (%s)",
                       cuda_result_name(result == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : result));
}

const device_list *cuda_devices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_gpus);
    return &list;
}
