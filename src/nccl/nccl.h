/* Enough of NCCL's interface to build the library, and its clients, without the CUDA toolkit. */
#ifndef ROUNDEL_NCCL_NCCL_H
#define ROUNDEL_NCCL_NCCL_H

#include "types.h"

#include "functions.h"

#endif
