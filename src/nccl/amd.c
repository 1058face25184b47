/* What makes the library librccl. */
#include "calls.h"
#include "gpu.h"
#include "rccl.h"

const struct gpu_vendor gpu_vendor = {
    RDL_DEVICE_HIP, {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, "hipGetDevice"};

EXPORT(ncclResult_t, ncclAllToAll, const void *send, void *recv, size_t count, ncclDataType_t type,
       ncclComm_t comm, cudaStream_t stream)
{
    return calls_all_to_all(send, recv, count, type, comm, stream);
}

EXPORT(ncclResult_t, ncclAllToAllv, const void *send, const size_t *send_counts,
       const size_t *send_offsets, void *recv, const size_t *recv_counts,
       const size_t *recv_offsets, ncclDataType_t type, ncclComm_t comm, cudaStream_t stream)
{
    return calls_all_to_all_v(send, send_counts, send_offsets, recv, recv_counts, recv_offsets,
                              type, comm, stream);
}
