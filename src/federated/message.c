#include "federated/message.h"

#include <string.h>

#include "federated.pb-c.h"

enum {
    PAYLOAD_FIELD = 3,
    LONGEST_VARINT = 10
};

typedef struct packer {
    ProtobufCBuffer base;
    envelope *out;
} packer;

/* Stands for every payload while its message is packed, and is never read. */
static uint8_t gap_marker;

static void append(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *from)
{
    envelope *out = ((packer *)buffer)->out;
    if (from == &gap_marker) {
        out->gap = out->length;
        return;
    }
    memcpy(out->bytes + out->length, from, bytes);
    out->length += bytes;
}

static void pack(const ProtobufCMessage *message, envelope *out)
{
    out->gap = out->length = GRPC_PREFIX_BYTES;
    packer p = {{append}, out};
    grpc_write_prefix(out->bytes, protobuf_c_message_pack_to_buffer(message, &p.base));
}

void message_encode_request(const request *r, envelope *out)
{
    Wire__Request m = WIRE__REQUEST__INIT;
    m.sequence = r->sequence;
    m.rank = r->rank;
    m.payload = (ProtobufCBinaryData){r->payload_bytes, &gap_marker};
    m.type_or_root = r->type_or_root;
    m.op = r->op;
    m.signature = r->signature;
    m.note = (char *)r->note;
    m.scalar = r->scalar;
    m.world_size = r->world_size;
    m.resuming = r->resuming;
    m.code = (int32_t)r->code;
    pack(&m.base, out);
}

void message_encode_reply(size_t payload_bytes, envelope *out)
{
    Wire__Reply m = WIRE__REPLY__INIT;
    m.payload = (ProtobufCBinaryData){payload_bytes, &gap_marker};
    pack(&m.base, out);
}

void message_encode_notice(const notice *n, envelope *out)
{
    int32_t awaited[FEDERATED_MAX_RANKS];
    Wire__Notice m = WIRE__NOTICE__INIT;
    m.started = n->started;
    m.sequence = n->sequence;
    m.grace = n->grace;
    m.max_payload = n->max_payload;
    m.awaited = awaited;
    for (int rank = 0; rank < FEDERATED_MAX_RANKS; rank++)
        if (n->awaited[rank])
            awaited[m.n_awaited++] = rank;
    pack(&m.base, out);
}

typedef struct reader {
    const uint8_t *at;
    const uint8_t *end;
} reader;

static bool read_varint(reader *r, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < LONGEST_VARINT && r->at < r->end; i++) {
        *value |= (uint64_t)(*r->at & 0x7f) << (7 * i);
        if (*r->at++ < 0x80)
            return true;
    }
    return false;
}

/* Steps over one field. `bytes` is the length of its contents, with which it ends. */
static bool skip_field(reader *r, uint64_t *key, uint64_t *bytes)
{
    uint64_t number = 0;
    if (!read_varint(r, key))
        return false;
    uint64_t type = *key & 7;
    *bytes = type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 0;
    bool known = *bytes > 0 || (type == PROTOBUF_C_WIRE_TYPE_VARINT && read_varint(r, &number)) ||
                 (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && read_varint(r, bytes));
    if (!known || *bytes > (uint64_t)(r->end - r->at))
        return false;
    r->at += *bytes;
    return true;
}

static grpc_code malformed(void)
{
    return grpc_error(GRPC_INVALID_ARGUMENT, "the message is malformed or truncated");
}

/* protobuf-c would copy the payload, so it gets a message of the other fields alone. */
static grpc_code lift_payload(reader r, request *out, uint8_t *rest, size_t *rest_bytes)
{
    for (int fields = 0; r.at < r.end; fields++) {
        const uint8_t *start = r.at;
        uint64_t key = 0;
        uint64_t bytes = 0;
        if (!skip_field(&r, &key, &bytes))
            return malformed();
        bool is_payload = key == (PAYLOAD_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        size_t kept = is_payload ? 0 : (size_t)(r.at - start);
        if (*rest_bytes + kept > MESSAGE_MOST_FIELD_BYTES || fields == MESSAGE_MOST_FIELD_BYTES)
            return grpc_error(GRPC_INVALID_ARGUMENT,
                              "the fields beside the payload take more than %d bytes",
                              MESSAGE_MOST_FIELD_BYTES);
        memcpy(rest + *rest_bytes, start, kept);
        *rest_bytes += kept;
        if (is_payload) {
            out->payload = (const char *)r.at - bytes;
            out->payload_bytes = bytes;
        }
    }
    return GRPC_OK;
}

grpc_code message_decode_request(const uint8_t *message, size_t bytes, request *out)
{
    uint8_t rest[MESSAGE_MOST_FIELD_BYTES];
    size_t rest_bytes = 0;
    out->payload = NULL;
    out->payload_bytes = 0;
    if (bytes > 0)
        GRPC_TRY(lift_payload((reader){message, message + bytes}, out, rest, &rest_bytes));
    Wire__Request *m = wire__request__unpack(NULL, rest_bytes, rest);
    if (!m)
        return malformed();
    out->sequence = m->sequence;
    out->rank = m->rank;
    out->type_or_root = m->type_or_root;
    out->op = m->op;
    out->signature = m->signature;
    out->scalar = m->scalar;
    out->world_size = m->world_size;
    out->resuming = m->resuming;
    out->code = (uint32_t)m->code <= GRPC_LAST_CODE ? (grpc_code)m->code : GRPC_UNKNOWN;
    grpc_clean_text((const uint8_t *)m->note, strlen(m->note), out->note, sizeof out->note);
    wire__request__free_unpacked(m, NULL);
    return GRPC_OK;
}

grpc_code message_decode_notice(const uint8_t *message, size_t bytes, notice *out)
{
    Wire__Notice *m =
        bytes <= MESSAGE_MOST_NOTICE_BYTES ? wire__notice__unpack(NULL, bytes, message) : NULL;
    if (!m)
        return malformed();
    *out = (notice){m->started, m->sequence, m->grace, m->max_payload, {false}};
    bool sound = m->grace >= 0 && m->max_payload <= MESSAGE_MOST_PAYLOAD_BYTES;
    for (size_t i = 0; i < m->n_awaited && sound; i++)
        if ((sound = (uint32_t)m->awaited[i] < FEDERATED_MAX_RANKS))
            out->awaited[m->awaited[i]] = true;
    wire__notice__free_unpacked(m, NULL);
    return sound ? GRPC_OK : malformed();
}
