/* The required behaviours of the public device calls. */
#include <stdlib.h>
#include <string.h>

#include "reduce/inputs.h"
#include "rig.h"

static void check_description(rdl_device_kind kind, int ordinal)
{
    rdl_device *listed = NULL;
    rdl_device_info info = {.struct_size = sizeof info};
    assert_ok(rdl_device_get(kind, ordinal, &listed));
    assert_ok(rdl_device_get_info(listed, &info));
    assert_int_equal(info.kind, kind);
    assert_int_equal(info.ordinal, ordinal);
    assert_true(info.name[0] && info.architecture[0]);
    assert_true(info.memory_bytes > 0 && info.multiprocessors > 0);
    assert_true(info.persistent_kernels);
    if (kind == RDL_DEVICE_CUDA)
        assert_int_equal(strtol(info.architecture + strlen("sm_"), NULL, 10),
                         10 * info.capability_major + info.capability_minor);
}

static void device_list_describes_each_device(void **state)
{
    (void)state;
    int count = rdl_device_count(device->info.kind);
    assert_true(count > 0);
    for (int ordinal = 0; ordinal < count; ordinal++)
        check_description(device->info.kind, ordinal);
}

static void device_list_refuses_bad_ordinals(void **state)
{
    (void)state;
    rdl_device *listed = device;
    assert_int_equal(rdl_device_get(device->info.kind, -1, &listed), RDL_INVALID_ARGUMENT);
    assert_null(listed);
    assert_int_equal(rdl_device_get(device->info.kind, 999, &listed), RDL_INVALID_ARGUMENT);
    assert_non_null(strstr(rdl_last_error(), "999"));
}

static void device_list_says_why_a_kind_is_absent(void **state)
{
    (void)state;
    for (rdl_device_kind kind = RDL_DEVICE_CUDA; kind <= RDL_DEVICE_HIP; kind++) {
        rdl_device *listed = NULL;
        if (rdl_device_count(kind) > 0) {
            assert_null(device_absence(kind));
            continue;
        }
        assert_int_equal(rdl_device_get(kind, 0, &listed), RDL_UNSUPPORTED);
        assert_true(strlen(device_absence(kind)) > 0);
        assert_non_null(strstr(rdl_last_error(), device_absence(kind)));
    }
}

static void device_prepare_reports_the_stack(void **state)
{
    (void)state;
    size_t unknown = 0;
    assert_ok(rdl_device_prepare("no such architecture", 48 << 10, &unknown));
    const char *architectures[] = {
        "sm_80", "sm_90", "sm_100", "gfx906", "gfx90a", "gfx942", device->info.architecture};
    for (size_t i = 0; i < sizeof architectures / sizeof architectures[0]; i++) {
        size_t stack = SIZE_MAX;
        assert_ok(rdl_device_prepare(architectures[i], 48 << 10, &stack));
        assert_in_range(stack, 1, unknown);
        assert_ok(rdl_device_prepare(architectures[i], 48 << 10, NULL));
    }
    assert_int_equal(rdl_device_prepare(NULL, 48 << 10, NULL), RDL_INVALID_ARGUMENT);
}

static void check_least_budget(const char *architecture)
{
    assert_int_equal(rdl_device_prepare(architecture, 1, NULL), RDL_SYSTEM_ERROR);
    const char *need = strstr(rdl_last_error(), "need ");
    assert_non_null(need);
    size_t bytes = strtoul(need + strlen("need "), NULL, 10);
    assert_ok(rdl_device_prepare(architecture, bytes, NULL));
    assert_int_equal(rdl_device_prepare(architecture, bytes - 1, NULL), RDL_SYSTEM_ERROR);
}

static void device_prepare_refuses_a_small_budget(void **state)
{
    (void)state;
    check_least_budget("sm_90");
    check_least_budget("gfx906");
}

static void device_buffers_keep_their_bytes(void **state)
{
    (void)state;
    for (size_t bytes = 64; bytes <= 64 << 20; bytes *= 16) {
        uint64_t *written = malloc(bytes);
        uint64_t *read = calloc(1, bytes);
        assert_true(written && read);
        for (size_t i = 0; i < bytes / sizeof *written; i++)
            written[i] = random_bits();
        rdl_buffer *buffer = NULL;
        assert_ok(rdl_buffer_create(device, bytes, &buffer));
        assert_int_equal(rdl_buffer_size(buffer), bytes);
        assert_non_null(rdl_buffer_address(buffer));
        assert_ok(rdl_buffer_write(buffer, 0, written, bytes));
        assert_ok(rdl_buffer_read(buffer, 0, read, bytes));
        assert_true(memcmp(read, written, bytes) == 0);
        assert_ok(rdl_buffer_read(buffer, bytes - 3, read, 3));
        assert_memory_equal(read, (char *)written + bytes - 3, 3);
        assert_ok(rdl_buffer_destroy(buffer));
        free(written);
        free(read);
    }
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)rdl_buffer_address(*(rdl_buffer *const *)left);
    uintptr_t b = (uintptr_t)rdl_buffer_address(*(rdl_buffer *const *)right);
    return (a > b) - (a < b);
}

static void device_buffers_do_not_overlap(void **state)
{
    (void)state;
    rdl_buffer *buffers[1000];
    for (int i = 0; i < 1000; i++)
        assert_ok(rdl_buffer_create(device, 4096, &buffers[i]));
    qsort(buffers, 1000, sizeof buffers[0], by_address);
    for (int i = 1; i < 1000; i++)
        assert_true((uintptr_t)rdl_buffer_address(buffers[i - 1]) + 4096 <=
                    (uintptr_t)rdl_buffer_address(buffers[i]));
    for (int i = 0; i < 1000; i++)
        assert_ok(rdl_buffer_destroy(buffers[i]));
}

static void device_buffers_refuse_copies_past_the_end(void **state)
{
    (void)state;
    char bytes[65] = {0};
    rdl_buffer *buffer = NULL;
    assert_ok(rdl_buffer_create(device, 64, &buffer));
    assert_ok(rdl_buffer_write(buffer, 64, bytes, 0));
    assert_int_equal(rdl_buffer_write(buffer, 0, bytes, 65), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_buffer_read(buffer, 1, bytes, 64), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_buffer_read(buffer, SIZE_MAX, bytes, 2), RDL_INVALID_ARGUMENT);
    assert_ok(rdl_buffer_destroy(buffer));
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_list_describes_each_device),
        cmocka_unit_test(device_list_refuses_bad_ordinals),
        cmocka_unit_test(device_list_says_why_a_kind_is_absent),
        cmocka_unit_test(device_prepare_reports_the_stack),
        cmocka_unit_test(device_prepare_refuses_a_small_budget),
        cmocka_unit_test(device_buffers_keep_their_bytes),
        cmocka_unit_test(device_buffers_do_not_overlap),
        cmocka_unit_test(device_buffers_refuse_copies_past_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
