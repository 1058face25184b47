/* The variables through which ranks find each other. */
#ifndef ROUNDEL_CLI_ENVIRONMENT_H
#define ROUNDEL_CLI_ENVIRONMENT_H

/* Sets what all ranks have in common. Returns a descriptor that keeps other jobs off MASTER_PORT
 * for as long as it is open. */
int environment_set_job(int ranks);

void environment_set_rank(int rank);

#endif
