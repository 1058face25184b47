/* Finding devices by kind and ordinal. */
#include "base/error.h"
#include "base/sized.h"
#include "device/backend.h"

static const char *const kind_names[] = {"cpu", "cuda", "hip"};

static const device_list *devices_of(rdl_device_kind kind)
{
    static const device_list unknown = {.absence = "there is no such kind of device"};
    switch (kind) {
    case RDL_DEVICE_CPU:
        return cpu_devices();
    case RDL_DEVICE_CUDA:
        return cuda_devices();
    case RDL_DEVICE_HIP:
        return hip_devices();
    }
    return &unknown;
}

const char *device_absence(rdl_device_kind kind)
{
    const device_list *list = devices_of(kind);
    return list->count == 0 ? list->absence : NULL;
}

int rdl_device_count(rdl_device_kind kind)
{
    return devices_of(kind)->count;
}

rdl_status rdl_device_get(rdl_device_kind kind, int ordinal, rdl_device **device)
{
    REQUIRE(device, "rdl_device_get: `device` is NULL");
    *device = NULL;
    REQUIRE((unsigned)kind <= RDL_DEVICE_HIP, "rdl_device_get: %d is no kind of device", (int)kind);
    REQUIRE(ordinal >= 0, "rdl_device_get: the ordinal %d is negative", ordinal);
    const device_list *list = devices_of(kind);
    if (list->count == 0)
        return error_set(RDL_UNSUPPORTED, "no %s device: %s", kind_names[kind], list->absence);
    REQUIRE(ordinal < list->count, "there is no %s device %d: the ordinals are 0 to %d",
            kind_names[kind], ordinal, list->count - 1);
    *device = list->devices[ordinal];
    return RDL_OK;
}

rdl_status rdl_device_get_info(const rdl_device *device, rdl_device_info *info)
{
    REQUIRE(device && info, "rdl_device_get_info: `%s` is NULL", device ? "info" : "device");
    return sized_write(info, &device->info, sizeof *info, "rdl_device_info");
}
