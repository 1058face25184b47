/* Compiled twice: with our declarations, and with THEIR_HEADER naming NVIDIA's. */
#include <stddef.h>

#include "facts.h"

#ifdef THEIR_HEADER
#include THEIR_HEADER
/* Our prototypes must agree with theirs for this to compile. */
#include "functions.h"
#define WHOSE(name) their_##name
#define HAS_LATER_STRUCTURES (NCCL_VERSION_CODE >= 23200)
#else
#include "nccl.h"
#define WHOSE(name) our_##name
#define HAS_LATER_STRUCTURES 1
#endif

/* clang-format off */
#define FACT(expression) {#expression, (long long)(expression)}
/* clang-format on */
#define FIELD(type, name) FACT(offsetof(type, name)), FACT(sizeof(((type *)0)->name))
#define CONFIG(name) FIELD(ncclConfig_t, name)

static const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
const void *const WHOSE(defaults) = &defaults;

/* clang-format off */
const fact WHOSE(facts)[] = {
    FACT(NCCL_UNIQUE_ID_BYTES), FACT(NCCL_SPLIT_NOCOLOR), FACT(NCCL_SHRINK_DEFAULT),
    FACT(NCCL_SHRINK_ABORT), FACT(NCCL_CONFIG_UNDEF_INT), FACT(NCCL_MAJOR),
    FACT(NCCL_VERSION(2, 8, 4)), FACT(NCCL_VERSION(2, 9, 6)), FACT(NCCL_VERSION(3, 0, 1)),
    FACT(NCCL_WIN_DEFAULT), FACT(NCCL_WIN_COLL_SYMMETRIC), FACT(NCCL_WIN_REQUIRED_ALIGNMENT),
    FACT(NCCL_CTA_POLICY_DEFAULT), FACT(NCCL_CTA_POLICY_EFFICIENCY), FACT(NCCL_CTA_POLICY_ZERO),
    FACT(sizeof(ncclUniqueId)), FACT(_Alignof(ncclUniqueId)),

    FACT(sizeof(ncclResult_t)), FACT(ncclSuccess), FACT(ncclUnhandledCudaError),
    FACT(ncclSystemError), FACT(ncclInternalError), FACT(ncclInvalidArgument),
    FACT(ncclInvalidUsage), FACT(ncclRemoteError), FACT(ncclInProgress),

    FACT(sizeof(ncclDataType_t)), FACT(ncclInt8), FACT(ncclUint8), FACT(ncclInt32),
    FACT(ncclUint32), FACT(ncclInt64), FACT(ncclUint64), FACT(ncclFloat16), FACT(ncclFloat32),
    FACT(ncclFloat64), FACT(ncclBfloat16), FACT(ncclFloat8e4m3), FACT(ncclFloat8e5m2),
    FACT(ncclNumTypes), FACT(ncclChar), FACT(ncclInt), FACT(ncclHalf), FACT(ncclFloat),
    FACT(ncclDouble),

    FACT(sizeof(ncclRedOp_t)), FACT(ncclSum), FACT(ncclProd), FACT(ncclMax), FACT(ncclMin),
    FACT(ncclAvg), FACT(ncclNumOps), FACT(ncclMaxRedOp),
    FACT(sizeof(ncclScalarResidence_t)), FACT(ncclScalarDevice), FACT(ncclScalarHostImmediate),

    CONFIG(size), CONFIG(magic), CONFIG(version), CONFIG(blocking), CONFIG(cgaClusterSize),
    CONFIG(minCTAs), CONFIG(maxCTAs), CONFIG(netName), CONFIG(splitShare), CONFIG(trafficClass),
    CONFIG(commName), CONFIG(collnetEnable), CONFIG(CTAPolicy), CONFIG(shrinkShare),
    CONFIG(nvlsCTAs), CONFIG(nChannelsPerNetPeer), CONFIG(nvlinkCentricSched),
#if HAS_LATER_STRUCTURES
    FACT(NCCL_API_MAGIC), FIELD(ncclCollConfig_t, magic),
    FIELD(ncclCollConfig_t, launchCompletionEvent),
#endif
    {NULL, 0}};
/* clang-format on */
