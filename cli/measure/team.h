/* The threads or processes that measure together. They meet on a board in shared memory that no
 * library under test knows of, so meeting favours none and cannot hide a library's faults.
 * Every member makes the same calls in the same order. */
#ifndef ROUNDEL_CLI_TEAM_H
#define ROUNDEL_CLI_TEAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct board board;

typedef struct team {
    board *board;
    int index;
    int size;
    int cpus; /* that the members may use between them */
    uint64_t meetings;
    void (*on_stall)(void); /* called now and then during a long wait, if set */
} team;

/* A board for threads, or for processes forked later. It lasts as long as the process. */
board *board_create(int size);

/* Copies member 0's `bytes` to all the others. */
typedef void broadcast_function(void *bytes, size_t count, void *context);

team team_join(board *shared, int index, int size);

/* For processes on one host that some launcher started. */
team team_join_launched(int index, int size, broadcast_function *broadcast, void *context);

/* Waits for all members, and returns the largest `value`. */
int64_t team_max(team *members, int64_t value);

/* What member `index` brought to the latest team_max(). */
int64_t team_value_of(const team *members, int index);

void team_barrier(team *members);

/* Returns the clock reading at which all members go on. */
int64_t team_start_together(team *members);

/* Zeroed memory that all members of a team of processes share, for the caller to unmap. */
void *team_share_memory(team *members, size_t bytes);

/* From member 0, at most 256 bytes. */
void team_broadcast(team *members, void *bytes, size_t count);

#endif
