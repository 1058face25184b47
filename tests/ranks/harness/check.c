#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "board.h"

static _Thread_local int this_rank = -1;

void become_rank(int index)
{
    this_rank = index;
}

void set_context(const char *format, ...)
{
    va_list arguments;
    if (this_rank < 0)
        return;
    va_start(arguments, format);
    (void)vsnprintf(board->run.contexts[this_rank], sizeof *board->run.contexts, format, arguments);
    va_end(arguments);
}

/* The first verdict stands, since later ones mostly follow from it. The parent ends all ranks. */
static _Noreturn void give_verdict(verdict outcome, const char *message)
{
    verdict none = VERDICT_NONE;
    if (atomic_compare_exchange_strong(&board->run.verdict, &none, VERDICT_WRITING)) {
        (void)snprintf(board->run.message, sizeof board->run.message, "%s", message);
        board->run.verdict = outcome;
    }
    for (;;)
        pause();
}

void skip_test(const char *reason)
{
    give_verdict(VERDICT_SKIPPED, reason);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char cause[1024];
    char message[sizeof board->run.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (this_rank < 0)
        (void)snprintf(message, sizeof message, "%s:%d: a helper thread: %s", file, line, cause);
    else
        (void)snprintf(message, sizeof message, "%s:%d: rank %d: %s\n%s", file, line, this_rank,
                       cause, board->run.contexts[this_rank]);
    give_verdict(VERDICT_FAILED, message);
}

void check_equal(const char *file, int line, const char *what, intmax_t actual, intmax_t expected)
{
    if (actual != expected)
        fail_at(file, line, "%s is %jd, not %jd", what, actual, expected);
}

void check_at_most(const char *file, int line, const char *what, intmax_t actual, intmax_t most)
{
    if (actual > most)
        fail_at(file, line, "%s is %jd, above %jd", what, actual, most);
}

void check_status(const char *file, int line, const char *call, rdl_status actual,
                  rdl_status expected)
{
    if (actual != expected)
        fail_at(file, line, "%s gave \"%s\", not \"%s\" (last error: %s)", call,
                rdl_status_text(actual), rdl_status_text(expected), rdl_last_error());
}

void check_contains(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_at(file, line, "\"%s\" lacks \"%s\"", text, part);
}
