/* What this build is, and what it can do on this machine. */
#include "device/device.h"
#include "reduce/reduce.h"

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *rdl_version(void)
{
    return VERSION_TEXT(RDL_VERSION_MAJOR, RDL_VERSION_MINOR, RDL_VERSION_PATCH);
}

typedef struct feature {
    const char *name;
    bool available;
    const char *detail;
} feature;

static feature device_feature(const char *name, rdl_device_kind kind)
{
    const char *absence = device_absence(kind);
    return (feature){name, !absence, absence ? absence : "collectives in stream order"};
}

static feature feature_at(size_t index)
{
    switch (index) {
    case 0:
        return (feature){"vector unit", true, reduce_unit_at(0)->name};
    case 1:
        return (feature){"transport shm", true, "shared memory between the ranks of one host"};
    case 2:
        return (feature){"transport tcp", false, "this version runs on one host"};
    case 3:
        return device_feature("cuda", RDL_DEVICE_CUDA);
    case 4:
        return device_feature("hip", RDL_DEVICE_HIP);
    default:
        return (feature){.name = NULL};
    }
}

bool rdl_feature_at(size_t index, const char **name, bool *available, const char **detail)
{
    feature f = feature_at(index);
    if (!f.name)
        return false;
    if (name)
        *name = f.name;
    if (available)
        *available = f.available;
    if (detail)
        *detail = f.detail;
    return true;
}
