/* The variables through which ranks find each other. */
#ifndef ROUNDEL_CLI_ENVIRONMENT_H
#define ROUNDEL_CLI_ENVIRONMENT_H

/* Sets what all ranks have in common. Returns a descriptor that keeps other jobs off MASTER_PORT
 * for as long as it is open. */
int environment_set_job(int ranks);

void environment_set_rank(int rank);

/* These end the program on failure. */
void environment_set(const char *name, const char *value);
void environment_set_number(const char *name, int value);

#endif
