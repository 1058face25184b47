/* A plug-in that brings a runtime of its own, as a Python extension does. */
#include "double.h"

__attribute__((destructor)) static void destroy_an_event(void)
{
    static char event;
    (void)cudaEventDestroy(&event);
}

EXPORTED int hand_over(void *event, double_stream *from, double_stream *to)
{
    int result = cudaEventRecord(event, from);
    return result ? result : cudaStreamWaitEvent(to, event, 0);
}
