/* The messages of start-up, and what its two sides share. Private to this folder. */
#ifndef ROUNDEL_JOIN_PROTOCOL_H
#define ROUNDEL_JOIN_PROTOCOL_H

#include <sched.h>

#include "join/rendezvous.h"
#include "join/socket.h"

enum {
    /* Covers the layout of shared memory too. */
    PROTOCOL_VERSION = 3
};

#define TIME_TO_ANSWER SECOND /* for rank 0 to say who is missing */

/* What all ranks must agree on. */
typedef enum term {
    TERM_SIZE,
    TERM_DEVICE,
    TERM_ALGORITHM,
    TERM_SLOT,
    TERM_STAGING,
    TERM_TRANSPORT,
    TERM_VENDOR,
    TERM_PEER_ACCESS,
    TERM_PRETEND_GPUS,
    TERM_COUNT
} term;

/* Every version of a hello starts with the secret and the version, and of a verdict is the same. */
typedef struct hello {
    unsigned char secret[SETTINGS_TEXT_BYTES];
    uint32_t version;
    int32_t rank;
    int64_t terms[TERM_COUNT];
    member_identity identity;
    cpu_set_t cores;
} hello;

typedef struct verdict {
    int32_t status;
    int32_t lost; /* as news: 1 + the rank whose loss it reports, or 0 */
    char text[ERROR_TEXT_BYTES];
} verdict;

/* What a rank may send after its hello: a verdict with RDL_OK for "ready", RDL_TIMEOUT to ask who
 * is missing, or its own failure. */

/* The time left to a start-up, and whether it has warned. */
typedef struct patience {
    int64_t deadline;
    int64_t warn_at;
} patience;

patience protocol_patience(const rendezvous_request *request);
void protocol_write_hello(const rendezvous_request *request, hello *h);

/* A verdict with the calling thread's error text, and the other way round. */
verdict verdict_of(rdl_status status);
rdl_status verdict_status(const verdict *v);

/* The error that ends the start-up from outside, or RDL_OK; and when to look at all this again. */
rdl_status protocol_interruption(const rendezvous_request *request);
int64_t protocol_next_look(const rendezvous_request *request, const patience *time);

/* For a rank that has not found rank 0 yet: warns, or gives up. `hint` ends the error's text. */
rdl_status protocol_await_rank_0(const rendezvous_request *request, patience *time,
                                 const char *hint);

rdl_status protocol_map(const rendezvous_request *request, int fd, roster *r);
bool protocol_send_verdict(int fd, rdl_status status, int64_t deadline);

/* Rank 0's side. It closes `listener`, which is -1 if there are no other ranks. */
rdl_status protocol_host(const rendezvous_request *request, const hello *own, int listener,
                         patience *time, roster *r);

#endif
