#include <stdio.h>
#include <string.h>

#include "double.h"

enum {
    RELAXED = 2,
    PORTABLE_AND_MAPPED = 3
};

static _Thread_local int capture_mode;

void double_note(double_stream *stream, const char *call)
{
    size_t used = strlen(stream->calls);
    (void)snprintf(stream->calls + used, sizeof stream->calls - used, "%s%s", used ? " " : "",
                   call);
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

EXPORTED int cuStreamIsCapturing(const double_stream *stream, int *status)
{
    *status = stream->capturing;
    return stream->is_stale;
}

EXPORTED int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    return memory && bytes && flags == PORTABLE_AND_MAPPED && capture_mode == RELAXED ? 0 : 1;
}

EXPORTED int cuMemHostGetDevicePointer_v2(void **address, void *memory, unsigned flags)
{
    *address = memory;
    return (int)flags;
}

static int note_word(double_stream *stream, const char *call, uint32_t *word, uint32_t value)
{
    double_note(stream, call);
    stream->word = word;
    stream->value = value;
    return 0;
}

EXPORTED int cuStreamWriteValue32_v2(double_stream *stream, uint32_t *word, uint32_t value,
                                     unsigned flags)
{
    return stream->refuses_writes || flags ? 1 : note_word(stream, "write", word, value);
}

EXPORTED int cuStreamWaitValue32_v2(double_stream *stream, uint32_t *word, uint32_t value,
                                    unsigned flags)
{
    return flags ? 1 : note_word(stream, "await", word, value);
}
