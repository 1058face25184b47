/* How every TCP connection begins. Each end proves that it knows the job's secret, without sending
 * it, by an HMAC over both ends' random numbers:
 *
 *   listener -> dialer   a banner: the version, the job's public name, and whether TLS follows
 *   dialer -> listener   a claim: who calls whom, on which lane, and the dialer's proof
 *   listener -> dialer   an answer, and the listener's proof
 *
 * All three have fixed sizes, and the listener proves nothing to a dialer that has not. */
#ifndef ROUNDEL_JOIN_NET_GREETING_H
#define ROUNDEL_JOIN_NET_GREETING_H

#include "join/invitation.h"
#include "link/fabric.h"
#include "link/tls.h"

enum {
    GREETING_DIGEST_BYTES = 32
};

/* What a rank greets with. */
typedef struct credentials {
    uint64_t job[2];
    unsigned char key[GREETING_DIGEST_BYTES];
    tls_context *tls;
    int rank;
    int64_t heartbeat;
    fabric_address fabric;
    uint64_t fabric_key;
} credentials;

rdl_status credentials_create(const invitation *job, const settings *resolved, int rank,
                              credentials *made);
void credentials_destroy(credentials *c);

typedef enum greeting_state {
    GREETING_PENDING,
    GREETING_CLAIMED, /* the listener's end, which greeting_answer() completes */
    GREETING_ACCEPTED,
    GREETING_DECLINED,
    /* The error text explains the rest. */
    GREETING_ABSENT,      /* the host is there, and this job is not at that port */
    GREETING_DROPPED,     /* the other end hung up */
    GREETING_UNREACHABLE, /* no host answers */
    GREETING_FAILED       /* this job is there, with another version, secret or kind of TLS */
} greeting_state;

/* In the order in which they travel, and little-endian. Every version keeps the banner. */
typedef struct transcript {
    struct {
        uint64_t magic;
        uint32_t version;
        uint32_t tls;
        uint64_t job[2];
        unsigned char random[GREETING_DIGEST_BYTES];
    } banner;
    struct {
        int32_t from;
        int32_t to;
        uint32_t lane;
        uint32_t unused;
        unsigned char random[GREETING_DIGEST_BYTES];
        fabric_address fabric;
        unsigned char proof[GREETING_DIGEST_BYTES];
    } claim;
    struct {
        uint64_t verdict;
        fabric_address fabric;
        unsigned char proof[GREETING_DIGEST_BYTES];
    } answer;
} transcript;

typedef struct greeting {
    wire *wire;
    bool dialing;
    greeting_state state;
    int peer; /* a listener learns these two from the claim, and must check their range */
    uint32_t lane;
    size_t done; /* bytes of the transcript */
    bool secured;
    bool starved; /* it has ended for want of something here, through no fault of the peer's */
    transcript said;
} greeting;

/* Goes as far as it can. Call it again when the socket is readable. */
greeting_state greeting_advance(greeting *g, const credentials *own);

/* Returns whether the answer was sent. */
bool greeting_answer(greeting *g, const credentials *own, bool accepted);

/* What a failed connect() or read means for a dialer. */
greeting_state greeting_state_of(int cause);

#endif
