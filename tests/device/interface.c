/* What device.h promises of every back end, the kernels aside. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "rig.h"

#define HANDLE_VARIABLE "DEVICE_TEST_HANDLE"

static char **arguments;

static void hold_stream_at(pinned flag, uint64_t bits)
{
    device_signal hold = {DEVICE_WAIT_ANY_BIT, flag.address, bits};
    assert_ok(device->ops->signal(device, &hold, 1, stream));
}

static void a_wait_ends_on_either_half(void **state)
{
    (void)state;
    pinned memory = pinned_create(sizeof(kernel_flag));
    kernel_flag *flag = memory.host;
    for (int half = 0; half < 2; half++) {
        *flag = (kernel_flag){.value = SEAT_ARRIVED};
        hold_stream_at(memory, SEAT_RELEASED | KERNEL_FLAG_ABORTED);
        bool early = drains_within(30 * MILLISECOND);
        __atomic_store_n(half ? &flag->aborted : &flag->value, half ? 1 : SEAT_RELEASED,
                         __ATOMIC_RELEASE);
        assert_false(early);
        assert_true(drains_within(10 * SECOND));
    }
    pinned_destroy(memory);
}

static void a_full_batch_writes_each_width(void **state)
{
    (void)state;
    pinned memory = pinned_create(DEVICE_MAX_SIGNALS * sizeof(uint64_t));
    uint64_t *words = memory.host;
    device_signal signals[DEVICE_MAX_SIGNALS];
    for (uint64_t i = 0; i < DEVICE_MAX_SIGNALS; i++) {
        words[i] = UINT64_MAX;
        signals[i] = (device_signal){i % 2 ? DEVICE_WRITE_32 : DEVICE_WRITE_64,
                                     memory.address + i * sizeof *words, i << 32 | i};
    }
    assert_ok(device->ops->signal(device, signals, DEVICE_MAX_SIGNALS, stream));
    synchronize();
    for (uint64_t i = 0; i < DEVICE_MAX_SIGNALS; i++)
        assert_int_equal(words[i], (i % 2 ? UINT64_MAX : i) << 32 | i);
    assert_int_equal(device->ops->signal(device, signals, 0, stream), RDL_INVALID_ARGUMENT);
    pinned_destroy(memory);
}

static void an_event_holds_another_stream(void **state)
{
    (void)state;
    pinned memory = pinned_create(2 * sizeof(uint64_t));
    uint32_t *words = memory.host;
    rdl_stream other = NULL;
    device_event *event = NULL;
    bool passed = false;
    assert_ok(device->ops->stream_create(device, &other));
    assert_ok(device->ops->event_create(device, &event));
    assert_ok(device->ops->event_query(device, event, &passed));
    assert_true(passed);

    hold_stream_at(memory, 1);
    assert_ok(device->ops->event_record(device, event, stream));
    assert_ok(device->ops->event_wait(device, event, other));
    device_signal mark = {DEVICE_WRITE_32, memory.address + 2 * sizeof *words, 7};
    assert_ok(device->ops->signal(device, &mark, 1, other));
    clock_sleep(30 * MILLISECOND);
    uint32_t early = __atomic_load_n(&words[2], __ATOMIC_ACQUIRE);
    __atomic_store_n(&words[0], 1, __ATOMIC_RELEASE);
    assert_ok(device->ops->stream_synchronize(device, other));
    assert_int_equal(early, 0);
    assert_int_equal(words[2], 7);

    device->ops->event_destroy(device, event);
    assert_ok(device->ops->stream_destroy(device, other));
    pinned_destroy(memory);
}

static uint64_t id_of(rdl_stream handle)
{
    device_stream_state found;
    assert_ok(device->ops->stream_state(device, handle, &found));
    assert_true(found.capture == 0 && !found.thread_bound);
    return found.id;
}

static void streams_have_ids_of_their_own(void **state)
{
    (void)state;
    if (device->info.kind != RDL_DEVICE_HIP)
        assert_int_equal(id_of(stream), id_of(stream));
    assert_int_not_equal(id_of(stream), id_of(NULL));
    uint64_t earlier = id_of(stream);
    for (int i = 0; i < 4; i++) {
        rdl_stream fresh = NULL;
        assert_ok(device->ops->stream_create(device, &fresh));
        assert_int_not_equal(id_of(fresh), earlier);
        earlier = id_of(fresh);
        assert_ok(device->ops->stream_destroy(device, fresh));
    }
}

static void allocations_are_described(void **state)
{
    (void)state;
    uint64_t earlier = 0;
    for (int i = 0; i < 3; i++) {
        void *memory = NULL;
        device_pointer found;
        assert_ok(device->ops->alloc(device, 1 << 20, &memory));
        device->ops->describe(device, (char *)memory + 1001, &found);
        assert_int_equal(found.kind, DEVICE_MEMORY_OWN);
        assert_true(found.exportable);
        assert_int_equal(found.address, (uintptr_t)memory + 1001);
        assert_int_equal(found.base, (uintptr_t)memory);
        assert_int_equal(found.bytes, 1 << 20);
        assert_int_not_equal(found.id, earlier);
        earlier = found.id;
        assert_ok(device->ops->free(device, memory));
    }
}

static void pins_are_counted(void **state)
{
    (void)state;
    pinned memory = pinned_create(sizeof(uint64_t));
    uint64_t again = 0;
    assert_ok(device->ops->pin(device, memory.host, (size_t)sysconf(_SC_PAGESIZE), &again));
    assert_int_equal(again, memory.address);
    assert_ok(device->ops->unpin(device, memory.host));
    device_signal mark = {DEVICE_WRITE_64, memory.address, 7};
    assert_ok(device->ops->signal(device, &mark, 1, stream));
    synchronize();
    assert_int_equal(*(uint64_t *)memory.host, 7);
    pinned_destroy(memory);
}

/* The second process of the next test. */
static rdl_status increment_shared_word(const char *digits)
{
    device_handle handle;
    REQUIRE(strlen(digits) == 2 * sizeof handle.bytes, "the handle is short");
    for (size_t i = 0; i < sizeof handle.bytes; i++) {
        const char pair[] = {digits[2 * i], digits[2 * i + 1], 0};
        handle.bytes[i] = (unsigned char)strtoul(pair, NULL, 16);
    }
    uint64_t base = 0;
    uint64_t word = 0;
    uint64_t other = 0; /* as if of another communicator */
    TRY(device->ops->open_memory(device, &handle, &other));
    TRY(device->ops->open_memory(device, &handle, &base));
    TRY(device->ops->close_memory(device, other));
    TRY(device->ops->copy_now(device, (uintptr_t)&word, base, sizeof word));
    word++;
    TRY(device->ops->copy_now(device, base, (uintptr_t)&word, sizeof word));
    return device->ops->close_memory(device, base);
}

static void another_process_maps_exported_memory(void **state)
{
    (void)state;
    void *memory = NULL;
    uint64_t word = 41;
    device_handle handle;
    assert_ok(device->ops->alloc(device, 4096, &memory));
    assert_ok(device->ops->copy_now(device, (uintptr_t)memory, (uintptr_t)&word, sizeof word));
    assert_ok(device->ops->export_memory(device, (uintptr_t)memory, &handle));

    char digits[2 * sizeof handle.bytes + 1];
    for (size_t i = 0; i < sizeof handle.bytes; i++)
        (void)snprintf(digits + 2 * i, 3, "%02x", handle.bytes[i]);
    assert_int_equal(setenv(HANDLE_VARIABLE, digits, 1), 0);
    pid_t child;
    int ending = -1;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);

    assert_ok(device->ops->copy_now(device, (uintptr_t)&word, (uintptr_t)memory, sizeof word));
    assert_int_equal(word, 42);
    assert_ok(device->ops->free(device, memory));
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    arguments = argv;
    const char *digits = getenv(HANDLE_VARIABLE);
    if (digits) {
        rdl_status status = increment_shared_word(digits);
        if (status != RDL_OK)
            (void)fprintf(stderr, "%s\n", rdl_last_error());
        return status;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_ends_on_either_half),
        cmocka_unit_test(a_full_batch_writes_each_width),
        cmocka_unit_test(an_event_holds_another_stream),
        cmocka_unit_test(streams_have_ids_of_their_own),
        cmocka_unit_test(allocations_are_described),
        cmocka_unit_test(pins_are_counted),
        cmocka_unit_test(another_process_maps_exported_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
