/* Which device a call is for. NCCL's calls name none: they mean the thread's current one. */
#ifndef ROUNDEL_NCCL_GPU_H
#define ROUNDEL_NCCL_GPU_H

#include "report.h"

/* NULL on a machine without a GPU. */
ncclResult_t gpu_current(rdl_device **device);

#endif
