/* The public calls on streams. */
#include "base/error.h"
#include "device/device.h"

static rdl_status ready(rdl_device *device, const char *call)
{
    REQUIRE(device, "%s: `device` is NULL", call);
    return device->ops->activate(device);
}

rdl_status rdl_stream_create(rdl_device *device, rdl_stream *stream)
{
    REQUIRE(stream, "rdl_stream_create: `stream` is NULL");
    TRY(ready(device, __func__));
    return device->ops->stream_create(device, stream);
}

rdl_status rdl_stream_synchronize(rdl_device *device, rdl_stream stream)
{
    TRY(ready(device, __func__));
    return device->ops->stream_synchronize(device, stream);
}

rdl_status rdl_stream_destroy(rdl_device *device, rdl_stream stream)
{
    TRY(ready(device, __func__));
    /* As with free(NULL), so that cleaning up needs no test. The default stream lives on. */
    return stream ? device->ops->stream_destroy(device, stream) : RDL_OK;
}

rdl_status rdl_stream_copy(rdl_device *device, void *to, const void *from, size_t bytes,
                           rdl_stream stream)
{
    TRY(ready(device, __func__));
    if (bytes == 0)
        return RDL_OK;
    REQUIRE(to && from, "rdl_stream_copy: `%s` is NULL", to ? "from" : "to");
    return device->ops->copy(device, (uintptr_t)to, (uintptr_t)from, bytes, stream);
}
