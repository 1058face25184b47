#include "join/net/greeting.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <string.h>

#include "base/error.h"
#include "join/protocol.h"

#define MAGIC UINT64_C(0x0a6c65646e756f72) /* "roundel\n" */
#define AT(field) offsetof(transcript, field)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs travel as they are");

enum {
    VERDICT_ACCEPTED = 1,
    VERDICT_DECLINED,
    VERDICT_WRONG_SECRET
};

static bool sign(const void *key, size_t key_bytes, const void *text, size_t bytes,
                 unsigned char digest[GREETING_DIGEST_BYTES])
{
    return HMAC(EVP_sha256(), key, (int)key_bytes, text, bytes, digest, NULL) != NULL;
}

/* Each use of the secret gets a key of its own. */
static rdl_status derive(const invitation *job, uint64_t use,
                         unsigned char key[GREETING_DIGEST_BYTES])
{
    const uint64_t label[] = {MAGIC, use, job->name[0], job->name[1]};
    if (!sign(job->secret, sizeof job->secret, label, sizeof label, key))
        return error_set(RDL_SYSTEM_ERROR, "OpenSSL cannot compute HMAC-SHA256");
    return RDL_OK;
}

rdl_status credentials_create(const invitation *job, const settings *resolved, int rank,
                              credentials *made)
{
    unsigned char key[GREETING_DIGEST_BYTES];
    /* The library's threads may still be using OpenSSL when the process exits. */
    (void)OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    *made = (credentials){
        .job = {job->name[0], job->name[1]}, .rank = rank, .heartbeat = resolved->heartbeat};
    TRY(derive(job, 0, made->key));
    TRY(derive(job, 1, key));
    memcpy(&made->fabric_key, key, sizeof made->fabric_key);
    TRY(derive(job, 2, key));
    return tls_context_create(resolved, key, &made->tls);
}

void credentials_destroy(credentials *c)
{
    tls_context_destroy(c->tls);
    OPENSSL_cleanse(c, sizeof *c);
}

greeting_state greeting_state_of(int cause)
{
    if (cause == ECONNREFUSED)
        return GREETING_ABSENT;
    if (cause == EPROTO)
        return GREETING_FAILED;
    return cause == 0 || cause == ECONNRESET || cause == EPIPE ? GREETING_DROPPED
                                                               : GREETING_UNREACHABLE;
}

/* Sends or reads the transcript up to `end`, and returns whether it got there. A socket this new
 * has room for all of it, so a write stalls only while TLS waits to read. */
static bool carry(greeting *g, size_t end, bool sending)
{
    while (g->done < end) {
        struct iovec rest = {(char *)&g->said + g->done, end - g->done};
        ssize_t moved = sending ? g->wire->ops->write(g->wire, &rest, 1, false)
                                : g->wire->ops->read(g->wire, rest.iov_base, rest.iov_len);
        if (moved == WIRE_CLOSED)
            g->state = greeting_state_of(errno);
        if (moved <= 0)
            return false;
        g->done += (size_t)moved;
    }
    return true;
}

static bool has(greeting *g, bool obtained)
{
    g->starved |= !obtained;
    return obtained;
}

/* A proof signs all that comes before it in the transcript. */
static bool prove(greeting *g, const credentials *own, size_t at)
{
    return has(g, sign(own->key, sizeof own->key, &g->said, at, (unsigned char *)&g->said + at));
}

static bool is_proved(greeting *g, const credentials *own, size_t at)
{
    unsigned char expected[GREETING_DIGEST_BYTES];
    return has(g, sign(own->key, sizeof own->key, &g->said, at, expected)) &&
           CRYPTO_memcmp(expected, (const char *)&g->said + at, sizeof expected) == 0;
}

static greeting_state check_banner(const greeting *g, const credentials *own)
{
    if (g->said.banner.magic != MAGIC ||
        memcmp(g->said.banner.job, own->job, sizeof own->job) != 0) {
        error_note("something else listens there");
        return GREETING_ABSENT;
    }
    if (g->said.banner.version != PROTOCOL_VERSION)
        error_note("it speaks version %u of Roundel's protocol, and this rank version %d",
                   g->said.banner.version, PROTOCOL_VERSION);
    else if (g->said.banner.tls != (own->tls != NULL))
        error_note("the setting tls differs: it has TLS %s", own->tls ? "off" : "on");
    else
        return GREETING_PENDING;
    return GREETING_FAILED;
}

static bool secure(greeting *g, const credentials *own)
{
    g->secured = true;
    return !own->tls || has(g, tls_wire_wrap(own->tls, !g->dialing, &g->wire) == RDL_OK);
}

static bool write_claim(greeting *g, const credentials *own)
{
    g->said.claim.from = own->rank;
    g->said.claim.to = g->peer;
    g->said.claim.lane = g->lane;
    g->said.claim.fabric = own->fabric;
    return invitation_random(g->said.claim.random, sizeof g->said.claim.random) == RDL_OK &&
           prove(g, own, AT(claim.proof));
}

static greeting_state dial(greeting *g, const credentials *own)
{
    if (!carry(g, AT(claim), false))
        return g->state;
    if (!g->secured) {
        greeting_state judged = check_banner(g, own);
        if (judged != GREETING_PENDING)
            return judged;
        if (!secure(g, own) || !write_claim(g, own))
            return GREETING_FAILED;
    }
    if (!carry(g, AT(answer), true) || !carry(g, sizeof g->said, false))
        return g->state;
    if (!is_proved(g, own, AT(answer.proof))) {
        error_note("it has another secret: is ROUNDEL_TOKEN the same, and does no other job use "
                   "this port?");
        return GREETING_FAILED;
    }
    return g->said.answer.verdict == VERDICT_ACCEPTED ? GREETING_ACCEPTED : GREETING_DECLINED;
}

static greeting_state listen_to(greeting *g, const credentials *own)
{
    if (!g->secured) {
        g->said.banner.magic = MAGIC;
        g->said.banner.version = PROTOCOL_VERSION;
        g->said.banner.tls = own->tls != NULL;
        memcpy(g->said.banner.job, own->job, sizeof own->job);
        if (invitation_random(g->said.banner.random, sizeof g->said.banner.random) != RDL_OK ||
            !carry(g, AT(claim), true) || !secure(g, own))
            return GREETING_DROPPED;
    }
    if (!carry(g, AT(answer), false))
        return g->state;
    if (!is_proved(g, own, AT(claim.proof)) || g->said.claim.to != own->rank) {
        g->said.answer.verdict = VERDICT_WRONG_SECRET;
        if (!g->starved)
            (void)carry(g, sizeof g->said, true);
        return GREETING_FAILED;
    }
    g->peer = g->said.claim.from;
    g->lane = g->said.claim.lane;
    return GREETING_CLAIMED;
}

greeting_state greeting_advance(greeting *g, const credentials *own)
{
    if (g->state == GREETING_PENDING)
        g->state = g->dialing ? dial(g, own) : listen_to(g, own);
    return g->state;
}

bool greeting_answer(greeting *g, const credentials *own, bool accepted)
{
    g->said.answer.verdict = accepted ? VERDICT_ACCEPTED : VERDICT_DECLINED;
    g->said.answer.fabric = own->fabric;
    return prove(g, own, AT(answer.proof)) && carry(g, sizeof g->said, true);
}
