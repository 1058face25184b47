#include "link/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define IDENTITY "roundel"

enum {
    READ_AHEAD_BYTES = 64 * 1024
};

struct tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *over_wire; /* OpenSSL's own socket code would raise SIGPIPE */
    unsigned char key[TLS_KEY_BYTES];
};

typedef struct tls_wire {
    wire base;
    wire *below;
    SSL *ssl;
    bool below_closed;
    int cause;
} tls_wire;

static int moved_below(BIO *bio, ssize_t moved, int direction)
{
    tls_wire *t = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (moved == 0)
        BIO_set_flags(bio, BIO_FLAGS_SHOULD_RETRY | direction);
    if (moved == WIRE_CLOSED) {
        t->below_closed = true;
        t->cause = errno;
    }
    return moved > 0 ? (int)moved : -1;
}

static int write_below(BIO *bio, const char *from, int bytes)
{
    wire *below = ((tls_wire *)BIO_get_data(bio))->below;
    struct iovec part = {(void *)from, (size_t)bytes};
    return moved_below(bio, below->ops->write(below, &part, 1, false), BIO_FLAGS_WRITE);
}

static int read_below(BIO *bio, char *to, int bytes)
{
    wire *below = ((tls_wire *)BIO_get_data(bio))->below;
    return moved_below(bio, below->ops->read(below, to, (size_t)bytes), BIO_FLAGS_READ);
}

static long control_below(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static const char *openssl_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "unknown reason";
}

/* After a call that moved nothing. */
static ssize_t stalled(tls_wire *t)
{
    int why = SSL_get_error(t->ssl, 0);
    if (why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE)
        return 0;
    long verified = SSL_get_verify_result(t->ssl);
    if (!t->below_closed)
        error_note("TLS failed: %s", verified == X509_V_OK
                                         ? openssl_reason()
                                         : X509_verify_cert_error_string(verified));
    if (!t->below_closed && !SSL_get_certificate(t->ssl))
        error_note("%s (is ROUNDEL_TOKEN the same, and do all ranks use certificates or none?)",
                   rdl_last_error());
    ERR_clear_error();
    errno = t->below_closed ? t->cause : EPROTO;
    return WIRE_CLOSED;
}

static ssize_t write_parts(wire *w, const struct iovec *parts, int count, bool stable)
{
    tls_wire *t = (tls_wire *)w;
    size_t total = 0;
    (void)stable;
    ERR_clear_error(); /* the application's errors would pass for this connection's */
    for (const struct iovec *part = parts; part < parts + count; part++) {
        for (size_t done = 0, moved = 0; done < part->iov_len; done += moved, total += moved)
            if (!SSL_write_ex(t->ssl, (char *)part->iov_base + done, part->iov_len - done, &moved))
                return stalled(t) == WIRE_CLOSED ? WIRE_CLOSED : (ssize_t)total;
    }
    return (ssize_t)total;
}

static ssize_t read_some(wire *w, void *to, size_t bytes)
{
    tls_wire *t = (tls_wire *)w;
    size_t moved = 0;
    ERR_clear_error();
    return SSL_read_ex(t->ssl, to, bytes, &moved) ? (ssize_t)moved : stalled(t);
}

static void close_wire(wire *w)
{
    tls_wire *t = (tls_wire *)w;
    SSL_free(t->ssl);
    t->below->ops->close(t->below);
    free(t);
}

static const wire_ops ops = {.write = write_parts, .read = read_some, .close = close_wire};

rdl_status tls_wire_wrap(tls_context *context, bool accepting, wire **w)
{
    tls_wire *t = calloc(1, sizeof *t);
    SSL *ssl = SSL_new(context->ssl);
    BIO *bio = BIO_new(context->over_wire);
    if (!t || !ssl || !bio) {
        free(t);
        SSL_free(ssl);
        BIO_free(bio);
        return error_no_memory("a TLS connection");
    }
    *t = (tls_wire){.base = {&ops, (*w)->fd}, .below = *w, .ssl = ssl};
    BIO_set_data(bio, t);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    /* A shared key counts as a resumed session, which a verifying listener must give a context. */
    if (accepting)
        (void)SSL_set_session_id_context(ssl, (const unsigned char *)IDENTITY, strlen(IDENTITY));
    (accepting ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
    *w = &t->base;
    return RDL_OK;
}

static unsigned give_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    const tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    (void)identity;
    if (room < sizeof context->key)
        return 0;
    memcpy(key, context->key, sizeof context->key);
    return sizeof context->key;
}

static unsigned offer_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                          unsigned char *key, unsigned room)
{
    (void)hint;
    (void)snprintf(identity, identity_room, IDENTITY);
    return give_key(ssl, identity, key, room);
}

static rdl_status unreadable(const char *key, const char *path)
{
    return error_set(RDL_INVALID_ARGUMENT, "cannot use \"%s\", the setting %s: %s", path, key,
                     openssl_reason());
}

static rdl_status load_certificates(SSL_CTX *ssl, const settings *s)
{
    REQUIRE(*s->tls_certificate && *s->tls_key && *s->tls_ca,
            "the settings tls_certificate, tls_key and tls_ca must be given together");
    SSL_CTX_set_default_passwd_cb_userdata(ssl, ""); /* or it would ask at the terminal */
    if (SSL_CTX_use_certificate_chain_file(ssl, s->tls_certificate) != 1)
        return unreadable("tls_certificate", s->tls_certificate);
    if (SSL_CTX_use_PrivateKey_file(ssl, s->tls_key, SSL_FILETYPE_PEM) != 1)
        return unreadable("tls_key", s->tls_key);
    if (SSL_CTX_load_verify_locations(ssl, s->tls_ca, NULL) != 1)
        return unreadable("tls_ca", s->tls_ca);
    return RDL_OK;
}

static rdl_status configure(tls_context *context, const settings *s, bool certified)
{
    SSL_CTX *ssl = context->ssl;
    BIO_METHOD *method = context->over_wire;
    if (!ssl || !method || !BIO_meth_set_write(method, write_below) ||
        !BIO_meth_set_read(method, read_below) || !BIO_meth_set_ctrl(method, control_below) ||
        !SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256") ||
        /* A ticket that nobody reads would turn the connection's end into a reset. */
        !SSL_CTX_set_num_tickets(ssl, 0) || !SSL_CTX_set_app_data(ssl, context))
        return error_set(RDL_SYSTEM_ERROR, "cannot set up TLS: %s", openssl_reason());
    (void)SSL_CTX_set_mode(ssl,
                           SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    (void)SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_default_read_buffer_len(ssl, READ_AHEAD_BYTES);
    /* With a shared key no authority is trusted, so no certificate can stand in for the key. */
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (certified)
        return load_certificates(ssl, s);
    SSL_CTX_set_psk_client_callback(ssl, offer_key);
    SSL_CTX_set_psk_server_callback(ssl, give_key);
    return RDL_OK;
}

rdl_status tls_context_create(const settings *resolved, const unsigned char key[TLS_KEY_BYTES],
                              tls_context **created)
{
    bool certified = *resolved->tls_certificate || *resolved->tls_key || *resolved->tls_ca;
    *created = NULL;
    if (!resolved->tls && !certified)
        return RDL_OK;
    if (resolved->transport == TRANSPORT_FABRIC)
        return error_set(RDL_UNSUPPORTED, "TLS cannot protect the transport fabric");
    tls_context *context = malloc(sizeof *context);
    if (!context)
        return error_no_memory("TLS");
    context->ssl = SSL_CTX_new(TLS_method());
    context->over_wire = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "roundel wire");
    memcpy(context->key, key, sizeof context->key);
    rdl_status status = configure(context, resolved, certified);
    if (status == RDL_OK)
        *created = context;
    else
        tls_context_destroy(context);
    return status;
}

void tls_context_destroy(tls_context *context)
{
    if (!context)
        return;
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->over_wire);
    OPENSSL_cleanse(context->key, sizeof context->key);
    free(context);
}
