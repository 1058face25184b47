/* What this build is, and what it can do on this machine. */
#include "device/device.h"
#include "federated/client.h"
#include "join/net/network.h"
#include "link/fabric.h"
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

#define IN_STREAM_ORDER "collectives in stream order"

static feature feature_unless(const char *name, const char *absence, const char *detail)
{
    return (feature){name, !absence, absence ? absence : detail};
}

static feature feature_at(size_t index)
{
    switch (index) {
    case 0:
        return (feature){"vector unit", true, reduce_unit_at(0)->name};
    case 1:
        return (feature){"transport shm", true, "shared memory between the ranks of one host"};
    case 2:
        return feature_unless("transport tcp", network_absence(), "IPv4 and IPv6, and TLS 1.3");
    case 3:
        return feature_unless("transport fabric",
                              network_absence() ? network_absence() : fabric_absence(),
                              "libfabric");
    case 4:
        return feature_unless("cuda", device_absence(RDL_DEVICE_CUDA), IN_STREAM_ORDER);
    case 5:
        return feature_unless("hip", device_absence(RDL_DEVICE_HIP), IN_STREAM_ORDER);
    case 6:
        return feature_unless("federated", federated_absence(), "a gRPC server and client");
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
