#include "double.h"

int cudaEventRecord(void *event, double_stream *stream)
{
    double_note(stream, "record" MAJOR);
    return !event || stream->refuses_records ? 400 : 0;
}

int cudaEventRecordWithFlags(void *event, double_stream *stream, unsigned flags)
{
    double_note(stream, flags ? "flagged" : "unflagged");
    return cudaEventRecord(event, stream);
}

int cudaStreamWaitEvent(double_stream *stream, void *event, unsigned flags)
{
    double_note(stream, "wait" MAJOR);
    return event ? (int)flags : 400;
}

int cudaEventDestroy(void *event)
{
    return event ? 0 : 400;
}
