/* What gRPC adds to HTTP/2: method paths, a prefix before each message, and a status at the end.
 * These are pure functions of bytes, which may come from anyone. */
#ifndef ROUNDEL_FEDERATED_GRPC_H
#define ROUNDEL_FEDERATED_GRPC_H

#include "base/error.h"

#define GRPC_CONTENT_TYPE "application/grpc"
#define GRPC_INCARNATION_KEY "roundel-incarnation"
#define GRPC_LOST_KEY "roundel-lost"

enum {
    GRPC_PREFIX_BYTES = 5,
    GRPC_ESCAPED_TEXT_BYTES = 3 * ERROR_TEXT_BYTES
};

typedef enum grpc_method {
    METHOD_ALL_GATHER,
    METHOD_ALL_GATHER_V,
    METHOD_ALL_REDUCE,
    METHOD_BROADCAST,
    METHOD_JOIN,
    METHOD_LEAVE,
    METHOD_UNKNOWN
} grpc_method;

typedef enum grpc_code {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_LAST_CODE = 16
} grpc_code;

/* As error_set(), for functions that return what the other end is to hear. */
#define grpc_error(code, ...) (error_note(__VA_ARGS__), (grpc_code)(code))

#define GRPC_TRY(call)                                                                             \
    do {                                                                                           \
        grpc_code tried = (call);                                                                  \
        if (tried != GRPC_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

const char *grpc_method_path(grpc_method method);
const char *grpc_method_name(grpc_method method);
grpc_method grpc_method_of(const uint8_t *path, size_t bytes);

grpc_code grpc_code_of(rdl_status status);
rdl_status grpc_status_of(grpc_code code);

/* The value of grpc-status. What is not a code reads as GRPC_UNKNOWN. */
grpc_code grpc_read_code(const uint8_t *value, size_t bytes);

void grpc_write_prefix(uint8_t prefix[GRPC_PREFIX_BYTES], size_t message_bytes);

/* Refuses a message that is compressed, or longer than `most`. */
grpc_code grpc_read_prefix(const uint8_t prefix[GRPC_PREFIX_BYTES], size_t most,
                           size_t *message_bytes);

/* Text from the other end, cut to fit and with '?' for all but printable ASCII, so that it cannot
 * forge a line of a log or steer a terminal. */
void grpc_clean_text(const uint8_t *from, size_t bytes, char *text, size_t capacity);

/* The percent-encoding of grpc-message. The reader also cleans the text. */
void grpc_escape_text(const char *text, char escaped[GRPC_ESCAPED_TEXT_BYTES]);
void grpc_read_text(const uint8_t *value, size_t bytes, char text[ERROR_TEXT_BYTES]);

#endif
