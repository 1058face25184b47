/* What the federated server and client read: a connection's calls, gRPC's prefixes, paths, statuses
 * and texts, and the requests and notices inside. Whatever decodes must encode, and decode the
 * same. The first byte picks where to start. */
#include <stdlib.h>
#include <string.h>

#include "federated/channel.h"
#include "federated/message.h"
#include "recorded_wire.h"

enum {
    LONGEST_MESSAGE = 1 << 16
};

static bool is_clean(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static bool read_header(const uint8_t *value, size_t bytes)
{
    char text[ERROR_TEXT_BYTES];
    char again[ERROR_TEXT_BYTES];
    char escaped[GRPC_ESCAPED_TEXT_BYTES];
    grpc_read_text(value, bytes, text);
    grpc_escape_text(text, escaped);
    grpc_read_text((const uint8_t *)escaped, strlen(escaped), again);
    CHECK(is_clean(text) && strcmp(text, again) == 0);
    grpc_code code = grpc_read_code(value, bytes);
    CHECK(code <= GRPC_LAST_CODE && (grpc_status_of(code) == RDL_OK) == (code == GRPC_OK));
    return grpc_method_of(value, bytes) != METHOD_UNKNOWN || code != GRPC_UNKNOWN;
}

/* The caller frees the result, which is `e->length + payload.size` long. */
static uint8_t *fill_gap(const envelope *e, input payload)
{
    uint8_t *whole = malloc(e->length + payload.size);
    CHECK(whole);
    memcpy(whole, e->bytes, e->gap);
    if (payload.size > 0)
        memcpy(whole + e->gap, payload.bytes, payload.size);
    memcpy(whole + e->gap + payload.size, e->bytes + e->gap, e->length - e->gap);
    return whole;
}

static bool read_request(const uint8_t *message, size_t bytes)
{
    request r;
    request again;
    envelope e;
    if (message_decode_request(message, bytes, &r) != GRPC_OK)
        return false;
    CHECK(is_clean(r.note));
    message_encode_request(&r, &e);
    uint8_t *whole = fill_gap(&e, (input){r.payload, r.payload_bytes});
    CHECK(message_decode_request(whole + GRPC_PREFIX_BYTES,
                                 e.length + r.payload_bytes - GRPC_PREFIX_BYTES,
                                 &again) == GRPC_OK);
    CHECK(again.sequence == r.sequence && again.rank == r.rank && again.op == r.op &&
          again.signature == r.signature && again.payload_bytes == r.payload_bytes);
    CHECK(r.payload_bytes == 0 || memcmp(again.payload, r.payload, r.payload_bytes) == 0);
    free(whole);
    return true;
}

static bool read_notice(const uint8_t *message, size_t bytes)
{
    notice n;
    notice again;
    envelope e;
    if (message_decode_notice(message, bytes, &n) != GRPC_OK)
        return false;
    message_encode_notice(&n, &e);
    CHECK(message_decode_notice(e.bytes + GRPC_PREFIX_BYTES, e.length - GRPC_PREFIX_BYTES,
                                &again) == GRPC_OK);
    CHECK(again.sequence == n.sequence && !memcmp(again.awaited, n.awaited, sizeof n.awaited));
    return true;
}

/* ---- Connections ---------------------------------------------------------------------------- */

typedef struct exchange {
    rpc base;
    char *message; /* exactly as long as its prefix says */
    size_t bytes;
    bool understood;
} exchange;

static channel connection;
static envelope own_message; /* a notice from a server, and a request from a client */
static span own_span;

static rpc *open_exchange(channel *c)
{
    (void)c;
    exchange *e = calloc(1, sizeof *e);
    return e ? &e->base : NULL;
}

static grpc_code begin_message(rpc *r, size_t bytes)
{
    exchange *e = (exchange *)r;
    if (bytes > LONGEST_MESSAGE)
        return grpc_error(GRPC_RESOURCE_EXHAUSTED, "too long");
    free(e->message);
    e->message = malloc(bytes ? bytes : 1);
    e->bytes = bytes;
    return GRPC_OK;
}

static char *room_in_message(rpc *r, size_t offset, size_t *bytes)
{
    exchange *e = (exchange *)r;
    CHECK(offset + *bytes <= e->bytes);
    return e->message + offset;
}

static grpc_code read_message(rpc *r)
{
    exchange *e = (exchange *)r;
    e->understood =
        (connection.serving ? read_request : read_notice)((uint8_t *)e->message, e->bytes);
    return e->understood ? GRPC_OK : grpc_error(GRPC_INVALID_ARGUMENT, "not understood");
}

static void end_exchange(rpc *r, grpc_code fault)
{
    CHECK(is_clean(r->text));
    if (fault == GRPC_OK && r->code == GRPC_OK && ((exchange *)r)->understood)
        fuzz_succeeded();
    if (connection.serving && fault == GRPC_OK)
        channel_reply(&connection, r, &own_span, own_span.bytes, false);
    else if (connection.serving)
        channel_finish(&connection, r, fault);
}

static void close_exchange(rpc *r)
{
    free(((exchange *)r)->message);
    free(r);
}

static void converse(bool serving, recorded_wire *w)
{
    static const channel_events events = {.open = open_exchange,
                                          .begin = begin_message,
                                          .whole = read_message,
                                          .room = room_in_message,
                                          .end = end_exchange,
                                          .closed = close_exchange};
    if (serving)
        message_encode_notice(&(notice){.started = true}, &own_message);
    else
        message_encode_request(&(request){.sequence = 1, .world_size = 2}, &own_message);
    own_span = (span){(const char *)own_message.bytes, own_message.length};
    CHECK(channel_open(&connection, &w->base, false, &events, serving ? 4 : 0) == RDL_OK);
    if (!serving) {
        rpc *r = open_exchange(&connection);
        CHECK(r);
        r->method = METHOD_JOIN;
        r->incarnation = 7;
        CHECK(channel_call(&connection, r, "server", &own_span, own_span.bytes));
    }
    while (channel_flush(&connection) && channel_receive(&connection))
        continue;
    channel_close(&connection);
}

/* Each end's seed is what the other says. */
static void seed_connections(void)
{
    char *said[2] = {NULL, NULL};
    input heard = {"", 0};
    for (int serving = 0; serving < 2; serving++) {
        recorded_wire w = recorded_wire_of(heard, SIZE_MAX);
        w.copy = open_memstream(&said[serving], &heard.size);
        converse(serving, &w);
        CHECK(w.copy && fclose(w.copy) == 0);
        heard.bytes = said[serving];
        seed_byte(serving ? 'c' : 's');
        seed_byte(4);
        seed_add(heard.bytes, heard.size);
        seed_end(true);
    }
    free(said[0]);
    free(said[1]);
}

/* ---- Inputs --------------------------------------------------------------------------------- */

/* The prefix is judged by itself, so that a wrong length does not hide the message. */
void fuzz_one(input in)
{
    unsigned kind = take_byte(&in);
    if (kind == 's' || kind == 'c') {
        size_t longest_read = (size_t)1 << take_byte(&in) % 16;
        recorded_wire w = recorded_wire_of(in, longest_read);
        converse(kind == 's', &w);
        return;
    }
    const uint8_t *bytes = (const uint8_t *)in.bytes;
    size_t length = 0;
    if (kind == 'h' || in.size < GRPC_PREFIX_BYTES) {
        if (read_header(bytes, in.size))
            fuzz_succeeded();
        return;
    }
    bool framed = grpc_read_prefix(bytes, LONGEST_MESSAGE, &length) == GRPC_OK;
    CHECK(!framed || length <= LONGEST_MESSAGE);
    bytes += GRPC_PREFIX_BYTES;
    in.size -= GRPC_PREFIX_BYTES;
    if ((kind == 'n' ? read_notice : read_request)(bytes, in.size) && framed && length == in.size)
        fuzz_succeeded();
}

static void seed_envelope(unsigned kind, const envelope *e, input payload)
{
    uint8_t *whole = fill_gap(e, payload);
    seed_byte(kind);
    seed_add(whole, e->length + payload.size);
    seed_end(true);
    free(whole);
}

void fuzz_seeds(void)
{
    const char *const values[] = {grpc_method_path(METHOD_ALL_REDUCE), "14", "rank%202 left%0a"};
    for (int i = 0; i < 3; i++) {
        seed_byte('h');
        seed_text(values[i]);
        seed_end(i < 2);
    }
    envelope e;
    request r = {.sequence = 7,
                 .rank = 2,
                 .payload = "12345678",
                 .payload_bytes = 8,
                 .type_or_root = 1,
                 .op = 2,
                 .signature = 99,
                 .world_size = 3,
                 .code = GRPC_ABORTED,
                 .note = "a note"};
    message_encode_request(&r, &e);
    seed_envelope('r', &e, (input){r.payload, r.payload_bytes});
    message_encode_notice(
        &(notice){.started = true, .sequence = 7, .max_payload = 64, .awaited[200] = true}, &e);
    seed_envelope('n', &e, (input){NULL, 0});
    seed_connections();
}
