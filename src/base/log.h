/* Lines on standard error. By default the library prints warnings and nothing else. */
#ifndef ROUNDEL_BASE_LOG_H
#define ROUNDEL_BASE_LOG_H

typedef enum log_level {
    LOG_OFF,
    LOG_WARN,
    LOG_INFO,
    LOG_DEBUG
} log_level;

/* Prints the line if `level` is within `threshold`. A negative `rank` is left out. */
void log_line(log_level threshold, log_level level, int rank, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));

#endif
