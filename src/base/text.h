/* Pieces of error messages. Each writer cuts its text short to fit. */
#ifndef ROUNDEL_BASE_TEXT_H
#define ROUNDEL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Appends "rank 2" or "ranks 1, 3-5" for those of `size` ranks that are `listed`, if any. Returns
 * how many there are. */
int text_append_ranks(char *text, size_t capacity, const bool *listed, int size);

void text_append_duration(char *text, size_t capacity, int64_t nanoseconds);

#endif
