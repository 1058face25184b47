#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/wait.h"
#include "reduce/inputs.h"

enum {
    GAP_BYTES = 256
};

rdl_device *device;
rdl_stream stream;

void rig_start(int argc, char **argv)
{
    static const char *const names[] = {"cpu", "cuda", "hip"};
    rdl_device_kind kind = RDL_DEVICE_CPU;
    while (argc >= 2 && kind <= RDL_DEVICE_HIP && strcmp(argv[1], names[kind]) != 0)
        kind++;
    if (argc < 2 || kind > RDL_DEVICE_HIP) {
        (void)fprintf(stderr, "usage: %s cpu|cuda|hip [PATTERN]\n", argv[0]);
        exit(2);
    }
    if (rdl_device_count(kind) == 0) {
        printf("skipped: %s\n", device_absence(kind));
        exit(77);
    }
    if (rdl_device_get(kind, 0, &device) != RDL_OK ||
        rdl_stream_create(device, &stream) != RDL_OK) {
        (void)fprintf(stderr, "%s\n", rdl_last_error());
        exit(1);
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
}

void synchronize(void)
{
    assert_ok(device->ops->stream_synchronize(device, stream));
}

bool drains_within(int64_t duration)
{
    device_event *event = NULL;
    assert_ok(device->ops->event_create(device, &event));
    assert_ok(device->ops->event_record(device, event, stream));
    bool passed = false;
    for (int64_t deadline = clock_deadline(duration); !passed && clock_now() < deadline;) {
        clock_sleep(MILLISECOND);
        assert_ok(device->ops->event_query(device, event, &passed));
    }
    device->ops->event_destroy(device, event);
    return passed;
}

pinned pinned_create(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    bytes = (bytes + page - 1) / page * page;
    pinned memory = {.host = aligned_alloc(page, bytes)};
    assert_non_null(memory.host);
    memset(memory.host, 0, bytes);
    assert_ok(device->ops->pin(device, memory.host, bytes, &memory.address));
    return memory;
}

void pinned_destroy(pinned memory)
{
    assert_ok(device->ops->unpin(device, memory.host));
    free(memory.host);
}

field field_create(size_t bytes)
{
    void *memory = NULL;
    assert_ok(device->ops->alloc(device, bytes, &memory));
    field f = {(uintptr_t)memory, bytes, 0, malloc(bytes), malloc(bytes)};
    assert_true(f.expected && f.found);
    return f;
}

void field_destroy(field *f)
{
    assert_ok(device->ops->free(device, (void *)f->address));
    free(f->expected);
    free(f->found);
}

size_t field_take(field *f, size_t bytes, size_t skew)
{
    size_t start = f->used + GAP_BYTES + skew;
    size_t end = ((start + bytes) / GAP_BYTES + 2) * GAP_BYTES;
    assert_in_range(end, 0, f->bytes);
    for (; f->used < end; f->used += sizeof(uint64_t))
        memcpy(f->expected + f->used, &(uint64_t){random_bits()}, sizeof(uint64_t));
    return start;
}

void field_upload(const field *f)
{
    assert_ok(device->ops->copy_now(device, f->address, (uintptr_t)f->expected, f->used));
}

void field_download(field *f)
{
    synchronize();
    assert_ok(device->ops->copy_now(device, (uintptr_t)f->found, f->address, f->used));
}

void field_compare(const field *f, const char *context)
{
    if (memcmp(f->found, f->expected, f->used) == 0)
        return;
    size_t at = 0;
    while (f->found[at] == f->expected[at])
        at++;
    fail_msg("%s: byte %zu of the field is 0x%02x, not 0x%02x", context, at, f->found[at],
             f->expected[at]);
}
