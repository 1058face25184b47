#include "holdings.h"

#include <dirent.h>
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faults.h"
#include "wrap.h"

enum {
    MOST_DESCRIPTORS = 256
};

/* What a descriptor refers to; empty if it is closed. */
typedef char target[64];

typedef struct block {
    _Atomic(void *) memory;
    _Atomic(const void *) place;
} block;

static block blocks[MOST_BLOCKS];
static _Atomic int64_t mapped_bytes;
static _Atomic int running_threads;
static _Atomic int unjoined_threads;
static target first_targets[MOST_DESCRIPTORS];

/* ---- Memory --------------------------------------------------------------------------------- */

static void *hold(void *memory, const void *where)
{
    for (block *b = blocks; b < blocks + MOST_BLOCKS; b++) {
        void *none = NULL;
        if (!b->memory && atomic_compare_exchange_strong(&b->memory, &none, memory)) {
            b->place = where;
            return memory;
        }
    }
    abort();
}

/* Returns the place that allocated it, or NULL. */
static const void *let_go(const void *memory)
{
    for (block *b = blocks; memory && b < blocks + MOST_BLOCKS; b++) {
        const void *where = b->memory == memory ? b->place : NULL;
        if (where) {
            b->memory = NULL;
            return where;
        }
    }
    return NULL;
}

#define ALLOCATE(name, ...)                                                                        \
    (FAILS(name, NEEDS_MEMORY) ? NULL : hold(REAL(name)(__VA_ARGS__), __builtin_return_address(0)))

STAND_IN(void *, malloc, size_t bytes)
{
    return ALLOCATE(malloc, bytes);
}

STAND_IN(void *, calloc, size_t count, size_t bytes)
{
    return ALLOCATE(calloc, count, bytes);
}

STAND_IN(void *, aligned_alloc, size_t alignment, size_t bytes)
{
    return ALLOCATE(aligned_alloc, alignment, bytes);
}

STAND_IN(char *, strdup, const char *text)
{
    return ALLOCATE(strdup, text);
}

STAND_IN(void *, realloc, void *memory, size_t bytes)
{
    if (FAILS(realloc, NEEDS_MEMORY))
        return NULL;
    const void *first = let_go(memory);
    return hold(REAL(realloc)(memory, bytes), first ? first : __builtin_return_address(0));
}

STAND_IN(void, free, void *memory)
{
    (void)let_go(memory);
    REAL(free)(memory);
}

uintptr_t holdings_block(size_t index)
{
    return blocks[index].memory ? (uintptr_t)blocks[index].place : 0;
}

STAND_IN(void *, mmap, void *at, size_t bytes, int access, int flags, int fd, off_t offset)
{
    void *made =
        FAILS(mmap, NEEDS_MEMORY) ? MAP_FAILED : REAL(mmap)(at, bytes, access, flags, fd, offset);
    mapped_bytes += made == MAP_FAILED ? 0 : (int64_t)bytes;
    return made;
}

STAND_IN(void *, mremap, void *at, size_t had, size_t bytes, int flags)
{
    void *made = FAILS(mremap, NEEDS_MEMORY) ? MAP_FAILED : REAL(mremap)(at, had, bytes, flags);
    mapped_bytes += made == MAP_FAILED ? 0 : (int64_t)bytes - (int64_t)had;
    return made;
}

STAND_IN(int, munmap, void *at, size_t bytes)
{
    mapped_bytes -= (int64_t)bytes;
    return REAL(munmap)(at, bytes);
}

/* ---- Threads -------------------------------------------------------------------------------- */

typedef struct errand {
    void *(*run)(void *);
    void *argument;
    bool is_victim;
} errand;

static void *run_errand(void *argument)
{
    errand e = *(errand *)argument;
    REAL(free)(argument);
    is_victim = e.is_victim;
    void *result = e.run(e.argument);
    running_threads--;
    return result;
}

STAND_IN(int, pthread_create, pthread_t *thread, const void *how, void *(*run)(void *), void *with)
{
    if (FAILS(pthread_create, NEEDS_MEMORY))
        return EAGAIN;
    errand *e = REAL(malloc)(sizeof *e);
    if (!e)
        abort();
    *e = (errand){run, with, is_victim};
    running_threads++;
    unjoined_threads++;
    if (REAL(pthread_create)(thread, how, run_errand, e) != 0)
        abort();
    return 0;
}

STAND_IN(int, pthread_join, pthread_t thread, void **result)
{
    unjoined_threads--;
    return REAL(pthread_join)(thread, result);
}

STAND_IN(int, pthread_detach, pthread_t thread)
{
    unjoined_threads--;
    return REAL(pthread_detach)(thread);
}

/* ---- The account ---------------------------------------------------------------------------- */

static void describe_end(int fd, bool own, char *text, size_t room)
{
    struct sockaddr_storage end;
    socklen_t length = sizeof end;
    char host[INET6_ADDRSTRLEN];
    char port[8];
    struct sockaddr *any = (struct sockaddr *)&end;
    size_t used = strlen(text);
    if ((own ? getsockname(fd, any, &length) : getpeername(fd, any, &length)) == 0 &&
        getnameinfo(any, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        (void)snprintf(text + used, room - used, " %s %s port %s", own ? "at" : "to", host, port);
}

/* A process keeps its arena's file for good. */
static void list_descriptors(target targets[MOST_DESCRIPTORS])
{
    DIR *links = opendir("/proc/self/fd");
    if (!links)
        abort();
    memset(targets, 0, MOST_DESCRIPTORS * sizeof *targets);
    for (const struct dirent *entry = NULL; (entry = readdir(links));) {
        target found = "";
        long fd = strtol(entry->d_name, NULL, 10);
        if (fd != dirfd(links) && fd < MOST_DESCRIPTORS &&
            readlinkat(dirfd(links), entry->d_name, found, sizeof found - 1) > 0 &&
            !strstr(found, "roundel-arena"))
            memcpy(targets[fd], found, sizeof found);
    }
    (void)closedir(links);
}

static const char *descriptor_astray(void)
{
    static target targets[MOST_DESCRIPTORS];
    static char text[256];
    list_descriptors(targets);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        bool is_left = *targets[fd] != 0;
        if (is_left == (*first_targets[fd] != 0))
            continue;
        (void)snprintf(text, sizeof text, "descriptor %d is %s: %.63s", fd,
                       is_left ? "left" : "lost", is_left ? targets[fd] : first_targets[fd]);
        describe_end(fd, true, text, sizeof text);
        describe_end(fd, false, text, sizeof text);
        return text;
    }
    return NULL;
}

void holdings_begin(void)
{
    memset(blocks, 0, sizeof blocks);
    mapped_bytes = 0;
    list_descriptors(first_targets);
}

const char *holdings_left(void)
{
    while (running_threads > 0)
        (void)usleep(200);
    if (unjoined_threads != 0)
        return "a thread was never joined";
    if (mapped_bytes != 0)
        return "a mapping is left";
    return descriptor_astray();
}
