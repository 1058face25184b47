/* How newcomers find a running job. The first rank of each of its hosts listens at the job's ports:
 *
 *   newcomer -> host   a petition
 *   host -> newcomer   its admission, once the job's ranks have agreed to grow
 *                      (all start the grown communicator, as any other)
 *   host -> newcomer   a verdict, once all of the job's ranks are known to have it
 *
 * The host that newcomers know may have lost all its ranks. So a newcomer there listens on the last
 * of the ports, and rank 0 summons it by calling that.
 *
 * A newcomer whose line ends before that verdict drops the communicator, and asks again. */
#ifndef ROUNDEL_JOIN_NET_RECEPTION_H
#define ROUNDEL_JOIN_NET_RECEPTION_H

#include "join/rendezvous.h"

enum {
    RECEPTION_MOST_WAITING = 256 /* at one host; any more stay in the kernel's queue */
};

typedef struct admission {
    uint64_t salt; /* for invitation_derive() */
    int32_t size;
    int32_t rank;
    address rank_0;
    uint16_t unused[3];
} admission;

typedef struct reception reception;

/* `home` is this host's address among the job's ranks, and `first` says that this is rank 0. Close
 * it after a failure too. */
rdl_status reception_open(const invitation *job, const settings *resolved, const address *home,
                          bool first, reception **opened);
void reception_close(reception *r); /* takes NULL */

/* Serves those that call, waiting at most `duration` for the first. Gives the keys of those who
 * wait, in the order of their petitions. */
rdl_status reception_poll(reception *r, int64_t duration, int32_t keys[RECEPTION_MOST_WAITING],
                          int *count);

/* `index` is a place among the keys of the last poll. */
void reception_admit(reception *r, int index, const admission *a);

/* An error if one that was admitted has hung up. */
rdl_status reception_check(reception *r);

/* One of these two ends each admission. Those that are dismissed may ask again. */
void reception_dismiss(reception *r);
void reception_confirm(reception *r);

/* A newcomer's line to the job. */
typedef struct petition petition;

/* Waits for an admission. `request` gives the job, the settings and the time left, and must last
 * as long as the petition. Close it after a failure too. */
rdl_status petition_open(const rendezvous_request *request, int32_t key, petition **opened,
                         admission *a);
void petition_close(petition *p); /* takes NULL */

/* Without waiting: an error if the line has ended. */
rdl_status petition_check(petition *p);
rdl_status petition_await_verdict(petition *p);

#endif
