/* Enough of NCCL's interface to build the library, and its clients, without the CUDA toolkit. */
#ifndef ROUNDEL_NCCL_NCCL_H
#define ROUNDEL_NCCL_NCCL_H

#include "types.h"

#include "functions.h"

/* Ours alone. As a configuration's `netName`, these put a rank on host memory, or on the cpu device
 * whose ordinal follows, whatever GPUs there are. */
#define NCCL_NET_OF_HOST "roundel-host"
#define NCCL_NET_OF_CPU "roundel-cpu-"

/* As its `commName`, this says that the nccl back end is the client. */
#define NCCL_NAME_OF_BACKEND "roundel-backend"

#endif
