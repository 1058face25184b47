#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"

void log_line(log_level threshold, log_level level, int rank, const char *format, ...)
{
    if (level > threshold)
        return;
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* One write a line, so that the lines of several ranks do not mix. */
    const char *label = level == LOG_WARN ? "warning: " : "";
    if (rank < 0)
        (void)fprintf(stderr, "roundel: %s%s\n", label, text);
    else
        (void)fprintf(stderr, "roundel[%d]: %s%s\n", rank, label, text);
}
