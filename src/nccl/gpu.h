/* Which device a call is for. NCCL's calls name none: they mean the thread's current one. */
#ifndef ROUNDEL_NCCL_GPU_H
#define ROUNDEL_NCCL_GPU_H

#include "report.h"

/* All that libnccl and librccl do differently: nvidia.c and amd.c each define it. */
extern const struct gpu_vendor {
    rdl_device_kind kind;
    const char *drivers[4]; /* file names, ending with NULL */
    const char *get_device; /* their function that gives the thread's current ordinal */
} gpu_vendor;

/* NULL on a machine without a GPU. */
ncclResult_t gpu_current(rdl_device **device);

#endif
