#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_BYTES];

#define SEE_SETTINGS "`roundel info` lists the environment variables that bear on it"

static const char *const status_texts[] = {
    [RDL_OK] = "no error",
    [RDL_INVALID_ARGUMENT] = "invalid argument",
    [RDL_INVALID_USAGE] = "invalid usage",
    [RDL_UNSUPPORTED] = "not supported by this build or machine",
    [RDL_OUT_OF_MEMORY] = "out of memory",
    [RDL_SYSTEM_ERROR] = ("system error; " SEE_SETTINGS),
    [RDL_DEVICE_ERROR] = "the device's driver reported an error",
    [RDL_PEER_LOST] = "a rank was lost",
    [RDL_TIMEOUT] = "timed out",
    [RDL_MISMATCH] = "ranks disagree",
    [RDL_ABORTED] = "the communicator was aborted",
    [RDL_INTERNAL_ERROR] = "internal error in Roundel",
    [RDL_NAME_IN_USE] = "the name is in use",
    [RDL_NOT_FOUND] = "nothing has that name",
    [RDL_HANDLER_FAILED] = "an actor's handler failed",
    [RDL_BAD_CHECKPOINT] = "the checkpoint is damaged, or does not fit",
    [RDL_REVOKED] = "the communicator was revoked",
};

const char *rdl_status_text(rdl_status status)
{
    if ((size_t)status >= sizeof status_texts / sizeof *status_texts)
        return "unknown status";
    return status_texts[status];
}

const char *rdl_last_error(void)
{
    return last_error;
}

void error_note(const char *format, ...)
{
    char text[ERROR_TEXT_BYTES]; /* an argument may be the previous error */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
}

void error_note_errno(const char *format, ...)
{
    int cause = errno;
    char doing[ERROR_TEXT_BYTES / 2];
    char buffer[96];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(doing, sizeof doing, format, arguments);
    va_end(arguments);
    error_note("%s: %s (%sROUNDEL_LOG=info shows more; " SEE_SETTINGS ")", doing,
               strerror_r(cause, buffer, sizeof buffer),
               cause == EMFILE ? "raise `ulimit -n`: start-up takes a few files a rank; " : "");
}
