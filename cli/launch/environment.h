/* The variables through which ranks find each other. */
#ifndef ROUNDEL_CLI_ENVIRONMENT_H
#define ROUNDEL_CLI_ENVIRONMENT_H

#include "launch/launch.h"

/* Sets what all ranks have in common. If it chose MASTER_PORT, it returns a descriptor that keeps
 * other jobs off that port for as long as it is open. Otherwise it returns -1. */
int environment_set_job(const job *work);

void environment_set_rank(const job *work, int local_rank);

/* Whether a variable is set, and not blank. */
bool environment_has(const char *name);

/* These end the program on failure. */
void environment_set(const char *name, const char *value);
void environment_set_number(const char *name, int value);

#endif
