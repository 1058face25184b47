/* Rank 0's account of a start-up, whatever kind of socket the others call in on: who is missing
 * from the round, and the first thing that went wrong. Private to this folder. */
#ifndef ROUNDEL_JOIN_ATTENDANCE_H
#define ROUNDEL_JOIN_ATTENDANCE_H

#include "join/protocol.h"

typedef struct attendance {
    const rendezvous_request *request;
    const hello *own;
    patience *time;
    bool *missing; /* room for every rank */
    int missing_count;
    rdl_status failure; /* once this is set, the caller turns every rank away with the error */
    char failure_text[ERROR_TEXT_BYTES];
} attendance;

void attendance_begin_round(attendance *a);

/* Minds the clock. Returns whether to wait on, and until when. After a failure it waits a moment
 * more if ranks may still call in, so that they hear why. */
bool attendance_goes_on(attendance *a, bool listening, int64_t *until);

/* Keeps the calling thread's error, unless there is one already. */
void attendance_fail(attendance *a, rdl_status status);

/* A hello from someone who knows the secret. Returns whether it is that rank's place. */
bool attendance_admit(attendance *a, const hello *guest, bool whole);

/* What a rank that was admitted says next, or NULL if it has hung up. */
void attendance_hear(attendance *a, int rank, int pid, const verdict *said);

/* The failure with its text, or RDL_OK. */
rdl_status attendance_result(const attendance *a);

#endif
