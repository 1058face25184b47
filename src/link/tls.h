/* TLS 1.3 over another wire, by OpenSSL. */
#ifndef ROUNDEL_LINK_TLS_H
#define ROUNDEL_LINK_TLS_H

#include "base/settings.h"
#include "link/wire.h"

enum {
    TLS_KEY_BYTES = 32
};

typedef struct tls_context tls_context;

/* Gives NULL if the settings leave TLS off. With certificates, each end must show one that the
 * authority has signed. Without, both must hold `key`. */
rdl_status tls_context_create(const settings *resolved, const unsigned char key[TLS_KEY_BYTES],
                              tls_context **created);
void tls_context_destroy(tls_context *context);

/* Replaces `*w` by a wire that owns it. Its first reads and writes carry out the handshake. */
rdl_status tls_wire_wrap(tls_context *context, bool accepting, wire **w);

/* ---- For gRPC, whose other end need not be Roundel ------------------------------------------ */

/* PEM files, and what the user calls each. */
typedef struct tls_files {
    const char *certificate, *key, *authority;
    const char *certificate_label, *key_label, *authority_label;
} tls_files;

tls_files tls_files_of(const settings *resolved);

/* Mutual TLS 1.2 or 1.3 that agrees on HTTP/2. */
rdl_status tls_context_create_for_http2(const tls_files *files, tls_context **created);

/* Before the handshake of a wire that dials: the host name or address that the peer must prove. */
rdl_status tls_wire_expect(wire *w, const char *name);

/* Moves the handshake on. Returns the poll() events that it waits for, 0 once it is done, or
 * WIRE_CLOSED. errno is then EPROTO if TLS itself has failed. */
int tls_wire_shake(wire *w);

/* Whether the peer's certificate has this DNS name or, if it has none, this common name. */
bool tls_wire_peer_is(const wire *w, const char *name);

#endif
