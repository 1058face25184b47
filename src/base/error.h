/* Error text. A failing function calls error_set() once, where the cause is known, and its callers
 * pass the status on. The text belongs to the calling thread. */
#ifndef ROUNDEL_BASE_ERROR_H
#define ROUNDEL_BASE_ERROR_H

#include <roundel/roundel.h>

enum {
    ERROR_TEXT_BYTES = 512
};

void error_note(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Describes errno after what the format says was being done. */
void error_note_errno(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Macros, so that the compiler and the analyser see which status comes back. */
#define error_set(status, ...) (error_note(__VA_ARGS__), (rdl_status)(status))
#define error_from_errno(...) (error_note_errno(__VA_ARGS__), RDL_SYSTEM_ERROR)
#define error_no_memory(what) error_set(RDL_OUT_OF_MEMORY, "out of memory for %s", what)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rdl_status tried = (call);                                                                 \
        if (__builtin_expect(tried != RDL_OK, 0))                                                  \
            return tried;                                                                          \
    } while (0)

/* Returns RDL_INVALID_ARGUMENT with the formatted text unless the condition holds. */
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (__builtin_expect(!(condition), 0))                                                     \
            return error_set(RDL_INVALID_ARGUMENT, __VA_ARGS__);                                   \
    } while (0)

#endif
