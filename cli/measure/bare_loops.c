#include "measure/bare_loops.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fail.h"

enum {
    INLINE_FLOATS = 14,
    CHUNK_FLOATS = 32768,
    /* A rank writes chunk k after it has read the other's k - 2. The other had by then finished
     * with chunk k - 4, so four slots need no acknowledgements. */
    SLOTS = 4,
    SOCKET_CHUNK_BYTES = 256 << 10
};

/* A small call's data shares the cache line of its flag. */
typedef struct slot {
    _Alignas(128) _Atomic uint64_t chunk_number;
    float few[INLINE_FLOATS];
    _Alignas(128) float many[CHUNK_FLOATS];
} slot;

typedef void add_function(float *sum, const float *left, const float *right, size_t count);

struct bare_pair {
    slot *shared, *own, *other;
    uint64_t written, read; /* chunks */
    add_function *add;
    bool crowded;
    int socket;
};

#define DEFINE_ADD(name, lanes, attributes)                                                        \
    attributes static void name(float *sum, const float *left, const float *right, size_t count)   \
    {                                                                                              \
        typedef float vector __attribute__((vector_size(4 * (lanes)), aligned(4), may_alias));     \
        size_t i = 0;                                                                              \
        for (; i + (lanes) <= count; i += (lanes))                                                 \
            *(vector *)(sum + i) = *(const vector *)(left + i) + *(const vector *)(right + i);     \
        for (; i < count; i++)                                                                     \
            sum[i] = left[i] + right[i];                                                           \
    }

DEFINE_ADD(add_by_4, 4, )
#if defined(__x86_64__)
DEFINE_ADD(add_by_8, 8, __attribute__((target("avx"))))
DEFINE_ADD(add_by_16, 16, __attribute__((target("avx512f"))))
#endif

static add_function *widest_add(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        return add_by_16;
    if (__builtin_cpu_supports("avx"))
        return add_by_8;
#endif
    return add_by_4;
}

static int need(int result, const char *action)
{
    if (result < 0)
        fail("the bare loop cannot %s: %s", action, strerror(errno));
    return result;
}

static int connect_over_loopback(team *two)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int end = need(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
    if (two->index == 0) {
        need(bind(end, address, length), "bind");
        need(listen(end, 1), "listen");
        need(getsockname(end, address, &length), "find its port");
    }
    team_broadcast(two, &place, sizeof place);
    if (two->index == 0) {
        int listener = end;
        end = need(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
        close(listener);
    } else {
        need(connect(end, address, length), "connect");
    }
    need(setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "set TCP_NODELAY");
    return end;
}

bare_pair *bare_pair_create(team *two, bool with_socket)
{
    bare_pair *pair = allocate(1, sizeof *pair);
    slot *shared = team_share_memory(two, sizeof(slot[2][SLOTS]));
    *pair = (bare_pair){.shared = shared,
                        .own = shared + two->index * SLOTS,
                        .other = shared + (1 - two->index) * SLOTS,
                        .add = widest_add(),
                        .crowded = two->cpus < 2,
                        .socket = with_socket ? connect_over_loopback(two) : -1};
    return pair;
}

void bare_pair_destroy(bare_pair *pair)
{
    if (pair->socket >= 0)
        close(pair->socket);
    munmap(pair->shared, sizeof(slot[2][SLOTS]));
    free(pair);
}

static size_t at_most(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

static void write_chunk(bare_pair *pair, const float *own, size_t count)
{
    slot *next = &pair->own[++pair->written % SLOTS];
    memcpy(count <= INLINE_FLOATS ? next->few : next->many, own, count * sizeof *own);
    /* Release and acquire hand over the chunk. */
    atomic_store_explicit(&next->chunk_number, pair->written, memory_order_release);
}

static void add_chunk(bare_pair *pair, const float *own, float *sum, size_t count)
{
    slot *next = &pair->other[++pair->read % SLOTS];
    while (atomic_load_explicit(&next->chunk_number, memory_order_acquire) != pair->read)
        if (pair->crowded)
            sched_yield();
    pair->add(sum, own, count <= INLINE_FLOATS ? next->few : next->many, count);
}

/* Each rank stays a chunk ahead with its writing, so that neither waits for the other. */
void bare_sum_in_memory(bare_pair *pair, const float *own, float *sum, size_t count)
{
    write_chunk(pair, own, at_most(count, CHUNK_FLOATS));
    for (size_t at = 0; at < count; at += CHUNK_FLOATS) {
        size_t ahead = at + CHUNK_FLOATS;
        if (ahead < count)
            write_chunk(pair, own + ahead, at_most(count - ahead, CHUNK_FLOATS));
        add_chunk(pair, own + at, sum + at, at_most(count - at, CHUNK_FLOATS));
    }
}

static size_t bytes_moved(ssize_t result)
{
    if (result == 0)
        fail("the bare loop's peer has gone");
    return result < 0 && errno == EAGAIN ? 0 : (size_t)need((int)result, "use its socket");
}

/* The other's floats land in `sum`, and ours are added at once. Sending stays only a little ahead
 * of receiving, so that all of them are still in the cache. */
void bare_sum_on_socket(bare_pair *pair, const float *own, float *sum, size_t count)
{
    size_t bytes = count * sizeof *own;
    for (size_t sent = 0, received = 0; sent < bytes || received < bytes;) {
        size_t added = received / sizeof *own;
        if (sent < bytes && sent <= received + SOCKET_CHUNK_BYTES)
            sent += bytes_moved(send(pair->socket, (const char *)own + sent,
                                     at_most(bytes - sent, SOCKET_CHUNK_BYTES),
                                     MSG_DONTWAIT | MSG_NOSIGNAL));
        if (received < bytes)
            received +=
                bytes_moved(recv(pair->socket, (char *)sum + received,
                                 at_most(bytes - received, SOCKET_CHUNK_BYTES), MSG_DONTWAIT));
        pair->add(sum + added, sum + added, own + added, received / sizeof *own - added);
        if (pair->crowded)
            sched_yield();
    }
}
