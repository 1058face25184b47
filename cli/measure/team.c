#include "measure/team.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fail.h"

enum {
    SPINS_BEFORE_YIELDING = 100000,
    STALL_INTERVAL = 4096
};

/* A member can be one meeting ahead of a reader but never two, hence the two values. Seats are two
 * cache lines apart, since processors fetch lines in pairs. */
typedef struct seat {
    _Alignas(128) _Atomic uint64_t meetings;
    int64_t values[2];
    cpu_set_t cpus;
} seat;

struct board {
    unsigned char notice[256];
    seat seats[];
};

typedef struct memory_address {
    pid_t owner;
    int descriptor;
    ino_t inode;
} memory_address;

static size_t board_bytes(int size)
{
    return sizeof(board) + (size_t)size * sizeof(seat);
}

static void *map_memory(size_t bytes, int descriptor)
{
    int flags = MAP_SHARED | (descriptor < 0 ? MAP_ANONYMOUS : 0);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (memory == MAP_FAILED)
        fail("cannot map shared memory: %s", strerror(errno));
    return memory;
}

board *board_create(int size)
{
    return map_memory(board_bytes(size), -1);
}

team team_join(board *shared, int index, int size)
{
    team members = {.board = shared, .index = index, .size = size};
    cpu_set_t all;
    CPU_ZERO(&all);
    sched_getaffinity(0, sizeof all, &shared->seats[index].cpus);
    team_barrier(&members);
    for (int i = 0; i < size; i++)
        CPU_OR(&all, &all, &shared->seats[i].cpus);
    members.cpus = CPU_COUNT(&all);
    return members;
}

static memory_address publish_memory(size_t bytes)
{
    struct stat file;
    int descriptor = memfd_create("roundel-bench", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)bytes) != 0 || fstat(descriptor, &file) != 0)
        fail("cannot make shared memory: %s", strerror(errno));
    return (memory_address){getpid(), descriptor, file.st_ino};
}

static int open_memory(memory_address address)
{
    char path[64];
    struct stat file;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", address.owner, address.descriptor);
    bool is_ours = stat(path, &file) == 0 && file.st_ino == address.inode;
    int descriptor = is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor < 0)
        fail("cannot reach rank 0's memory at %s: all ranks must run on one host", path);
    return descriptor;
}

team team_join_launched(int index, int size, broadcast_function *broadcast, void *context)
{
    memory_address address = index == 0 ? publish_memory(board_bytes(size)) : (memory_address){0};
    broadcast(&address, sizeof address, context);
    int descriptor = index == 0 ? address.descriptor : open_memory(address);
    team members = team_join(map_memory(board_bytes(size), descriptor), index, size);
    close(descriptor);
    return members;
}

static bool is_crowded(const team *members)
{
    return members->size > members->cpus;
}

/* The pause leaves the core to a sibling thread, which may be a rank that is being timed. */
static void wait_a_little(const team *members, uint64_t tries)
{
    if (!is_crowded(members) && tries < SPINS_BEFORE_YIELDING) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
        return;
    }
    sched_yield();
    if (members->on_stall && tries % STALL_INTERVAL == 0)
        members->on_stall();
}

int64_t team_value_of(const team *members, int index)
{
    return members->board->seats[index].values[members->meetings % 2];
}

int64_t team_max(team *members, int64_t value)
{
    seat *seats = members->board->seats;
    uint64_t meeting = ++members->meetings;
    seats[members->index].values[meeting % 2] = value;
    /* Release and acquire hand over the value, and all else that was written before meeting. */
    atomic_store_explicit(&seats[members->index].meetings, meeting, memory_order_release);
    for (int i = 0; i < members->size; i++) {
        uint64_t tries = 0;
        while (atomic_load_explicit(&seats[i].meetings, memory_order_acquire) < meeting)
            wait_a_little(members, ++tries);
        if (team_value_of(members, i) > value)
            value = team_value_of(members, i);
    }
    return value;
}

void team_barrier(team *members)
{
    team_max(members, 0);
}

/* Members leave a barrier some cache misses apart, which is as long as a small collective takes.
 * So those that have a CPU each agree on a moment just ahead, and watch the clock for it. */
int64_t team_start_together(team *members)
{
    int64_t start = team_max(members, now());
    if (is_crowded(members))
        return start;
    start += MICROSECOND + members->size * MICROSECOND / 4;
    while (now() < start)
        continue;
    return start;
}

void team_broadcast(team *members, void *bytes, size_t count)
{
    if (members->index == 0)
        memcpy(members->board->notice, bytes, count);
    team_barrier(members);
    memcpy(bytes, members->board->notice, count);
    team_barrier(members);
}

void *team_share_memory(team *members, size_t bytes)
{
    memory_address address = members->index == 0 ? publish_memory(bytes) : (memory_address){0};
    team_broadcast(members, &address, sizeof address);
    int descriptor = members->index == 0 ? address.descriptor : open_memory(address);
    team_barrier(members);
    void *memory = map_memory(bytes, descriptor);
    close(descriptor);
    return memory;
}
