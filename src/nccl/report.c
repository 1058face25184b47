#include "report.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* NCCL has one text for the whole process, and PyTorch reads on one thread what another caused. A
 * thread's own error comes first, though, so that ranks which are threads each get theirs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char latest[REPORT_TEXT_BYTES];
static _Thread_local char own[REPORT_TEXT_BYTES];
static _Thread_local bool own_is_unread;

static void free_the_lock(void)
{
    (void)pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void survive_forks(void)
{
    (void)pthread_atfork(NULL, NULL, free_the_lock);
}

debug_level report_level(void)
{
    static const char *const names[] = {"none", "version", "warn", "info", "trace"};
    const char *wanted = getenv("NCCL_DEBUG");
    for (debug_level level = DEBUG_NONE; wanted && level <= DEBUG_TRACE; level++)
        if (strcasecmp(wanted, names[level]) == 0)
            return level;
    return DEBUG_NONE;
}

void report_line(debug_level level, const char *format, ...)
{
    if (report_level() < level)
        return;
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) >= 0) {
        (void)fprintf(stderr, "roundel: %s\n", line);
        free(line);
    }
    va_end(arguments);
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(own, sizeof own, format, arguments);
    va_end(arguments);
    own_is_unread = true;
    (void)pthread_mutex_lock(&lock);
    bool is_news = strcmp(latest, own) != 0; /* a watchdog meets the same error at every poll */
    memcpy(latest, own, sizeof latest);
    (void)pthread_mutex_unlock(&lock);
    if (is_news)
        report_line(DEBUG_WARN, "NCCL WARN %s", own);
}

/* Never above ncclRemoteError: 2.28 has no code for a timeout, and CuPy no name for one. */
static ncclResult_t code_for(rdl_status status)
{
    switch (status) {
    case RDL_INVALID_ARGUMENT:
        return ncclInvalidArgument;
    case RDL_INVALID_USAGE:
    case RDL_UNSUPPORTED:
    case RDL_MISMATCH:
        return ncclInvalidUsage;
    case RDL_OUT_OF_MEMORY:
    case RDL_SYSTEM_ERROR:
        return ncclSystemError;
    case RDL_DEVICE_ERROR:
        return ncclUnhandledCudaError;
    case RDL_PEER_LOST:
    case RDL_TIMEOUT:
    case RDL_ABORTED:
    case RDL_REVOKED:
        return ncclRemoteError;
    default:
        return ncclInternalError;
    }
}

ncclResult_t report_failure(rdl_status status)
{
    return report(code_for(status), "%s", rdl_last_error());
}

void outcome_keep(outcome *kept, ncclResult_t result)
{
    if (result == ncclSuccess || kept->result != ncclSuccess)
        return;
    kept->result = result;
    memcpy(kept->text, own, sizeof own);
}

ncclResult_t outcome_report(const outcome *kept)
{
    return kept->result == ncclSuccess ? ncclSuccess : report(kept->result, "%s", kept->text);
}

EXPORT(const char *, ncclGetLastError, ncclComm_t comm)
{
    (void)comm;
    if (!own_is_unread) {
        (void)pthread_mutex_lock(&lock);
        memcpy(own, latest, sizeof own);
        (void)pthread_mutex_unlock(&lock);
    }
    own_is_unread = false;
    return own;
}

#define SEE_MORE " (NCCL_DEBUG=WARN prints the cause)"

EXPORT(const char *, ncclGetErrorString, ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = ("the CUDA driver reported an error" SEE_MORE),
        [ncclSystemError] = ("system error" SEE_MORE),
        [ncclInternalError] = ("internal error in Roundel" SEE_MORE),
        [ncclInvalidArgument] = ("invalid argument" SEE_MORE),
        [ncclInvalidUsage] = ("invalid usage" SEE_MORE),
        [ncclRemoteError] = ("a rank died, aborted or timed out" SEE_MORE),
        [ncclInProgress] = "the operation is in progress",
    };
    return (unsigned)result <= ncclInProgress ? texts[result] : "unknown result code";
}

/* NCCL_DEBUG is read at each use, so these have nothing to reset. */
EXPORT(void, ncclResetDebugInit, void)
{
}

EXPORT(void, ncclResetDebugInitInternal, void)
{
}
