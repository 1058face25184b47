/* Where records come from: files, folders of them, and the memory of live processes. What cannot be
 * read ends the program, except within a folder or among processes that were not named. */
#ifndef ROUNDEL_CLI_TRACE_SOURCES_H
#define ROUNDEL_CLI_TRACE_SOURCES_H

#include <sys/types.h>

#include "trace/job.h"

typedef struct source {
    archive record;
    bool wanted; /* false for one from a folder, until it is found to belong */
    ino_t inode; /* of the shared memory, if it is live */
    int64_t taken_at;
    struct source *next;
} source;

/* It starts as zeros. */
typedef struct sources {
    source *first;
} sources;

void sources_add_file(sources *all, const char *path);
void sources_add_folder(sources *all, const char *path);

/* The communicators of a process, of its descendants, and of their peers on this host; with 0, of
 * every process that may be read. Returns whether there were any. */
bool sources_add_live(sources *all, int pid);

/* Takes over the record. Returns false, with the error text, if it is damaged. */
bool sources_add(sources *all, source made);

/* Of the folders' records, wants those that share a communicator with a wanted one, or if there is
 * none with the newest. Returns how many are left out. */
int sources_choose(sources *all);
void sources_free(sources *all);

/* The error text of the modules that the program shares with the library: see CMakeLists.txt. */
const char *shared_last_error(void);

#endif
