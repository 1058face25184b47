/* The children of the calling process, those that it adopted included. */
#ifndef ROUNDEL_CLI_CHILDREN_H
#define ROUNDEL_CLI_CHILDREN_H

#include <stddef.h>
#include <sys/types.h>

typedef struct children {
    pid_t *ids;
    size_t count;
} children;

/* From now on, a descendant whose parent dies becomes a child of the caller. */
void children_adopt_orphans(void);

/* The caller frees `ids`. */
children children_list(void);

/* Kills and reaps every descendant, but for the `spared` children and theirs. */
void children_end_all(children spared);

#endif
