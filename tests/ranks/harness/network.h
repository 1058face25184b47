/* What lies between the ranks of every test in a run: shared memory, unless the command line asks
 * for settings such as "transport=tcp", or for the hosts that bench/hosts.sh has made. */
#ifndef ROUNDEL_TESTS_NETWORK_H
#define ROUNDEL_TESTS_NETWORK_H

#include <stdbool.h>

/* `settings` go into the environment. `hosts` has a digit for each rank's host, starts with 0, and
 * is repeated as needed. Either may be NULL. Returns false if one is badly written. */
bool network_choose(const char *settings, const char *hosts);

bool network_is_used(void);

/* How many ranks in a row the first host has, or 0 without hosts. */
int network_seats(void);

/* Whether a job of this size has two or more hosts, each with such a row of two or more. */
bool network_has_rows(int size);

/* False only if the library says that this build or machine lacks what the settings ask for. */
bool network_is_supported(void);

/* Moves the calling thread, and those that it then starts, to the rank's host. */
void network_enter_host(int index);

/* The name by which ranks find rank 0. */
const char *network_first_host(void);

#endif
