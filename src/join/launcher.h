/* What the program that started this rank says of its job. */
#ifndef ROUNDEL_JOIN_LAUNCHER_H
#define ROUNDEL_JOIN_LAUNCHER_H

#include "base/settings.h"

typedef struct launch {
    int rank;
    int size;      /* 1 without a launcher */
    bool one_host; /* the launcher says so */
    uint64_t job;  /* the same on every rank, and different for jobs that run at the same time */
    /* Unless `one_host`: the name or address of rank 0's host. Rank 0 listens there on the first
     * free one of the ports that follow `port`, which is the launcher's own if it has one. */
    char host[SETTINGS_TEXT_BYTES];
    uint16_t port;
    /* The setting `token`, or else a secret that the launcher has given all ranks, or empty. */
    char secret[SETTINGS_TEXT_BYTES];
} launch;

/* With the transports tcp and fabric, `host` and `port` are filled in for one host too. */
rdl_status launcher_read(const settings *resolved, launch *out);

/* For ranks that need not find each other. */
rdl_status launcher_read_rank(int *rank, int *size);

/* The same, with `host`, `port` and `secret` also for a job of one rank, and for a `newcomer` that
 * no launcher has started. */
rdl_status launcher_read_place(const settings *resolved, bool newcomer, launch *out);

/* Sets `host`, and `port` if it is given, from the setting `rendezvous`, unless that is empty. */
rdl_status launcher_read_rendezvous(const char *rendezvous, launch *out);

/* Whether this process was started as part of a job that has one host. Quick, and never fails. */
bool launcher_says_one_host(void);

#endif
