/* What RCCL has beyond NCCL's interface. A hipStream_t is a pointer, as a cudaStream_t is. */
#ifndef ROUNDEL_NCCL_RCCL_H
#define ROUNDEL_NCCL_RCCL_H

#include "nccl.h"

ncclResult_t ncclAllToAll(const void *send, void *recv, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream);

/* Counts and offsets are in elements. */
ncclResult_t ncclAllToAllv(const void *send, const size_t *send_counts, const size_t *send_offsets,
                           void *recv, const size_t *recv_counts, const size_t *recv_offsets,
                           ncclDataType_t type, ncclComm_t comm, cudaStream_t stream);

#endif
