/* The heap and mappings. A killed process frees nothing, so all of it is freed between runs. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "file.h"

#define REGION_BYTES ((size_t)512 << 20)

enum {
    MOST_REGIONS = 512,
    MOST_BYTES_TO_CLEAR = 1 << 20, /* beyond this, it is cheaper to fault the used pages in again */
    JUNK = 0xa5,
    MOST_JUNK = 1024
};

/* Stands before each allocation. */
typedef struct block {
    struct block *previous;
    struct block *next;
    char *start;
    size_t bytes;
} block;

/* A file's pages, or an anonymous mapping's. Every process maps it at the same address. */
typedef struct region {
    char *base;
    size_t bytes;
} region;

typedef struct memory_file {
    file file;
    region *region;
} memory_file;

static const file_kind memory_kind = {0};
static block blocks = {&blocks, &blocks, NULL, 0};
static region regions[MOST_REGIONS];
static int region_count;

static size_t junk_bytes(size_t bytes)
{
    return bytes < MOST_JUNK ? bytes : MOST_JUNK;
}

void *simulated_aligned_alloc(size_t alignment, size_t bytes)
{
    size_t padding = alignment > _Alignof(max_align_t) ? alignment - _Alignof(max_align_t) : 0;
    char *start = malloc(sizeof(block) + padding + bytes);
    if (!start)
        kernel_fail("the simulation is out of memory");
    char *memory = start + sizeof(block);
    memory += -(uintptr_t)memory % alignment;
    block *b = (block *)memory - 1;
    *b = (block){&blocks, blocks.next, start, bytes};
    blocks.next = b->next->previous = b;
    return memset(memory, JUNK, junk_bytes(bytes));
}

void *simulated_malloc(size_t bytes)
{
    return simulated_aligned_alloc(_Alignof(max_align_t), bytes);
}

void *kernel_allocate(size_t bytes)
{
    return memset(simulated_malloc(bytes), 0, bytes);
}

void *simulated_calloc(size_t count, size_t size)
{
    return kernel_allocate(count * size);
}

void simulated_free(void *memory)
{
    if (!memory)
        return;
    block *b = (block *)memory - 1;
    b->previous->next = b->next;
    b->next->previous = b->previous;
    explicit_bzero(memory, junk_bytes(b->bytes));
    free(b->start);
}

void *simulated_realloc(void *old, size_t bytes)
{
    size_t had = old ? ((block *)old - 1)->bytes : 0;
    void *memory = simulated_malloc(bytes);
    if (old)
        memcpy(memory, old, had < bytes ? had : bytes);
    simulated_free(old);
    return memory;
}

char *simulated_strdup(const char *text)
{
    return memcpy(simulated_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

void memory_reset(void)
{
    for (block *b = blocks.next, *next = NULL; b != &blocks; b = next) {
        next = b->next;
        free(b->start);
    }
    blocks.previous = blocks.next = &blocks;
    for (region *r = regions; r < regions + region_count; r++) {
        if (r->bytes <= MOST_BYTES_TO_CLEAR)
            memset(r->base, 0, r->bytes);
        else
            (void)madvise(r->base, r->bytes, MADV_DONTNEED);
        r->bytes = 0;
    }
    region_count = 0;
}

static region *take_region(void)
{
    if (region_count == MOST_REGIONS)
        kernel_fail("the simulation has run out of mappings");
    region *r = &regions[region_count];
    if (!r->base) {
        void *base = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base == MAP_FAILED)
            kernel_fail("the simulation is out of address space");
        (void)madvise(base, REGION_BYTES, MADV_NOHUGEPAGE);
        r->base = base;
    }
    region_count++;
    return r;
}

static void grow(region *r, size_t bytes)
{
    if (bytes < r->bytes || bytes > REGION_BYTES)
        kernel_fail("a mapping that goes from %zu to %zu bytes is not simulated", r->bytes, bytes);
    r->bytes = bytes;
}

static region *region_at(int fd)
{
    return ((memory_file *)file_at(fd, &memory_kind))->region;
}

int simulated_memfd_create(void)
{
    KERNEL_ENTER();
    memory_file *m = file_create(&memory_kind, sizeof *m);
    m->region = take_region();
    return file_install(&m->file);
}

int simulated_ftruncate(int fd, off_t bytes)
{
    grow(region_at(fd), (size_t)bytes);
    return 0;
}

/* The library only punches holes. */
int simulated_fallocate(int fd, int mode, off_t offset, off_t bytes)
{
    (void)mode;
    memset(region_at(fd)->base + offset, 0, (size_t)bytes);
    return 0;
}

int simulated_fstat(int fd, struct stat *about)
{
    const region *r = region_at(fd);
    *about = (struct stat){.st_ino = (ino_t)(r - regions) + 1, .st_size = (off_t)r->bytes};
    return 0;
}

void *simulated_mmap(void *wish, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    (void)wish, (void)protection;
    KERNEL_ENTER();
    if (!(flags & MAP_ANONYMOUS))
        return region_at(fd)->base + offset;
    region *r = take_region();
    grow(r, bytes);
    return r->base;
}

void *simulated_mremap(void *base, ...)
{
    return base;
}

int simulated_munmap(void)
{
    KERNEL_ENTER();
    return 0;
}

int simulated_madvise(void)
{
    return 0;
}
