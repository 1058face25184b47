/* A replacement waits until the job admits it, which never happens once the job has ended. So the
 * library tells its supervisor of the admission, on a socket of its own. */
#ifndef ROUNDEL_CLI_REPLACEMENT_H
#define ROUNDEL_CLI_REPLACEMENT_H

int replacement_listen(void);

/* In the replacement's process. */
void replacement_set_environment(int socket);

/* These close the socket and set it to -1, the first only after the admission. They take -1. */
void replacement_check_admission(int *socket);
void replacement_forget(int *socket);

#endif
