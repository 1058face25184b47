/* How each launcher describes a job. All of it is read from the environment and from /proc: a
 * conversation over PMI or PMIx could spoil the program's own MPI_Init(). */
#ifndef ROUNDEL_JOIN_LAUNCHER_KINDS_H
#define ROUNDEL_JOIN_LAUNCHER_KINDS_H

#include "join/launcher.h"

typedef struct launcher_kind {
    const char *name;
    bool (*started_us)(void);
    /* The names of variables. The last three may be NULL, or not set. */
    const char *rank, *size, *local_size, *host_count, *secret;
    /* Sets `job`, and `host` to where rank 0 usually is, if the launcher tells. NULL if the job is
     * described by MASTER_ADDR and MASTER_PORT. */
    void (*describe)(launch *out);
} launcher_kind;

/* The innermost launcher that started this process, or NULL. */
const launcher_kind *launcher_kind_find(void);

/* NULL if `name` is NULL, or its variable is missing or blank. */
const char *launcher_variable(const char *name);

#endif
