/* The public calls on buffers: device memory that knows its bounds. */
#include <stdlib.h>

#include "base/error.h"
#include "device/device.h"

struct rdl_buffer {
    rdl_device *device;
    void *address;
    size_t bytes;
};

rdl_status rdl_buffer_create(rdl_device *device, size_t bytes, rdl_buffer **buffer)
{
    REQUIRE(buffer, "rdl_buffer_create: `buffer` is NULL");
    *buffer = NULL;
    REQUIRE(device, "rdl_buffer_create: `device` is NULL");
    TRY(device->ops->activate(device));
    rdl_buffer *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory("a buffer");
    *made = (rdl_buffer){.device = device, .bytes = bytes};
    /* An empty buffer still has an address of its own. */
    rdl_status status = device->ops->alloc(device, bytes ? bytes : 1, &made->address);
    if (status == RDL_OK)
        *buffer = made;
    else
        free(made);
    return status;
}

rdl_status rdl_buffer_destroy(rdl_buffer *buffer)
{
    if (!buffer)
        return RDL_OK;
    rdl_status status = buffer->device->ops->free(buffer->device, buffer->address);
    free(buffer);
    return status;
}

size_t rdl_buffer_size(const rdl_buffer *buffer)
{
    return buffer ? buffer->bytes : 0;
}

void *rdl_buffer_address(const rdl_buffer *buffer)
{
    return buffer ? buffer->address : NULL;
}

static rdl_status check_copy(const char *call, const rdl_buffer *buffer, size_t offset,
                             const void *host, size_t bytes)
{
    REQUIRE(buffer, "%s: `buffer` is NULL", call);
    REQUIRE(host || bytes == 0, "%s: the host address is NULL", call);
    REQUIRE(offset <= buffer->bytes && bytes <= buffer->bytes - offset,
            "%s: %zu bytes at offset %zu go past the end of a buffer of %zu", call, bytes, offset,
            buffer->bytes);
    return RDL_OK;
}

rdl_status rdl_buffer_write(rdl_buffer *buffer, size_t offset, const void *from, size_t bytes)
{
    TRY(check_copy(__func__, buffer, offset, from, bytes));
    return buffer->device->ops->copy_now(buffer->device, (uintptr_t)buffer->address + offset,
                                         (uintptr_t)from, bytes);
}

rdl_status rdl_buffer_read(const rdl_buffer *buffer, size_t offset, void *to, size_t bytes)
{
    TRY(check_copy(__func__, buffer, offset, to, bytes));
    return buffer->device->ops->copy_now(buffer->device, (uintptr_t)to,
                                         (uintptr_t)buffer->address + offset, bytes);
}
