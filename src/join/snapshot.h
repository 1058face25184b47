/* Records: copies of the journals and ledgers of some ranks, in an archive. The library takes them
 * when a communicator fails, and `roundel trace` from the memory of live processes.
 *
 * For each rank, the body has a snapshot_head and then its calls, its messages and its peers, each
 * oldest or lowest first. Times are nanoseconds since 1970 by that rank's host. The program
 * shares this module, so it uses little of the library: see cli/CMakeLists.txt. */
#ifndef ROUNDEL_JOIN_SNAPSHOT_H
#define ROUNDEL_JOIN_SNAPSHOT_H

#include "base/archive.h"
#include "join/journal.h"

#define SNAPSHOT_SUFFIX ".calls"

/* States beside those of a member. */
enum {
    SNAPSHOT_STOPPED = MEMBER_DEAD + 1,
    SNAPSHOT_SHRINKING
};

typedef struct snapshot_head {
    ledger_about about;
    uint64_t process; /* as in member_identity */
    uint64_t thread;
    int64_t taken_at;
    uint64_t calls_made;
    int32_t pid;
    uint32_t state;
    uint32_t failure; /* the communicator's rdl_status */
    uint32_t call_count;
    uint32_t message_count;
    uint32_t peer_count;
    char failure_text[ERROR_TEXT_BYTES];
} snapshot_head;

typedef struct snapshot_call {
    journal_line line;
    int64_t began;
    int64_t ended; /* 0 if it has not */
} snapshot_call;

typedef struct snapshot_peer {
    uint64_t rank;
    uint32_t posted[2]; /* as in the ledger */
} snapshot_peer;

/* One rank. The lists lie in the archive. */
typedef struct snapshot {
    snapshot_head head;
    const snapshot_call *calls;
    const snapshot_call *messages;
    const snapshot_peer *peers;
} snapshot;

extern const archive_format snapshot_format;

/* Adds every rank in a communicator's shared memory, of which `bytes` are mapped. They share
 * `room` bytes for calls, but each gives its latest few. Memory that is not in use yet adds
 * nothing. */
rdl_status snapshot_take(archive *a, const roster_page *page, size_t bytes, size_t room);

/* Reads the next rank. What it returns is within every bound, and its texts are printable ASCII. */
rdl_status snapshot_next(archive *a, snapshot *s);

/* Where records go, by the setting `trace_dir`. Returns false if nowhere. */
bool snapshot_folder(const char *setting, char *path, size_t capacity);

#endif
