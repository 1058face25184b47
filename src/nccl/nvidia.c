/* What makes the library libnccl. */
#include "gpu.h"

const struct gpu_vendor gpu_vendor = {RDL_DEVICE_CUDA, {"libcuda.so.1"}, "cuCtxGetDevice"};
