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

#endif
