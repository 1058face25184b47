/* A TEST DOUBLE of NVIDIA's driver and runtime. It only notes the calls that it gets. */
#ifndef ROUNDEL_TESTS_NCCL_YIELD_DOUBLE_H
#define ROUNDEL_TESTS_NCCL_YIELD_DOUBLE_H

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

typedef struct double_stream {
    bool capturing;
    bool is_stale; /* the driver will not say whether it is capturing */
    bool refuses_writes;
    bool refuses_records;
    char calls[128];
    uint32_t *word; /* of the latest write or wait */
    uint32_t value;
} double_stream;

EXPORTED void double_note(double_stream *stream, const char *call);

EXPORTED int cuThreadExchangeStreamCaptureMode(int *mode);

EXPORTED int cudaEventRecord(void *event, double_stream *stream);
EXPORTED int cudaEventRecordWithFlags(void *event, double_stream *stream, unsigned flags);
EXPORTED int cudaStreamWaitEvent(double_stream *stream, void *event, unsigned flags);
EXPORTED int cudaEventDestroy(void *event);

#endif
