/* A communicator's shared memory: one sparse memfd, which vanishes with its last mapping. Ranks of
 * one process share one mapping, and with it some private memory. Both start as zeros,
 * on a cache line. */
#ifndef ROUNDEL_JOIN_SEGMENT_H
#define ROUNDEL_JOIN_SEGMENT_H

#include <sys/types.h>

#include <roundel/roundel.h>

#define SEGMENT_NAME "roundel-comm"

typedef struct segment {
    char *shared;
    void *local;
    size_t bytes;
    /* The rest belongs to segment.c. */
    struct segment *next;
    ino_t inode;
    pid_t process;
    int users;
    int fd; /* kept so that `roundel trace` can open the memory; or -1 */
} segment;

rdl_status segment_create_file(size_t bytes, int *fd);

/* The caller still owns `fd`. A forked child does not inherit the mapping. */
rdl_status segment_open(int fd, size_t bytes, size_t local_bytes, segment **opened);
void segment_retain(segment *s);
void segment_release(segment *s);

/* Visits those of this process, until the first error. None comes or goes meanwhile. */
rdl_status segment_each(rdl_status (*visit)(const segment *s, void *context), void *context);

#endif
