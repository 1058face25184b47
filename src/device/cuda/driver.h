/* NVIDIA's driver, opened at run time, so that the library loads on machines without one. */
#ifndef ROUNDEL_DEVICE_CUDA_DRIVER_H
#define ROUNDEL_DEVICE_CUDA_DRIVER_H

#include <cuda.h>

#include <roundel/roundel.h>

/* cuda.h renames some of these to their versioned symbols, in the fields and at each use alike. */
#define EACH_DRIVER_FUNCTION(X)                                                                    \
    X(cuCtxEnablePeerAccess)                                                                       \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetP2PAttribute)                                                                     \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventRecordWithFlags)                                                                      \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuGetErrorString)                                                                            \
    X(cuGraphRetainUserObject)                                                                     \
    X(cuInit)                                                                                      \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuLaunchCooperativeKernel)                                                                   \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemcpyAsync)                                                                               \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamBatchMemOp)                                                                          \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetCaptureInfo_v2)                                                                   \
    X(cuStreamGetId)                                                                               \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuUserObjectCreate)

/* Every driver since 11.3 has these two, but not every cuda.h declares them by these names. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device);
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes, size_t *node_count);

typedef struct cuda_driver {
#define DECLARE_FIELD(name) __typeof__(name) *name;
    EACH_DRIVER_FUNCTION(DECLARE_FIELD)
#undef DECLARE_FIELD
} cuda_driver;

/* Filled by cuda_open_driver(), and constant from then on. */
extern cuda_driver cuda;

/* Loads and initialises the driver, or writes why it cannot. Call it once. */
bool cuda_open_driver(char *absence, size_t capacity);

/* Such as "CUDA_ERROR_NO_DEVICE". */
const char *cuda_result_name(CUresult result);

rdl_status cuda_failure(CUresult result, const char *action) __attribute__((cold));

/* `action` completes "cannot ...". */
static inline rdl_status cuda_check(CUresult result, const char *action)
{
    return __builtin_expect(result == CUDA_SUCCESS, 1) ? RDL_OK : cuda_failure(result, action);
}

#endif
