/* Makes connections to the server, with TLS if the settings have certificates. Nothing blocks once
 * it is open. */
#ifndef ROUNDEL_FEDERATED_CLIENT_DIALER_H
#define ROUNDEL_FEDERATED_CLIENT_DIALER_H

#include "base/settings.h"
#include "join/address.h"
#include "link/tls.h"

typedef struct dialer {
    tls_context *tls;
    char authority[SETTINGS_TEXT_BYTES + 8]; /* HOST:PORT */
    wire *wire;                              /* of the attempt that is under way */
    short awaited;                           /* its events for poll() */
    int64_t deadline;                        /* for that attempt, or else for the next to begin */

    /* The rest belongs to dialer.c. */
    char name[SETTINGS_TEXT_BYTES];
    address addresses[ADDRESS_MOST_A_NAME];
    int address_count;
    int next_address;
    int64_t heartbeat;
    int64_t pause;
    bool shaking;
} dialer;

typedef enum dial_outcome {
    DIAL_PENDING,
    DIAL_DONE,
    DIAL_FAILED, /* with the error text; it will try again */
    DIAL_REFUSED /* by TLS, so that trying again would not help */
} dial_outcome;

/* dialer_close() takes all zeros too, and what a failure here leaves. */
rdl_status dialer_open(dialer *d, const settings *resolved);
void dialer_close(dialer *d);

dial_outcome dialer_advance(dialer *d, wire **connected);

/* The server has answered, so the next attempt need not wait. */
void dialer_note_success(dialer *d);

#endif
