/* The cuda back end beside an application that calls the driver itself. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "rig.h"

#define QUOTE(name) #name
#define DRIVER(name, ...)                                                                          \
    assert_int_equal(((__typeof__(name) *)find_function(QUOTE(name)))(__VA_ARGS__), CUDA_SUCCESS)

static void *find_function(const char *name)
{
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    assert_non_null(function);
    return function;
}

static int enter_context(void **state)
{
    (void)state;
    CUdevice handle;
    CUcontext context;
    DRIVER(cuDeviceGet, &handle, 0);
    DRIVER(cuDevicePrimaryCtxRetain, &context, handle);
    DRIVER(cuCtxSetCurrent, context);
    return 0;
}

static void a_thread_without_a_context_stays_so(void **state)
{
    (void)state;
    DRIVER(cuCtxSetCurrent, NULL);
    pinned_destroy(pinned_create(1));
    assert_ok(device->ops->launch_team(device, &(team_args){.ranks = 1}, NULL));
    assert_ok(device->ops->stream_synchronize(device, NULL));
    CUcontext current = NULL;
    DRIVER(cuCtxGetCurrent, &current);
    assert_null(current);
}

static void expect_unexportable(uint64_t address, device_memory_kind kind, size_t bytes)
{
    device_pointer found;
    device->ops->describe(device, (void *)(address + 5), &found);
    assert_int_equal(found.kind, kind);
    assert_false(found.exportable);
    assert_int_equal(found.address, address + 5);
    if (bytes > 0)
        assert_true(found.base <= address && address + bytes <= found.base + found.bytes);
}

static void host_memory_is_pageable_until_pinned(void **state)
{
    expect_unexportable((uintptr_t)state, DEVICE_MEMORY_PAGEABLE, 0);
    void *memory = NULL;
    DRIVER(cuMemAllocHost, &memory, 4096);
    expect_unexportable((uintptr_t)memory, DEVICE_MEMORY_PINNED, 4096);
    DRIVER(cuMemFreeHost, memory);
}

static void pool_memory_is_own(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    DRIVER(cuMemAllocAsync, &address, 4096, stream);
    expect_unexportable(address, DEVICE_MEMORY_OWN, 4096);
    DRIVER(cuMemFreeAsync, address, stream);
}

static void managed_memory_is_own(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    DRIVER(cuMemAllocManaged, &address, 4096, CU_MEM_ATTACH_GLOBAL);
    expect_unexportable(address, DEVICE_MEMORY_OWN, 4096);
    DRIVER(cuMemFree, address);
}

/* A buffer may span mappings, so its bounds must not be those of one mapping. */
static void a_mapped_range_is_own(void **state)
{
    (void)state;
    CUmemLocation place = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = place};
    size_t grain = 0;
    CUdeviceptr address = 0;
    DRIVER(cuMemGetAllocationGranularity, &grain, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    DRIVER(cuMemAddressReserve, &address, 2 * grain, 0, 0, 0);
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle part;
        DRIVER(cuMemCreate, &part, grain, &kind, 0);
        DRIVER(cuMemMap, address + i * grain, grain, 0, part, 0);
        DRIVER(cuMemRelease, part);
    }
    CUmemAccessDesc access = {place, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemSetAccess, address, 2 * grain, &access, 1);
    expect_unexportable(address, DEVICE_MEMORY_OWN, 2 * grain);
    DRIVER(cuMemUnmap, address, 2 * grain);
    DRIVER(cuMemAddressFree, address, 2 * grain);
}

static device_stream_state state_of(rdl_stream handle)
{
    device_stream_state found;
    assert_ok(device->ops->stream_state(device, handle, &found));
    return found;
}

static void *read_own_default_stream(void *found)
{
    return device->ops->stream_state(device, CU_STREAM_PER_THREAD, found) == RDL_OK ? found : NULL;
}

static void default_streams_are_told_apart(void **state)
{
    (void)state;
    assert_int_equal(state_of(CU_STREAM_LEGACY).id, state_of(NULL).id);
    assert_false(state_of(CU_STREAM_LEGACY).thread_bound);
    device_stream_state mine = state_of(CU_STREAM_PER_THREAD);
    device_stream_state theirs;
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, read_own_default_stream, &theirs), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_non_null(result);
    assert_true(mine.thread_bound);
    assert_int_not_equal(mine.id, theirs.id);
    assert_int_not_equal(mine.id, state_of(NULL).id);
}

/* None of these belongs to a stream, and each would spoil a capture in the default mode. */
static void make_calls_outside_the_stream(void)
{
    field memory = field_create(4096);
    (void)field_take(&memory, 16, 0);
    field_upload(&memory);
    field_destroy(&memory);
    pinned_destroy(pinned_create(1));
    rdl_stream other = NULL;
    device_event *event = NULL;
    bool passed = false;
    assert_ok(device->ops->stream_create(device, &other));
    assert_int_equal(state_of(other).capture, 0);
    assert_ok(device->ops->event_create(device, &event));
    assert_ok(device->ops->event_record(device, event, other));
    assert_ok(device->ops->stream_synchronize(device, other));
    assert_ok(device->ops->event_query(device, event, &passed));
    device->ops->event_destroy(device, event);
    assert_ok(device->ops->stream_destroy(device, other));
}

static void a_captured_round_replays(void **state)
{
    (void)state;
    pinned memory = pinned_create(sizeof(team_table));
    team_table *table = memory.host;
    device_signal arrival = {DEVICE_WRITE_32, memory.address + offsetof(team_table, seats),
                             SEAT_ARRIVED};
    team_args barrier = {.table = memory.address, .seated = 1, .ranks = 1, .last_round = true};
    CUgraph graph;
    CUgraphExec replay;
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_int_not_equal(state_of(stream).capture, 0);
    assert_int_equal(state_of(stream).id, state_of(stream).id);
    assert_ok(device->ops->signal(device, &arrival, 1, stream));
    make_calls_outside_the_stream();
    assert_ok(device->ops->launch_team(device, &barrier, stream));
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &replay, graph, 0);
    for (uint64_t rounds = 0; rounds < 3; rounds++) {
        assert_int_equal(table->rounds, rounds);
        DRIVER(cuGraphLaunch, replay, stream);
        synchronize();
        assert_int_equal(table->seats[0].flag.value, SEAT_RELEASED);
    }
    DRIVER(cuGraphExecDestroy, replay);
    DRIVER(cuGraphDestroy, graph);
    pinned_destroy(memory);
}

#define DRIVER_TEST(name) cmocka_unit_test_setup(name, enter_context)

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(a_thread_without_a_context_stays_so),
        DRIVER_TEST(host_memory_is_pageable_until_pinned),
        DRIVER_TEST(pool_memory_is_own),
        DRIVER_TEST(managed_memory_is_own),
        DRIVER_TEST(a_mapped_range_is_own),
        DRIVER_TEST(default_streams_are_told_apart),
        DRIVER_TEST(a_captured_round_replays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
