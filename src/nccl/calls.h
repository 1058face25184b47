/* Calls for which NCCL has no name, and RCCL has. */
#ifndef ROUNDEL_NCCL_CALLS_H
#define ROUNDEL_NCCL_CALLS_H

#include "nccl.h"

ncclResult_t calls_all_to_all(const void *send, void *recv, size_t count, ncclDataType_t type,
                              ncclComm_t comm, cudaStream_t stream);
ncclResult_t calls_all_to_all_v(const void *send, const size_t *send_counts,
                                const size_t *send_offsets, void *recv, const size_t *recv_counts,
                                const size_t *recv_offsets, ncclDataType_t type, ncclComm_t comm,
                                cudaStream_t stream);

#endif
