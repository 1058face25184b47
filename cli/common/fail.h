/* How the programs give up: one line on standard error, then the process ends. Any thread may. */
#ifndef ROUNDEL_CLI_FAIL_H
#define ROUNDEL_CLI_FAIL_H

#include <stddef.h>

#include <roundel/roundel.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Starts every message, as in "roundel bench". */
extern const char *program_name;

void complain(const char *format, ...) PRINTF_LIKE(1);

/* The work went wrong: status 1. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);

/* The command line is wrong: status 2. */
_Noreturn void refuse(const char *format, ...) PRINTF_LIKE(1);

static inline void must(rdl_status status)
{
    if (status != RDL_OK)
        fail("%s", rdl_last_error());
}

/* Zeroed memory, never NULL. */
void *allocate(size_t count, size_t size);

/* Fails if standard output could not take what was printed. */
void finish_output(void);

#endif
