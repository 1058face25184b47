/* Values as people type them. Letter case and surrounding white space never matter. Each parser
 * returns false, and leaves its result alone, unless the whole text is one value that fits.
 * This module needs nothing else of the library's, so that the program can share it. */
#ifndef ROUNDEL_BASE_PARSE_H
#define ROUNDEL_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool parse_integer(const char *text, int64_t least, int64_t most, int64_t *value);

/* "4096", "64K", "64 KiB", "1.5mb". As in nccl-tests, every unit is a power of 1,024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "90" (seconds), "250ms", "1.5 s", "30min", "2h", or "never", which gives INT64_MAX. */
bool parse_duration(const char *text, int64_t *nanoseconds);

/* on, true, yes or 1; off, false, no or 0. */
bool parse_switch(const char *text, bool *on);

/* "node7", "node7:29500", "fd00::7", "[fd00::7]:29500" or "tcp://node7:29500". The host loses its
 * brackets, and must fit `capacity`. Without a port, `port` stays as it is. */
bool parse_endpoint(const char *text, char *host, size_t capacity, uint16_t *port);

/* Whether `text` spells `name`, taking no notice of '-', '_' and spaces. */
bool parse_is_name(const char *text, const char *name);

bool parse_is_blank(const char *text);

#endif
