#include "link/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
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

static rdl_status unreadable(const char *label, const char *path)
{
    return error_set(RDL_INVALID_ARGUMENT, "cannot use \"%s\", %s: %s", path, label,
                     openssl_reason());
}

tls_files tls_files_of(const settings *resolved)
{
    return (tls_files){resolved->tls_certificate,     resolved->tls_key,     resolved->tls_ca,
                       "the setting tls_certificate", "the setting tls_key", "the setting tls_ca"};
}

static rdl_status load_certificates(SSL_CTX *ssl, const tls_files *f)
{
    REQUIRE(*f->certificate && *f->key && *f->authority,
            "the settings tls_certificate, tls_key and tls_ca must be given together");
    SSL_CTX_set_default_passwd_cb_userdata(ssl, ""); /* or it would ask at the terminal */
    if (SSL_CTX_use_certificate_chain_file(ssl, f->certificate) != 1)
        return unreadable(f->certificate_label, f->certificate);
    if (SSL_CTX_use_PrivateKey_file(ssl, f->key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(ssl) != 1)
        return unreadable(f->key_label, f->key);
    if (SSL_CTX_load_verify_locations(ssl, f->authority, NULL) != 1)
        return unreadable(f->authority_label, f->authority);
    return RDL_OK;
}

static rdl_status cannot_set_up(void)
{
    return error_set(RDL_SYSTEM_ERROR, "cannot set up TLS: %s", openssl_reason());
}

static rdl_status configure(tls_context *context)
{
    SSL_CTX *ssl = context->ssl = SSL_CTX_new(TLS_method());
    BIO_METHOD *method = context->over_wire = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "roundel wire");
    if (!ssl || !method || !BIO_meth_set_write(method, write_below) ||
        !BIO_meth_set_read(method, read_below) || !BIO_meth_set_ctrl(method, control_below) ||
        /* A ticket that nobody reads would turn the connection's end into a reset. */
        !SSL_CTX_set_num_tickets(ssl, 0) || !SSL_CTX_set_app_data(ssl, context))
        return cannot_set_up();
    (void)SSL_CTX_set_mode(ssl,
                           SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    (void)SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_default_read_buffer_len(ssl, READ_AHEAD_BYTES);
    /* With a shared key no authority is trusted, so no certificate can stand in for the key. */
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return RDL_OK;
}

/* Without `files`, for the shared key. */
static rdl_status configure_for_ranks(tls_context *context, const tls_files *files)
{
    TRY(configure(context));
    SSL_CTX *ssl = context->ssl;
    if (!SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256"))
        return cannot_set_up();
    if (files)
        return load_certificates(ssl, files);
    SSL_CTX_set_psk_client_callback(ssl, offer_key);
    SSL_CTX_set_psk_server_callback(ssl, give_key);
    return RDL_OK;
}

static rdl_status create(rdl_status (*set_up)(tls_context *, const tls_files *),
                         const tls_files *files, tls_context **created)
{
    *created = calloc(1, sizeof **created);
    rdl_status status = *created ? set_up(*created, files) : error_no_memory("TLS");
    if (status != RDL_OK) {
        tls_context_destroy(*created);
        *created = NULL;
    }
    return status;
}

rdl_status tls_context_create(const settings *resolved, const unsigned char key[TLS_KEY_BYTES],
                              tls_context **created)
{
    tls_files files = tls_files_of(resolved);
    bool certified = *files.certificate || *files.key || *files.authority;
    *created = NULL;
    if (!resolved->tls && !certified)
        return RDL_OK;
    if (resolved->transport == TRANSPORT_FABRIC)
        return error_set(RDL_UNSUPPORTED, "TLS cannot protect the transport fabric");
    TRY(create(configure_for_ranks, certified ? &files : NULL, created));
    memcpy((*created)->key, key, TLS_KEY_BYTES);
    return RDL_OK;
}

static const unsigned char http2[] = {2, 'h', '2'};

static int choose_http2(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_bytes,
                        const unsigned char *offered, unsigned offered_bytes, void *context)
{
    (void)ssl, (void)context;
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_bytes, http2, sizeof http2,
                                      offered, offered_bytes);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static rdl_status configure_for_http2(tls_context *context, const tls_files *files)
{
    TRY(configure(context));
    SSL_CTX *ssl = context->ssl;
    if (!SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(ssl, "ECDHE+AESGCM:ECDHE+CHACHA20") ||
        SSL_CTX_set_alpn_protos(ssl, http2, sizeof http2) != 0)
        return cannot_set_up();
    SSL_CTX_set_alpn_select_cb(ssl, choose_http2, NULL);
    /* So every connection shows a certificate that is valid now. */
    (void)SSL_CTX_set_options(ssl, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    (void)SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    return load_certificates(ssl, files);
}

rdl_status tls_context_create_for_http2(const tls_files *files, tls_context **created)
{
    return create(configure_for_http2, files, created);
}

rdl_status tls_wire_expect(wire *w, const char *name)
{
    SSL *ssl = ((tls_wire *)w)->ssl;
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name))
        return RDL_OK;
    return SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name) ? RDL_OK
                                                                           : cannot_set_up();
}

int tls_wire_shake(wire *w)
{
    tls_wire *t = (tls_wire *)w;
    ERR_clear_error();
    if (SSL_do_handshake(t->ssl) == 1)
        return 0;
    if (stalled(t) == WIRE_CLOSED)
        return WIRE_CLOSED;
    return SSL_want_write(t->ssl) ? POLLOUT : POLLIN;
}

bool tls_wire_peer_is(const wire *w, const char *name)
{
    X509 *certificate = SSL_get0_peer_certificate(((const tls_wire *)w)->ssl);
    return certificate &&
           X509_check_host(certificate, name, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1;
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
