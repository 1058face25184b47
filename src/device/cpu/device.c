/* The cpu devices, and the work that they put on streams. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "device/backend.h"
#include "device/cpu/cpu.h"
#include "device/kernels/peers.h"

typedef struct copy_arguments {
    void *to;
    const void *from;
    size_t bytes;
} copy_arguments;

typedef struct signal_arguments {
    int count;
    device_signal signals[DEVICE_MAX_SIGNALS];
} signal_arguments;

static rdl_status activate(rdl_device *device)
{
    (void)device;
    return RDL_OK;
}

static void copy_task(const void *arguments)
{
    const copy_arguments *c = arguments;
    if (c->bytes > 0)
        memmove(c->to, c->from, c->bytes);
}

static rdl_status copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                       rdl_stream stream)
{
    copy_arguments arguments = {(void *)to, (const void *)from, bytes};
    return cpu_enqueue(device, stream, copy_task, &arguments, sizeof arguments);
}

static rdl_status copy_now(rdl_device *device, uint64_t to, uint64_t from, size_t bytes)
{
    (void)device;
    copy_task(&(copy_arguments){(void *)to, (const void *)from, bytes});
    return RDL_OK;
}

static uint32_t orders[2];

void cpu_order_give(cpu_order order)
{
    __atomic_fetch_add(&orders[order], 1, __ATOMIC_RELEASE);
}

void cpu_order_take(cpu_order order)
{
    (void)__atomic_load_n(&orders[order], __ATOMIC_ACQUIRE);
}

/* The halves have different writers, and an acquire pairs only with a release of the same word. */
static void wait_for_any_bit(const uint32_t *halves, uint64_t bits)
{
    waiter w = waiter_start(NULL, true);
    while (!(__atomic_load_n(&halves[0], __ATOMIC_ACQUIRE) & (uint32_t)bits) &&
           !(__atomic_load_n(&halves[1], __ATOMIC_ACQUIRE) & (uint32_t)(bits >> 32)))
        waiter_pause(&w);
    cpu_order_take(CPU_ORDER_OUTPUTS);
}

/* Writes are sequentially consistent. Besides releasing the stream's earlier work, the write that
 * clears a doorbell must come before the next pass looks at the channels, or a ring is lost. */
static void signal_task(const void *arguments)
{
    const signal_arguments *batch = arguments;
    cpu_order_give(CPU_ORDER_INPUTS);
    for (int i = 0; i < batch->count; i++) {
        const device_signal *s = &batch->signals[i];
        if (s->kind == DEVICE_WRITE_32)
            __atomic_store_n((uint32_t *)s->address, (uint32_t)s->value, __ATOMIC_SEQ_CST);
        else if (s->kind == DEVICE_WRITE_64)
            __atomic_store_n((uint64_t *)s->address, s->value, __ATOMIC_SEQ_CST);
        else
            wait_for_any_bit((const uint32_t *)s->address, s->value);
    }
}

static rdl_status send_signals(rdl_device *device, const device_signal *signals, int count,
                               rdl_stream stream)
{
    REQUIRE(count >= 1 && count <= DEVICE_MAX_SIGNALS, "%d signals do not make a batch", count);
    signal_arguments batch;
    size_t bytes = (size_t)count * sizeof *signals;
    batch.count = count;
    memcpy(batch.signals, signals, bytes);
    return cpu_enqueue(device, stream, signal_task, &batch,
                       offsetof(signal_arguments, signals) + bytes);
}

static rdl_status launch_team(rdl_device *device, const team_args *args, rdl_stream stream)
{
    cpu_task *kernel = team_awaits_peers(args) ? cpu_peer_kernel : cpu_team_kernel;
    return cpu_enqueue(device, stream, kernel, args, sizeof *args);
}

static rdl_status launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream)
{
    return cpu_enqueue(device, stream, cpu_exchange_kernel, args, sizeof *args);
}

static rdl_status reach_peer(rdl_device *device, const unsigned char uuid[16], bool in_process,
                             device_link *link)
{
    (void)in_process;
    *link = memcmp(device->uuid, uuid, sizeof device->uuid) ? DEVICE_LINK_BUS : DEVICE_LINK_ITSELF;
    return RDL_OK;
}

static const device_ops ops = {
    .activate = activate,
    .reach_peer = reach_peer,
    .alloc = cpu_alloc,
    .alloc_for_peers = cpu_alloc,
    .free = cpu_free,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .describe = cpu_describe,
    .locate = cpu_describe,
    .export_memory = cpu_export_memory,
    .open_memory = cpu_open_memory,
    .close_memory = cpu_close_memory,
    .stream_create = cpu_stream_create,
    .stream_destroy = cpu_stream_destroy,
    .stream_synchronize = cpu_stream_synchronize,
    .stream_state = cpu_stream_state,
    .event_create = cpu_event_create,
    .event_destroy = cpu_event_destroy,
    .event_record = cpu_event_record,
    .event_wait = cpu_event_wait,
    .event_query = cpu_event_query,
    .copy = copy,
    .copy_now = copy_now,
    .signal = send_signals,
    .launch_team = launch_team,
    .launch_exchange = launch_exchange,
};

static rdl_device devices[CPU_DEVICES];
static device_list list;

static rdl_device_info describe_host(void)
{
    rdl_device_info info = {
        .struct_size = sizeof info,
        .kind = RDL_DEVICE_CPU,
        .persistent_kernels = true,
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
    };
    cpu_set_t cores;
    info.multiprocessors = sched_getaffinity(0, sizeof cores, &cores) == 0
                               ? CPU_COUNT(&cores)
                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
    struct utsname host;
    (void)snprintf(info.architecture, sizeof info.architecture, "%.31s",
                   uname(&host) == 0 ? host.machine : "unknown");
    return info;
}

static void make_devices(void)
{
    rdl_device_info host = describe_host();
    for (int i = 0; i < CPU_DEVICES; i++) {
        rdl_device *device = &devices[i];
        *device = (rdl_device){.ops = &ops, .info = host, .uuid = "roundel-cpu"};
        device->uuid[sizeof device->uuid - 1] = (unsigned char)i;
        device->info.ordinal = i;
        (void)snprintf(device->info.name, sizeof device->info.name, "Host processor %d", i);
        list.devices[list.count++] = device;
    }
}

const device_list *cpu_devices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, make_devices);
    return &list;
}
