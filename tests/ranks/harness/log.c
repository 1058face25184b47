#include <string.h>
#include <unistd.h>

#include "board.h"

int log_capture(void)
{
    int usual = dup(STDERR_FILENO);
    CHECK(usual >= 0 && dup2(board->log, STDERR_FILENO) >= 0);
    return usual;
}

void log_restore(int usual)
{
    CHECK(dup2(usual, STDERR_FILENO) >= 0);
    close(usual);
}

const char *logged(void)
{
    static _Thread_local char text[16 * KIB];
    ssize_t length = pread(board->log, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

void await_logged(const char *part)
{
    set_context("waiting for \"%s\" on standard error", part);
    CHECK_SOON(strstr(logged(), part));
}
