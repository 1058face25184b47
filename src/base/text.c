#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/wait.h"

enum {
    MOST_RUNS_LISTED = 16
};

void text_append(char *text, size_t capacity, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

int text_append_ranks(char *text, size_t capacity, const bool *listed, int size)
{
    int count = 0;
    for (int rank = 0; rank < size; rank++)
        count += listed[rank];
    int runs = 0;
    for (int rank = 0; rank < size; rank++) {
        if (!listed[rank])
            continue;
        if (runs == MOST_RUNS_LISTED) {
            text_append(text, capacity, " and others, %d in all", count);
            break;
        }
        const char *lead = count == 1 ? "rank " : "ranks ";
        text_append(text, capacity, "%s%d", runs++ ? ", " : lead, rank);
        int last = rank;
        while (last + 1 < size && listed[last + 1])
            last++;
        if (last - rank >= 2) {
            text_append(text, capacity, "-%d", last);
            rank = last;
        }
    }
    return count;
}

void text_append_duration(char *text, size_t capacity, int64_t nanoseconds)
{
    if (nanoseconds % SECOND == 0)
        text_append(text, capacity, "%jd s", (intmax_t)(nanoseconds / SECOND));
    else
        text_append(text, capacity, "%jd ms", (intmax_t)(nanoseconds / MILLISECOND));
}
