/* Handlers on a GPU. A lane is a stream. */
#include <stdio.h>
#include <stdlib.h>

#include "actor/runner.h"

#define QUOTE(text) #text
#define QUOTE_EXPANDED(text) QUOTE(text)

/* The build embeds these, so that source compiles where no header is installed. */
#define EACH_HEADER(X)                                                                             \
    X(roundel, "")                                                                                 \
    X(actor, "")                                                                                   \
    X(handler, "")                                                                                 \
    X(amdgcn, "engine/")                                                                           \
    X(cuda, "engine/")                                                                             \
    X(fold, "engine/")                                                                             \
    X(hip, "engine/")                                                                              \
    X(kernel, "engine/")                                                                           \
    X(layout, "engine/")                                                                           \
    X(loop, "engine/")                                                                             \
    X(post, "engine/")                                                                             \
    X(seat, "engine/")                                                                             \
    X(team, "engine/")

#define DECLARE_HEADER(name, folder) extern const char header_##name[];
#define HEADER_NAME(name, folder) "roundel/" folder #name ".h",
#define HEADER_TEXT(name, folder) header_##name,
EACH_HEADER(DECLARE_HEADER)

/* A compiler at run time has no C library, though it knows size_t, memcpy() and the mathematics.
 * Before ROCm 7, hiprtc has the 64-bit types too, as `long long`. */
static const char integers[] =
    "#pragma once\n"
    "#ifdef __HIP__\n"
    "typedef long long int64_t; typedef unsigned long long uint64_t;\n"
    "#else\n"
    "typedef long int64_t; typedef unsigned long uint64_t;\n"
    "#endif\n"
    "typedef signed char int8_t; typedef short int16_t; typedef int int32_t;"
    "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;"
    "typedef unsigned long uintptr_t;\n";

/* hiprtc refuses a header without text. */
static const char nothing[] = "\n";

static const char *const header_names[] = {EACH_HEADER(HEADER_NAME) "stdint.h", "stdbool.h",
                                           "stddef.h", "string.h", "math.h"};
static const char *const header_texts[] = {EACH_HEADER(HEADER_TEXT) integers, nothing, nothing,
                                           nothing, nothing};

static rdl_status load_image(handler *h, const char *name, const void *image, size_t bytes)
{
    rdl_device *device = h->runtime->site->device;
    char symbol[2 * RDL_NAME_BYTES];
    (void)snprintf(symbol, sizeof symbol, QUOTE_EXPANDED(RDL_KERNEL_NAME()) "%s", name);
    rdl_status status = device->ops->kernel_load(device, image, bytes, symbol, &h->kernel);
    if (status == RDL_NOT_FOUND)
        error_note("the code has no RDL_HANDLER(%s), or was built with another version's headers",
                   name);
    return status;
}

static rdl_status load(handler *h, const rdl_handler_code *code)
{
    TRY(check_name(code->name, "a handler for a GPU"));
    REQUIRE(code->image || code->source, "a handler for a GPU needs an `image` or a `source`");
    if (code->image)
        return load_image(h, code->name, code->image, code->image_bytes);

    rdl_device *device = h->runtime->site->device;
    device_source source = {.name = code->name,
                            .text = code->source,
                            .header_count = sizeof header_names / sizeof *header_names,
                            .header_names = header_names,
                            .header_texts = header_texts,
                            .options = code->compile_options};
    void *image = NULL;
    size_t bytes = 0;
    char *log = NULL;
    rdl_status status = device->ops->kernel_compile(device, &source, &image, &bytes, &log);
    if (log && code->log)
        (void)snprintf(code->log, code->log_bytes, "%s", log);
    if (status == RDL_OK)
        status = load_image(h, code->name, image, bytes);
    free(image);
    free(log);
    return status;
}

static void unload(handler *h)
{
    rdl_device *device = h->runtime->site->device;
    device->ops->kernel_unload(device, h->kernel);
}

static rdl_status fit(const handler *h, device_shape shape, uint32_t *blocks)
{
    rdl_device *device = h->runtime->site->device;
    return device->ops->kernel_fit(device, h->kernel, shape, blocks);
}

static rdl_status open_lane(unit *u)
{
    rdl_device *device = site_of(u)->device;
    return device->ops->stream_create(device, &u->lane);
}

static rdl_status start(unit *u)
{
    rdl_device *device = site_of(u)->device;
    return device->ops->kernel_launch(device, u->handler->kernel, u->shape, &u->lease, u->lane);
}

static rdl_status query(unit *u, bool *idle)
{
    rdl_device *device = site_of(u)->device;
    return device->ops->stream_query(device, u->lane, idle);
}

static void close_lane(unit *u)
{
    rdl_device *device = site_of(u)->device;
    (void)device->ops->stream_destroy(device, u->lane);
}

const runner gpu_runner = {128, load, unload, fit, open_lane, start, query, close_lane};
