#include "base/parse.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* <ctype.h> and strtod() follow the program's locale, and settings must not. */

typedef struct unit {
    const char *names[5];
    uint64_t scale;
} unit;

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool parse_is_blank(const char *text)
{
    return *skip_space(text) == '\0';
}

bool parse_is_name(const char *text, const char *name)
{
    static const char ignored[] = "-_ \t\r\n";
    for (;; text++, name++) {
        text += strspn(text, ignored);
        name += strspn(name, ignored);
        if (lower(*text) != lower(*name))
            return false;
        if (*text == '\0')
            return true;
    }
}

bool parse_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || end == text || !parse_is_blank(end) || parsed < least || parsed > most)
        return false;
    *value = parsed;
    return true;
}

/* Reads digits with at most one point as `digits` / `divisor`. Returns the rest, or NULL. */
static const char *read_decimal(const char *text, uint64_t *digits, uint64_t *divisor)
{
    bool after_point = false;
    bool any = false;
    *digits = 0;
    *divisor = 1;
    for (; is_digit(*text) || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        any = true;
        if (__builtin_mul_overflow(*digits, 10, digits) ||
            __builtin_add_overflow(*digits, *text - '0', digits) ||
            (after_point && __builtin_mul_overflow(*divisor, 10, divisor)))
            return NULL;
    }
    return any ? text : NULL;
}

static bool parse_quantity(const char *text, const unit *units, size_t unit_count, uint64_t *value)
{
    uint64_t digits = 0;
    uint64_t divisor = 1;
    const char *suffix = read_decimal(skip_space(text), &digits, &divisor);
    if (!suffix || strpbrk(suffix, "-_"))
        return false;
    for (const unit *u = units; u < units + unit_count; u++) {
        for (size_t i = 0; i < sizeof u->names / sizeof *u->names && u->names[i]; i++) {
            if (!parse_is_name(suffix, u->names[i]))
                continue;
            __uint128_t scaled = (__uint128_t)digits * u->scale / divisor;
            if (scaled > INT64_MAX)
                return false;
            *value = (uint64_t)scaled;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const unit units[] = {
        {{"", "b", "byte", "bytes"}, 1},
        {{"k", "kb", "ki", "kib"}, UINT64_C(1) << 10},
        {{"m", "mb", "mi", "mib"}, UINT64_C(1) << 20},
        {{"g", "gb", "gi", "gib"}, UINT64_C(1) << 30},
        {{"t", "tb", "ti", "tib"}, UINT64_C(1) << 40},
    };
    return parse_quantity(text, units, sizeof units / sizeof *units, bytes);
}

bool parse_duration(const char *text, int64_t *nanoseconds)
{
    static const unit units[] = {
        {{"us", "\u00b5s"}, UINT64_C(1000)},
        {{"ms", "msec", "millisecond", "milliseconds"}, UINT64_C(1000000)},
        {{"", "s", "sec", "second", "seconds"}, UINT64_C(1000000000)},
        {{"m", "min", "mins", "minute", "minutes"}, UINT64_C(60000000000)},
        {{"h", "hr", "hour", "hours"}, UINT64_C(3600000000000)},
        {{"d", "day", "days"}, UINT64_C(86400000000000)},
    };
    uint64_t parsed = INT64_MAX;
    if (!parse_is_name(text, "never") && !parse_is_name(text, "inf") &&
        !parse_quantity(text, units, sizeof units / sizeof *units, &parsed))
        return false;
    *nanoseconds = (int64_t)parsed;
    return true;
}

bool parse_switch(const char *text, bool *on)
{
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", "0", "1"};
    if (strchr(text, '-'))
        return false;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (parse_is_name(text, words[i])) {
            *on = i % 2 == 1;
            return true;
        }
    }
    return false;
}

bool parse_endpoint(const char *text, char *host, size_t capacity, uint16_t *port)
{
    static const char scheme[] = "tcp://";
    text = skip_space(text);
    if (strncasecmp(text, scheme, strlen(scheme)) == 0)
        text += strlen(scheme);
    bool bracketed = *text == '[';
    bool holds_colons = bracketed || strchr(text, ':') != strrchr(text, ':');
    text += bracketed;
    size_t length = strcspn(text, holds_colons ? "[]/, \t\r\n" : ":[]/, \t\r\n");
    if (length == 0 || length >= capacity || (bracketed && text[length] != ']'))
        return false;
    const char *rest = text + length + bracketed;
    int64_t number = *port;
    if (*rest == ':' ? !parse_integer(rest + 1, 1, UINT16_MAX, &number) : !parse_is_blank(rest))
        return false;
    memcpy(host, text, length);
    host[length] = '\0';
    *port = (uint16_t)number;
    return true;
}
