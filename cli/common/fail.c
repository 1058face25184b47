#include "common/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *program_name = "roundel";

/* One write a line, so that the messages of several ranks do not interleave. */
static void write_line(const char *format, va_list values)
{
    char text[1024];
    (void)vsnprintf(text, sizeof text, format, values);
    (void)fflush(stdout);
    dprintf(STDERR_FILENO, "%s: %s\n", program_name, text);
}

#define WRITE_LINE(format)                                                                         \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        write_line(format, values);                                                                \
        va_end(values);                                                                            \
    } while (0)

void complain(const char *format, ...)
{
    WRITE_LINE(format);
}

/* _exit(), because exit handlers would pull libraries from under the threads that still run. */
void fail(const char *format, ...)
{
    WRITE_LINE(format);
    _exit(1);
}

void refuse(const char *format, ...)
{
    WRITE_LINE(format);
    _exit(2);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail("out of memory for %zu items of %zu bytes", count, size);
    return memory;
}

void finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write the output: %s", strerror(errno));
}
