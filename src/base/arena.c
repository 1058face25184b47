#include "base/arena.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/error.h"

/* The offset of a block inherited across fork(): still mapped, but in the parent's file. */
#define INHERITED UINT64_MAX

typedef struct hole {
    uint64_t offset;
    uint64_t bytes;
} hole;

static struct {
    pthread_rwlock_t lock;
    int fd;
    uint64_t file_bytes;
    uint64_t next_id;
    arena_block *blocks; /* by address */
    _Atomic size_t block_count;
    hole *holes; /* by offset, never adjacent */
    size_t hole_count;
    size_t capacity; /* of both tables; above block_count, so that freeing never allocates */
} arena = {.lock = PTHREAD_RWLOCK_INITIALIZER, .fd = -1, .next_id = 1};

static void before_fork(void)
{
    (void)pthread_rwlock_wrlock(&arena.lock);
}

static void after_fork_in_parent(void)
{
    (void)pthread_rwlock_unlock(&arena.lock);
}

static void after_fork_in_child(void)
{
    if (arena.fd >= 0)
        (void)close(arena.fd);
    arena.fd = -1;
    arena.file_bytes = 0;
    arena.hole_count = 0;
    for (size_t i = 0; i < arena.block_count; i++)
        arena.blocks[i].offset = INHERITED;
    (void)pthread_rwlock_unlock(&arena.lock);
    (void)pthread_rwlock_init(&arena.lock, NULL); /* its owner was a thread of the parent */
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static size_t whole_pages(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return bytes == 0 ? page : (bytes + page - 1) / page * page;
}

static rdl_status open_file(void)
{
    if (arena.fd < 0)
        arena.fd = memfd_create("roundel-arena", MFD_CLOEXEC);
    return arena.fd < 0 ? error_from_errno("cannot create shared memory") : RDL_OK;
}

rdl_status arena_file(int *fd)
{
    (void)pthread_rwlock_wrlock(&arena.lock);
    rdl_status status = open_file();
    *fd = arena.fd;
    (void)pthread_rwlock_unlock(&arena.lock);
    return status;
}

static rdl_status make_room(void)
{
    if (arena.block_count + 2 <= arena.capacity)
        return RDL_OK;
    size_t capacity = arena.capacity ? 2 * arena.capacity : 64;
    arena_block *blocks = realloc(arena.blocks, capacity * sizeof *blocks);
    if (blocks)
        arena.blocks = blocks;
    hole *holes = blocks ? realloc(arena.holes, capacity * sizeof *holes) : NULL;
    if (holes)
        arena.holes = holes;
    if (!holes)
        return error_no_memory("the table of allocations");
    arena.capacity = capacity;
    return RDL_OK;
}

static void drop_hole(size_t at)
{
    arena.hole_count--;
    memmove(&arena.holes[at], &arena.holes[at + 1], (arena.hole_count - at) * sizeof(hole));
}

static rdl_status take_range(uint64_t bytes, uint64_t *offset)
{
    for (size_t i = 0; i < arena.hole_count; i++) {
        hole *h = &arena.holes[i];
        if (h->bytes < bytes)
            continue;
        *offset = h->offset;
        h->offset += bytes;
        h->bytes -= bytes;
        if (h->bytes == 0)
            drop_hole(i);
        return RDL_OK;
    }
    if (ftruncate(arena.fd, (off_t)(arena.file_bytes + bytes)) != 0)
        return error_from_errno("cannot grow shared memory by %ju bytes", (uintmax_t)bytes);
    *offset = arena.file_bytes;
    arena.file_bytes += bytes;
    return RDL_OK;
}

static void give_range(uint64_t offset, uint64_t bytes)
{
    (void)fallocate(arena.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                    (off_t)bytes);
    size_t at = 0;
    while (at < arena.hole_count && arena.holes[at].offset < offset)
        at++;
    if (at < arena.hole_count && arena.holes[at].offset == offset + bytes) {
        bytes += arena.holes[at].bytes;
        drop_hole(at);
    }
    if (at > 0 && arena.holes[at - 1].offset + arena.holes[at - 1].bytes == offset) {
        arena.holes[at - 1].bytes += bytes;
        return;
    }
    memmove(&arena.holes[at + 1], &arena.holes[at], (arena.hole_count - at) * sizeof(hole));
    arena.holes[at] = (hole){offset, bytes};
    arena.hole_count++;
}

/* The number of blocks that start at or below `address`. */
static size_t blocks_up_to(const void *address)
{
    size_t low = 0;
    size_t high = arena.block_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)arena.blocks[middle].base <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static rdl_status add_block(size_t bytes, int tag, void **memory)
{
    size_t mapped = whole_pages(bytes);
    uint64_t offset = 0;
    TRY(open_file());
    TRY(make_room());
    TRY(take_range(mapped, &offset));
    char *base = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, arena.fd, (off_t)offset);
    if (base == MAP_FAILED) {
        rdl_status status = error_from_errno("cannot map %zu bytes of shared memory", bytes);
        give_range(offset, mapped);
        return status;
    }
    (void)madvise(base, mapped, MADV_HUGEPAGE);
    size_t at = blocks_up_to(base);
    memmove(&arena.blocks[at + 1], &arena.blocks[at],
            (arena.block_count - at) * sizeof(arena_block));
    arena.blocks[at] = (arena_block){base, bytes, offset, arena.next_id++, tag};
    arena.block_count++;
    *memory = base;
    return RDL_OK;
}

rdl_status arena_alloc(size_t bytes, int tag, void **memory)
{
    /* The kernel accounts for a memfd only when it is touched, and then by killing something. */
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return error_from_errno("cannot read the size of memory");
    if (bytes / machine.mem_unit > machine.totalram + machine.totalswap)
        return error_set(RDL_OUT_OF_MEMORY, "%zu bytes are more than this machine has", bytes);
    (void)pthread_rwlock_wrlock(&arena.lock);
    rdl_status status = add_block(bytes, tag, memory);
    (void)pthread_rwlock_unlock(&arena.lock);
    return status;
}

static rdl_status remove_block(void *memory)
{
    size_t after = blocks_up_to(memory);
    REQUIRE(after > 0 && arena.blocks[after - 1].base == memory,
            "%p was not allocated by Roundel, or is freed already", memory);
    arena_block block = arena.blocks[after - 1];
    memmove(&arena.blocks[after - 1], &arena.blocks[after],
            (arena.block_count - after) * sizeof(arena_block));
    arena.block_count--;
    (void)munmap(block.base, whole_pages(block.bytes));
    if (block.offset != INHERITED)
        give_range(block.offset, whole_pages(block.bytes));
    return RDL_OK;
}

rdl_status arena_free(void *memory)
{
    (void)pthread_rwlock_wrlock(&arena.lock);
    rdl_status status = remove_block(memory);
    (void)pthread_rwlock_unlock(&arena.lock);
    return status;
}

bool arena_find(const void *address, arena_block *block)
{
    /* Relaxed: whoever holds a pointer into a block is already ordered after its allocation. */
    if (atomic_load_explicit(&arena.block_count, memory_order_relaxed) == 0)
        return false;
    (void)pthread_rwlock_rdlock(&arena.lock);
    size_t after = blocks_up_to(address);
    if (after > 0)
        *block = arena.blocks[after - 1];
    (void)pthread_rwlock_unlock(&arena.lock);
    return after > 0 && block->offset != INHERITED &&
           (uintptr_t)address - (uintptr_t)block->base < block->bytes;
}

rdl_status arena_view_open(arena_view *view, int fd)
{
    size_t bytes = whole_pages(1);
    void *base = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return error_from_errno("cannot map a peer's shared memory");
    *view = (arena_view){base, bytes};
    return RDL_OK;
}

rdl_status arena_view_extend(arena_view *view, size_t bytes)
{
    if (bytes <= view->bytes)
        return RDL_OK;
    bytes = whole_pages(bytes > 2 * view->bytes ? bytes : 2 * view->bytes);
    void *base = mremap((void *)view->base, view->bytes, bytes, MREMAP_MAYMOVE);
    if (base == MAP_FAILED)
        return error_from_errno("cannot map %zu bytes of a peer's shared memory", bytes);
    *view = (arena_view){base, bytes};
    return RDL_OK;
}

void arena_view_close(arena_view *view)
{
    if (view->base)
        (void)munmap((void *)view->base, view->bytes);
    view->base = NULL;
}

rdl_status rdl_alloc(size_t bytes, void **memory)
{
    REQUIRE(memory, "rdl_alloc: `memory` is NULL");
    return arena_alloc(bytes, ARENA_HOST, memory);
}

rdl_status rdl_free(void *memory)
{
    return memory ? arena_free(memory) : RDL_OK;
}
