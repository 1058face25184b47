/* The cpu device's memory: arena blocks tagged with the ordinal. Any other host memory plays the
 * part of a GPU's pool memory, which kernels reach but other processes cannot map. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "device/cpu/cpu.h"

typedef struct exported_block {
    int pid;
    int fd;
    uint64_t offset;
    uint64_t bytes;
} exported_block;

_Static_assert(sizeof(exported_block) <= sizeof(device_handle), "a handle holds a block");

/* Another process's block. It is listed because munmap() needs its size. */
typedef struct mapping {
    struct mapping *next;
    void *base;
    size_t bytes;
} mapping;

static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *mappings;

static void lock_mappings(void)
{
    (void)pthread_mutex_lock(&mappings_lock);
}

static void unlock_mappings(void)
{
    (void)pthread_mutex_unlock(&mappings_lock);
}

__attribute__((constructor)) static void guard_mappings_across_forks(void)
{
    (void)pthread_atfork(lock_mappings, unlock_mappings, unlock_mappings);
}

rdl_status cpu_alloc(rdl_device *device, size_t bytes, void **memory)
{
    return arena_alloc(bytes, device->info.ordinal, memory);
}

/* Waits as a GPU's driver does, so that a program may free what its streams still use. */
rdl_status cpu_free(rdl_device *device, void *memory)
{
    if (!memory)
        return RDL_OK;
    cpu_drain(device);
    return arena_free(memory);
}

rdl_status cpu_pin(rdl_device *device, void *memory, size_t bytes, uint64_t *address)
{
    (void)device;
    (void)bytes;
    *address = (uintptr_t)memory;
    return RDL_OK;
}

/* Waits as cpu_free() does. After a failure, no event may mark the end of the memory's use. */
rdl_status cpu_unpin(rdl_device *device, void *memory)
{
    (void)memory;
    cpu_drain(device);
    return RDL_OK;
}

void cpu_describe(rdl_device *device, const void *pointer, device_pointer *description)
{
    *description = (device_pointer){.kind = DEVICE_MEMORY_OWN, .address = (uintptr_t)pointer};
    arena_block block;
    if (!arena_find(pointer, &block))
        return;
    bool own = block.tag == device->info.ordinal || block.tag == ARENA_HOST;
    description->kind = own ? DEVICE_MEMORY_OWN : DEVICE_MEMORY_FOREIGN;
    description->exportable = own;
    description->base = (uintptr_t)block.base;
    description->bytes = block.bytes;
    description->id = block.id;
}

rdl_status cpu_export_memory(rdl_device *device, uint64_t base, device_handle *handle)
{
    (void)device;
    arena_block block;
    REQUIRE(arena_find((void *)base, &block) && (uintptr_t)block.base == base,
            "cannot export %p: no allocation of the cpu device starts there", (void *)base);
    exported_block exported = {.pid = getpid(), .offset = block.offset, .bytes = block.bytes};
    TRY(arena_file(&exported.fd));
    *handle = (device_handle){0};
    memcpy(handle->bytes, &exported, sizeof exported);
    return RDL_OK;
}

static rdl_status map_block(const exported_block *block, void **base)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", block->pid, block->fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open a peer's device memory at %s", path);
    *base = mmap(NULL, block->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)block->offset);
    rdl_status status =
        *base == MAP_FAILED ? error_from_errno("cannot map a peer's device memory") : RDL_OK;
    (void)close(fd);
    return status;
}

rdl_status cpu_open_memory(rdl_device *device, const device_handle *handle, uint64_t *base)
{
    (void)device;
    exported_block block;
    memcpy(&block, handle->bytes, sizeof block);
    mapping *m = malloc(sizeof *m);
    if (!m)
        return error_no_memory("a mapping");
    m->bytes = block.bytes;
    rdl_status status = map_block(&block, &m->base);
    if (status != RDL_OK) {
        free(m);
        return status;
    }
    *base = (uintptr_t)m->base;
    lock_mappings();
    m->next = mappings;
    mappings = m;
    unlock_mappings();
    return RDL_OK;
}

void cpu_see_mappings(void)
{
    lock_mappings();
    unlock_mappings();
}

rdl_status cpu_close_memory(rdl_device *device, uint64_t base)
{
    cpu_drain(device);
    lock_mappings();
    mapping **link = &mappings;
    while (*link && (uintptr_t)(*link)->base != base)
        link = &(*link)->next;
    mapping *m = *link;
    if (m)
        *link = m->next;
    unlock_mappings();
    REQUIRE(m, "cannot close %p: no peer's memory is mapped there", (void *)base);
    (void)munmap(m->base, m->bytes);
    free(m);
    return RDL_OK;
}
