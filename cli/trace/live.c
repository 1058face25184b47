/* Reads the shared memory of running or stopped processes, which take no part in it. Opening it
 * through /proc/PID/fd needs no right to attach a debugger, which many systems withhold. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/process.h"
#include "common/fail.h"
#include "trace/sources.h"

#define LINK_TO_A_SEGMENT "/memfd:" SEGMENT_NAME " "

enum {
    MOST_PROCESS_ID = 1 << 22,
    MOST_ANCESTORS = 256
};

typedef struct search {
    sources *all;
    bool *visited; /* by process id */
    bool found;
} search;

static bool is_known(const sources *all, ino_t inode)
{
    const source *s = all->first;
    while (s && s->inode != inode)
        s = s->next;
    return s != NULL;
}

static void read_segment(search *s, int pid, int fd)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0 || facts.st_size == 0)
        return;
    if (is_known(s->all, facts.st_ino)) {
        s->found = true;
        return;
    }
    size_t bytes = (size_t)facts.st_size;
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        fail("cannot map the memory of process %d: %s", pid, strerror(errno));
    source made = {{.format = &snapshot_format}, true, .inode = facts.st_ino};
    rdl_status status = snapshot_take(&made.record, memory, bytes, SIZE_MAX);
    (void)munmap(memory, bytes);
    s->found |= made.record.size > 0;
    if (status != RDL_OK)
        free(made.record.bytes);
    if (status != RDL_OK || !sources_add(s->all, made))
        complain("warning: cannot read process %d: %s", pid, shared_last_error());
}

static bool read_links(search *s, int pid, const char *kind)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, kind);
    DIR *links = opendir(path);
    if (!links)
        return false;
    for (const struct dirent *entry = NULL; (entry = readdir(links));) {
        char target[sizeof LINK_TO_A_SEGMENT] = "";
        if (readlinkat(dirfd(links), entry->d_name, target, sizeof target - 1) < 0 ||
            strcmp(target, LINK_TO_A_SEGMENT) != 0)
            continue;
        int fd = openat(dirfd(links), entry->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0) {
            read_segment(s, pid, fd);
            (void)close(fd);
        }
    }
    (void)closedir(links);
    return true;
}

/* Root can also open the mappings for which a process keeps no descriptor. */
static bool read_process(search *s, int pid)
{
    if (pid <= 0 || pid > MOST_PROCESS_ID || s->visited[pid])
        return true;
    s->visited[pid] = true;
    if (geteuid() == 0)
        (void)read_links(s, pid, "map_files");
    return read_links(s, pid, "fd");
}

static bool descends_from(int pid, int ancestor)
{
    for (int step = 0; pid > 0 && pid != ancestor && step < MOST_ANCESTORS; step++)
        pid = process_facts_of(pid).parent;
    return pid == ancestor;
}

static void read_descendants(search *s, int ancestor)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        fail("cannot read /proc: %s", strerror(errno));
    int64_t pid = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(processes));)
        if (parse_integer(entry->d_name, 1, MOST_PROCESS_ID, &pid) &&
            (ancestor == 0 || descends_from((int)pid, ancestor)))
            (void)read_process(s, (int)pid);
    (void)closedir(processes);
}

/* A peer may be held up in a communicator that the named process is not in. */
static void read_peers(search *s, const source *older)
{
    uint64_t here = process_namespace();
    while (s->all->first != older) {
        source *newest = s->all->first;
        for (source *from = newest; from != older; from = from->next) {
            snapshot seen;
            for (from->record.cursor = 0; from->record.cursor < from->record.size &&
                                          snapshot_next(&from->record, &seen) == RDL_OK;)
                if (seen.head.about.pid_namespace == here && seen.head.state != MEMBER_DEAD)
                    (void)read_process(s, seen.head.pid);
        }
        older = newest;
    }
}

bool sources_add_live(sources *all, int pid)
{
    search s = {all, allocate(MOST_PROCESS_ID + 1, sizeof(bool)), false};
    const source *older = all->first;
    if (!read_process(&s, pid)) {
        if (errno == ENOENT)
            fail("there is no process %d", pid);
        fail("cannot read process %d: %s", pid, strerror(errno));
    }
    read_descendants(&s, pid);
    read_peers(&s, older);
    free(s.visited);
    return s.found;
}
