/* What the device tests share. Each program is run as: PROGRAM cpu|cuda [PATTERN OF TEST NAMES]. */
#ifndef ROUNDEL_TESTS_DEVICE_RIG_H
#define ROUNDEL_TESTS_DEVICE_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "device/device.h"

/* The first device of the chosen kind, activated, and a stream on it. */
extern rdl_device *device;
extern rdl_stream stream;

/* Exits with 77 if the machine has no such device. */
void rig_start(int argc, char **argv);

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != RDL_OK)                                                                      \
            fail_msg("%s: %s", #call, rdl_last_error());                                           \
    } while (0)

void synchronize(void);

/* Whether the stream reaches its present end within the time. */
bool drains_within(int64_t duration);

/* Zeroed host memory that the device reaches. */
typedef struct pinned {
    void *host;
    uint64_t address;
} pinned;

pinned pinned_create(size_t bytes);
void pinned_destroy(pinned memory);

/* Device memory, and on the host what it should hold. A test takes its buffers from it, uploads,
 * does to `expected` what the kernel should do, and compares. Stray writes land between buffers. */
typedef struct field {
    uint64_t address;
    size_t bytes;
    size_t used;
    unsigned char *expected;
    unsigned char *found;
} field;

field field_create(size_t bytes);
void field_destroy(field *f);

/* The offset of a new buffer of random bytes, `skew` bytes past a multiple of 256. */
size_t field_take(field *f, size_t bytes, size_t skew);

void field_upload(const field *f);
void field_download(field *f);

/* Fails the test, with `context`, unless `found` is as expected. */
void field_compare(const field *f, const char *context);

#endif
