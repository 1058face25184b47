/* A job's calls in the Trace Event Format, which Perfetto and chrome://tracing open. */
#ifndef ROUNDEL_CLI_TRACE_TIMELINE_H
#define ROUNDEL_CLI_TRACE_TIMELINE_H

#include <stdio.h>

#include "trace/job.h"

void timeline_write(FILE *out, const job *j);

#endif
