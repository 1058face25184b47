#include "federated/grpc.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XGBOOST "/xgboost.collective.federated.Federated/"
#define SESSION "/roundel.federated.v1.Session/"

static const char *const paths[METHOD_UNKNOWN] = {
    [METHOD_ALL_GATHER] = XGBOOST "Allgather",
    [METHOD_ALL_GATHER_V] = XGBOOST "AllgatherV",
    [METHOD_ALL_REDUCE] = XGBOOST "Allreduce",
    [METHOD_BROADCAST] = XGBOOST "Broadcast",
    [METHOD_JOIN] = SESSION "Join",
    [METHOD_LEAVE] = SESSION "Leave",
};

/* The first match counts, in either direction. */
static const struct {
    grpc_code code;
    rdl_status status;
} meanings[] = {
    {GRPC_OK, RDL_OK},
    {GRPC_FAILED_PRECONDITION, RDL_MISMATCH},
    {GRPC_UNAVAILABLE, RDL_PEER_LOST},
    {GRPC_DEADLINE_EXCEEDED, RDL_TIMEOUT},
    {GRPC_ABORTED, RDL_ABORTED},
    {GRPC_CANCELLED, RDL_REVOKED},
    {GRPC_RESOURCE_EXHAUSTED, RDL_OUT_OF_MEMORY},
    {GRPC_UNIMPLEMENTED, RDL_UNSUPPORTED},
    {GRPC_INVALID_ARGUMENT, RDL_INVALID_USAGE},
    {GRPC_ALREADY_EXISTS, RDL_INVALID_USAGE},
    {GRPC_PERMISSION_DENIED, RDL_INVALID_USAGE},
};

const char *grpc_method_path(grpc_method method)
{
    return paths[method];
}

const char *grpc_method_name(grpc_method method)
{
    return strrchr(paths[method], '/') + 1;
}

grpc_method grpc_method_of(const uint8_t *path, size_t bytes)
{
    for (grpc_method method = 0; method < METHOD_UNKNOWN; method++)
        if (strlen(paths[method]) == bytes && memcmp(paths[method], path, bytes) == 0)
            return method;
    return METHOD_UNKNOWN;
}

grpc_code grpc_code_of(rdl_status status)
{
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
        if (meanings[i].status == status)
            return meanings[i].code;
    return GRPC_INTERNAL;
}

rdl_status grpc_status_of(grpc_code code)
{
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
        if (meanings[i].code == code)
            return meanings[i].status;
    return RDL_SYSTEM_ERROR;
}

grpc_code grpc_read_code(const uint8_t *value, size_t bytes)
{
    unsigned code = 0;
    for (size_t i = 0; i < bytes; i++) {
        code = 10 * code + (unsigned)(value[i] - '0');
        if (!isdigit(value[i]) || code > GRPC_LAST_CODE)
            return GRPC_UNKNOWN;
    }
    return bytes > 0 ? (grpc_code)code : GRPC_UNKNOWN;
}

void grpc_write_prefix(uint8_t prefix[GRPC_PREFIX_BYTES], size_t message_bytes)
{
    uint32_t length = htonl((uint32_t)message_bytes);
    prefix[0] = 0;
    memcpy(prefix + 1, &length, sizeof length);
}

grpc_code grpc_read_prefix(const uint8_t prefix[GRPC_PREFIX_BYTES], size_t most,
                           size_t *message_bytes)
{
    uint32_t length = 0;
    memcpy(&length, prefix + 1, sizeof length);
    *message_bytes = ntohl(length);
    if (prefix[0] != 0)
        return grpc_error(GRPC_UNIMPLEMENTED, "compressed messages are not supported");
    if (*message_bytes > most)
        return grpc_error(GRPC_RESOURCE_EXHAUSTED,
                          "a message of %zu bytes is over the limit of %zu", *message_bytes, most);
    return GRPC_OK;
}

static bool is_printable(unsigned char c)
{
    return c >= ' ' && c <= '~';
}

void grpc_clean_text(const uint8_t *from, size_t bytes, char *text, size_t capacity)
{
    size_t length = bytes < capacity ? bytes : capacity - 1;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(is_printable(from[i]) ? from[i] : '?');
    text[length] = '\0';
}

void grpc_escape_text(const char *text, char escaped[GRPC_ESCAPED_TEXT_BYTES])
{
    size_t length = strnlen(text, ERROR_TEXT_BYTES - 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        /* HTTP/2 forbids a space at either end of a value. */
        if (is_printable(c) && c != '%' && (c != ' ' || (i > 0 && i + 1 < length)))
            *escaped++ = (char)c;
        else
            escaped += snprintf(escaped, sizeof "%00", "%%%02X", c);
    }
    *escaped = '\0';
}

void grpc_read_text(const uint8_t *value, size_t bytes, char text[ERROR_TEXT_BYTES])
{
    uint8_t plain[ERROR_TEXT_BYTES];
    size_t length = 0;
    for (size_t i = 0; i < bytes && length < sizeof plain; i++) {
        uint8_t c = value[i];
        if (c == '%' && i + 2 < bytes && isxdigit(value[i + 1]) && isxdigit(value[i + 2])) {
            c = (uint8_t)strtoul((char[]){(char)value[i + 1], (char)value[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        plain[length++] = c;
    }
    grpc_clean_text(plain, length, text, ERROR_TEXT_BYTES);
}
