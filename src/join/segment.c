#include "join/segment.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"

enum {
    MOST_FILES_KEPT = 128 /* a process may have far more communicators than descriptors */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static segment *segments;
static int files_kept;

static void take_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    (void)pthread_mutex_unlock(&lock);
}

static void close_file(segment *s)
{
    if (s->fd < 0)
        return;
    (void)close(s->fd);
    s->fd = -1;
    files_kept--;
}

/* A child that outlives the job must not keep its memory. */
static void close_files_in_child(void)
{
    for (segment *s = segments; s; s = s->next)
        close_file(s);
    drop_lock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(take_lock, drop_lock, close_files_in_child);
}

rdl_status segment_create_file(size_t bytes, int *fd)
{
    *fd = memfd_create(SEGMENT_NAME, MFD_CLOEXEC);
    if (*fd >= 0 && ftruncate(*fd, (off_t)bytes) == 0)
        return RDL_OK;
    rdl_status status = error_from_errno("cannot create %zu bytes of shared memory", bytes);
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    return status;
}

static rdl_status find_or_map(int fd, ino_t inode, size_t bytes, size_t local_bytes, segment **out)
{
    for (segment *s = segments; s; s = s->next) {
        if (s->inode == inode && s->process == getpid()) {
            s->users++;
            *out = s;
            return RDL_OK;
        }
    }
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return error_from_errno("cannot map %zu bytes of shared memory", bytes);
    (void)madvise(shared, bytes, MADV_DONTFORK);
    (void)madvise(shared, bytes, MADV_DONTDUMP); /* a core dump would fill every sparse page */
    segment *s = malloc(sizeof *s);
    size_t lines = local_bytes / CACHE_LINE + 1;
    void *local = aligned_alloc(CACHE_LINE, lines * CACHE_LINE);
    if (!s || !local) {
        free(s);
        free(local);
        (void)munmap(shared, bytes);
        return error_no_memory("a communicator");
    }
    memset(local, 0, lines * CACHE_LINE);
    *s = (segment){shared, local, bytes, segments, inode, getpid(), 1, -1};
    if (files_kept < MOST_FILES_KEPT && (s->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        files_kept++;
    *out = segments = s;
    return RDL_OK;
}

rdl_status segment_open(int fd, size_t bytes, size_t local_bytes, segment **opened)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return error_from_errno("cannot inspect the communicator's shared memory");
    if ((size_t)file.st_size != bytes)
        return error_set(RDL_MISMATCH, "rank 0 made %jd bytes of shared memory, not %zu",
                         (intmax_t)file.st_size, bytes);
    take_lock();
    rdl_status status = find_or_map(fd, file.st_ino, bytes, local_bytes, opened);
    drop_lock();
    return status;
}

void segment_retain(segment *s)
{
    take_lock();
    s->users++;
    drop_lock();
}

void segment_release(segment *s)
{
    take_lock();
    bool last = --s->users == 0;
    for (segment **at = &segments; last && *at; at = &(*at)->next) {
        if (*at == s) {
            *at = s->next;
            close_file(s);
            break;
        }
    }
    drop_lock();
    if (last) {
        (void)munmap(s->shared, s->bytes);
        free(s->local);
        free(s);
    }
}

rdl_status segment_each(rdl_status (*visit)(const segment *s, void *context), void *context)
{
    rdl_status status = RDL_OK;
    take_lock();
    for (const segment *s = segments; s && status == RDL_OK; s = s->next)
        if (s->process == getpid())
            status = visit(s, context);
    drop_lock();
    return status;
}
