/* The messages of federated.proto, to and from bytes, by protobuf-c. No payload is ever copied: an
 * encoder leaves a gap for it, and a decoder points into the message. The decoders are pure
 * functions of bytes, which may come from anyone. */
#ifndef ROUNDEL_FEDERATED_MESSAGE_H
#define ROUNDEL_FEDERATED_MESSAGE_H

#include "federated/grpc.h"

enum {
    FEDERATED_MAX_RANKS = 1024,
    MESSAGE_MOST_FIELD_BYTES = 1024, /* of a request, its payload aside */
    MESSAGE_MOST_NOTICE_BYTES = 64 + 2 * FEDERATED_MAX_RANKS,
    MESSAGE_MOST_PAYLOAD_BYTES = INT32_MAX - MESSAGE_MOST_FIELD_BYTES /* protobuf's own limit */
};

typedef struct request {
    uint64_t sequence;
    int32_t rank;
    const char *payload;
    size_t payload_bytes;
    int32_t type_or_root;
    int32_t op;
    uint64_t signature;
    uint64_t scalar;
    int32_t world_size;
    bool resuming;
    grpc_code code;
    char note[ERROR_TEXT_BYTES];
} request;

typedef struct notice {
    bool started;
    uint64_t sequence;
    int64_t grace;
    size_t max_payload;
    bool awaited[FEDERATED_MAX_RANKS];
} notice;

/* An encoded message with its gRPC prefix. Its payload belongs after the first `gap` bytes. */
typedef struct envelope {
    size_t gap;
    size_t length;
    uint8_t bytes[GRPC_PREFIX_BYTES + MESSAGE_MOST_NOTICE_BYTES];
} envelope;

void message_encode_request(const request *r, envelope *out);
void message_encode_reply(size_t payload_bytes, envelope *out);
void message_encode_notice(const notice *n, envelope *out);

/* These take a message without its prefix. */
grpc_code message_decode_request(const uint8_t *message, size_t bytes, request *out);
grpc_code message_decode_notice(const uint8_t *message, size_t bytes, notice *out);

#endif
