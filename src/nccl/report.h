/* Result codes, the text behind ncclGetLastError(), and what NCCL_DEBUG prints. A failing function
 * calls report() once, and its callers pass the result on. */
#ifndef ROUNDEL_NCCL_REPORT_H
#define ROUNDEL_NCCL_REPORT_H

#include "export.h"

enum {
    REPORT_TEXT_BYTES = 640
};

typedef enum debug_level {
    DEBUG_NONE,
    DEBUG_VERSION,
    DEBUG_WARN,
    DEBUG_INFO,
    DEBUG_TRACE
} debug_level;

/* An error that is kept to be reported later, perhaps by another thread. */
typedef struct outcome {
    ncclResult_t result;
    char text[REPORT_TEXT_BYTES];
} outcome;

debug_level report_level(void);

/* Prints a line if NCCL_DEBUG is at least `level`. */
void report_line(debug_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

void report_note(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Reports the calling thread's latest error from Roundel. */
ncclResult_t report_failure(rdl_status status) __attribute__((cold));

/* Keeps `result`, with the calling thread's latest text, unless an error is already kept. */
void outcome_keep(outcome *kept, ncclResult_t result);
ncclResult_t outcome_report(const outcome *kept);

#define report(result, ...) (report_note(__VA_ARGS__), (ncclResult_t)(result))

static inline ncclResult_t result_of(rdl_status status)
{
    return __builtin_expect(status == RDL_OK, 1) ? ncclSuccess : report_failure(status);
}

#define PASS_ON(call)                                                                              \
    do {                                                                                           \
        ncclResult_t passed = (call);                                                              \
        if (passed != ncclSuccess)                                                                 \
            return passed;                                                                         \
    } while (0)

#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return report(ncclInvalidArgument, __VA_ARGS__);                                       \
    } while (0)

#endif
