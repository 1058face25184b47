/* The part of HIP's interface that Roundel uses, so that building needs no ROCm. It is what ROCm 5,
 * 6 and 7 have in common. tests/hip/declarations.cpp holds every line against the real headers. */
#ifndef ROUNDEL_DEVICE_HIP_API_H
#define ROUNDEL_DEVICE_HIP_API_H

#include <stddef.h>

/* X(ours, theirs, value) */
#define EACH_HIP_CONSTANT(X)                                                                       \
    X(HIP_OK, hipSuccess, 0)                                                                       \
    X(HIP_INVALID_VALUE, hipErrorInvalidValue, 1)                                                  \
    X(HIP_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                                                   \
    X(HIP_NO_DEVICE, hipErrorNoDevice, 100)                                                        \
    X(HIP_NOT_FOUND, hipErrorNotFound, 500)                                                        \
    X(HIP_NOT_READY, hipErrorNotReady, 600)                                                        \
    X(HIP_PEER_IS_ENABLED, hipErrorPeerAccessAlreadyEnabled, 704)                                  \
    X(HIP_FINE_GRAINED, hipDeviceMallocFinegrained, 1)                                             \
    X(HIP_DEVICE_MAPS_HOST_MEMORY, hipDeviceAttributeCanMapHostMemory, 3)                          \
    X(HIP_DEVICE_COOPERATES, hipDeviceAttributeCooperativeLaunch, 10)                              \
    X(HIP_DEVICE_MAJOR, hipDeviceAttributeComputeCapabilityMajor, 23)                              \
    X(HIP_DEVICE_MINOR, hipDeviceAttributeComputeCapabilityMinor, 61)                              \
    X(HIP_DEVICE_MULTIPROCESSORS, hipDeviceAttributeMultiprocessorCount, 63)                       \
    X(HIP_DEVICE_SHARED_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock, 74)                      \
    X(HIP_KERNEL_THREADS, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                             \
    X(HIP_KERNEL_SHARED_BYTES, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                            \
    X(HIP_ASK_HOST_POINTER, HIP_POINTER_ATTRIBUTE_HOST_POINTER, 4)                                 \
    X(HIP_ASK_BUFFER_ID, HIP_POINTER_ATTRIBUTE_BUFFER_ID, 7)                                       \
    X(HIP_ASK_MANAGED, HIP_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                        \
    X(HIP_ASK_ORDINAL, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                    \
    X(HIP_PIN_PORTABLE, hipHostRegisterPortable, 1)                                                \
    X(HIP_PIN_MAPPED, hipHostRegisterMapped, 2)                                                    \
    X(HIP_NON_BLOCKING, hipStreamNonBlocking, 1)                                                   \
    X(HIP_UNTIMED, hipEventDisableTiming, 2)                                                       \
    X(HIP_COPY_ANY, hipMemcpyDefault, 4)                                                           \
    X(HIP_NOT_CAPTURED, hipStreamCaptureStatusNone, 0)                                             \
    X(HIP_CAPTURE_RELAXED, hipStreamCaptureModeRelaxed, 2)

#define HIP_CONSTANT(ours, theirs, value) ours = (value),
enum {
    EACH_HIP_CONSTANT(HIP_CONSTANT)
};
#undef HIP_CONSTANT

/* hipIpcMemLazyEnablePeerAccess, the one flag that opening a handle takes. Early ROCm 5 has it as
 * 0. */
enum {
    HIP_OPEN_LAZILY = 1
};

/* HSA_AMD_LINK_INFO_TYPE_XGMI, which HIP passes on from a header that is not its own. */
enum {
    HIP_LINK_XGMI = 4
};

#define HIP_PER_THREAD_STREAM ((void *)2)

typedef struct hip_handle {
    char bytes[64];
} hip_handle;

typedef struct hip_uuid {
    char bytes[16];
} hip_uuid;

/* ROCm 6 changed hipDeviceProp_t, and named the function for the new one. Only the architecture is
 * read from it, since no other call tells that. */
#define HIP_NEW_PROPERTIES "hipGetDevicePropertiesR0600"
enum {
    HIP_PROPERTIES_ROOM = 4096,
    HIP_OLD_ARCHITECTURE_AT = 396,
    HIP_NEW_ARCHITECTURE_AT = 1160
};

#define HIP_GRID unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned

/* X(result, name, parameters...). An enumeration is an int here, and a handle a void pointer. */
#define EACH_HIP_FUNCTION(X)                                                                       \
    X(int, hipDeviceCanAccessPeer, int *, int, int)                                                \
    X(int, hipDeviceEnablePeerAccess, int, unsigned)                                               \
    X(int, hipDeviceGetAttribute, int *, int, int)                                                 \
    X(int, hipDeviceGetName, char *, int, int)                                                     \
    X(int, hipDeviceGetPCIBusId, char *, int, int)                                                 \
    X(int, hipDeviceGetStreamPriorityRange, int *, int *)                                          \
    X(int, hipDeviceGetUuid, hip_uuid *, int)                                                      \
    X(int, hipDeviceTotalMem, size_t *, int)                                                       \
    X(int, hipDrvPointerGetAttributes, unsigned, int *, void **, void *)                           \
    X(int, hipEventCreateWithFlags, void **, unsigned)                                             \
    X(int, hipEventDestroy, void *)                                                                \
    X(int, hipEventQuery, void *)                                                                  \
    X(int, hipEventRecord, void *, void *)                                                         \
    X(int, hipExtGetLinkTypeAndHopCount, int, int, unsigned *, unsigned *)                         \
    X(int, hipExtMallocWithFlags, void **, size_t, unsigned)                                       \
    X(int, hipFree, void *)                                                                        \
    X(int, hipFuncGetAttribute, int *, int, void *)                                                \
    X(int, hipGetDevice, int *)                                                                    \
    X(int, hipGetDeviceCount, int *)                                                               \
    X(const char *, hipGetErrorName, int)                                                          \
    X(int, hipGetLastError, void)                                                                  \
    X(int, hipHostGetDevicePointer, void **, void *, unsigned)                                     \
    X(int, hipHostRegister, void *, size_t, unsigned)                                              \
    X(int, hipHostUnregister, void *)                                                              \
    X(int, hipIpcCloseMemHandle, void *)                                                           \
    X(int, hipIpcGetMemHandle, hip_handle *, void *)                                               \
    X(int, hipIpcOpenMemHandle, void **, hip_handle, unsigned)                                     \
    X(int, hipMalloc, void **, size_t)                                                             \
    X(int, hipMemGetAddressRange, void **, size_t *, void *)                                       \
    X(int, hipMemcpyAsync, void *, const void *, size_t, int, void *)                              \
    X(int, hipModuleGetFunction, void **, void *, const char *)                                    \
    X(int, hipModuleLaunchKernel, void *, HIP_GRID, void *, void **, void **)                      \
    X(int, hipModuleLoadData, void **, const void *)                                               \
    X(int, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)         \
    X(int, hipModuleUnload, void *)                                                                \
    X(int, hipSetDevice, int)                                                                      \
    X(int, hipStreamCreateWithPriority, void **, unsigned, int)                                    \
    X(int, hipStreamDestroy, void *)                                                               \
    X(int, hipStreamIsCapturing, void *, int *)                                                    \
    X(int, hipStreamQuery, void *)                                                                 \
    X(int, hipStreamSynchronize, void *)                                                           \
    X(int, hipStreamWaitEvent, void *, void *, unsigned)                                           \
    X(int, hipThreadExchangeStreamCaptureMode, int *)

/* This came with ROCm 5.5. */
#define EACH_NEWER_HIP_FUNCTION(X)                                                                 \
    X(int, hipModuleLaunchCooperativeKernel, void *, HIP_GRID, void *, void **)

#endif
