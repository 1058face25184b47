/* The two waits that block: for a job to start, and for the server to hear that a rank leaves. */
#ifndef ROUNDEL_FEDERATED_CLIENT_START_H
#define ROUNDEL_FEDERATED_CLIENT_START_H

#include "federated/client/session.h"

enum {
    TERMS_BYTES = 64
};

/* `terms` stays, and is padded with zeros. A failure is the roster's too. */
rdl_status start_session(session *s, const char terms[TERMS_BYTES], int64_t timeout);

void end_session(session *s);

#endif
