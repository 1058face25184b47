/* Writes a record (join/snapshot.h) when a communicator fails for any cause but an abort or a
 * revocation. One rank on each host does so for all, and adds the other communicators of its
 * process, as the cause may lie in one of those. */
#ifndef ROUNDEL_COMM_RECORDER_H
#define ROUNDEL_COMM_RECORDER_H

#include "base/settings.h"
#include "join/roster.h"

/* For the watchdog of a communicator that has failed. */
void recorder_write(const roster *r, const settings *resolved);

/* Gives the rank that writes a moment to finish, if there is one. When the first rank hears of a
 * failure and exits, launchers kill the rest. */
void recorder_await(const roster *r, const settings *resolved) __attribute__((cold));

#endif
