#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "cuda_driver.h"

enum {
    UNUSED_CPU_DEVICE = 7
};

typedef struct allocation {
    struct allocation *next;
    memory_kind kind;
    void *address;
    rdl_buffer *buffer;
} allocation;

int memory_kinds(const rank *me)
{
    if (me->place == CUDA)
        return MEMORY_KIND_COUNT;
    return me->device ? MEMORY_POOL : MEMORY_BUFFER;
}

const char *memory_kind_name(memory_kind kind)
{
    static const char *const names[] = {"malloc",  "rdl_alloc", "buffer",
                                        "foreign", "pool",      "pinned"};
    return names[kind];
}

static void *checked_malloc(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    CHECK(memory);
    return memory;
}

void *allocate_as(rank *me, memory_kind kind, size_t bytes)
{
    allocation *made = checked_malloc(sizeof *made);
    *made = (allocation){.next = me->allocations, .kind = kind};
    me->allocations = made;
    if (kind == MEMORY_ORDINARY) {
        made->address = checked_malloc(bytes);
    } else if (kind == MEMORY_SHARED) {
        CHECK_OK(rdl_alloc(bytes, &made->address));
    } else if (kind == MEMORY_BUFFER || kind == MEMORY_FOREIGN) {
        rdl_device *owner = me->device;
        if (kind == MEMORY_FOREIGN)
            CHECK_OK(rdl_device_get(RDL_DEVICE_CPU, UNUSED_CPU_DEVICE, &owner));
        CHECK_OK(rdl_buffer_create(owner, bytes, &made->buffer));
        made->address = rdl_buffer_address(made->buffer);
    } else if (kind == MEMORY_POOL) {
        made->address = cuda_pool_alloc(bytes, me->stream);
    } else {
        made->address = cuda_pinned_alloc(bytes);
    }
    return made->address;
}

void release(rank *me, void *address)
{
    allocation **link = &me->allocations;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    allocation *old = *link;
    CHECK(old);
    *link = old->next;
    if (old->kind == MEMORY_ORDINARY)
        free(address);
    else if (old->kind == MEMORY_SHARED)
        CHECK_OK(rdl_free(address));
    else if (old->buffer)
        CHECK_OK(rdl_buffer_destroy(old->buffer));
    else if (old->kind == MEMORY_POOL)
        cuda_pool_free(address, me->stream);
    else
        cuda_pinned_free(address);
    free(old);
}

void release_all(rank *me)
{
    while (me->allocations)
        release(me, me->allocations->address);
}

memory_kind usual_memory(const rank *me)
{
    return me->device ? MEMORY_BUFFER : MEMORY_ORDINARY;
}

void *allocate(rank *me, size_t bytes)
{
    return allocate_as(me, usual_memory(me), bytes);
}

void *allocate_copy(rank *me, const void *from, size_t bytes)
{
    void *address = allocate(me, bytes);
    transfer(me, address, from, bytes);
    return address;
}

float *allocate_floats(rank *me, size_t count, float value)
{
    float *address = allocate(me, count * sizeof value);
    fill_floats(me, address, count, value);
    return address;
}

float *own_floats(rank *me, size_t count)
{
    return allocate_floats(me, count, (float)(me->index + 1));
}

void transfer(const rank *me, void *to, const void *from, size_t bytes)
{
    if (!me->device) {
        memcpy(to, from, bytes);
        return;
    }
    CHECK_OK(rdl_stream_copy(me->device, to, from, bytes, me->stream));
    CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
}

void fill_floats(const rank *me, float *to, size_t count, float value)
{
    float *values = checked_malloc(count * sizeof value);
    for (size_t i = 0; i < count; i++)
        values[i] = value;
    transfer(me, to, values, count * sizeof value);
    free(values);
}

void check_holds(const char *file, int line, const rank *me, const void *address,
                 const void *expected, size_t bytes)
{
    const unsigned char *wanted = expected;
    unsigned char *seen = checked_malloc(bytes);
    transfer(me, seen, address, bytes);
    for (size_t i = 0; i < bytes; i++)
        if (seen[i] != wanted[i])
            fail_at(file, line, "byte %zu of %zu is 0x%02x, not 0x%02x", i, bytes, seen[i],
                    wanted[i]);
    free(seen);
}

void check_floats(const char *file, int line, const rank *me, const float *address, size_t count,
                  float value)
{
    float *seen = checked_malloc(count * sizeof value);
    transfer(me, seen, address, count * sizeof value);
    for (size_t i = 0; i < count; i++)
        if (seen[i] != value)
            fail_at(file, line, "element %zu of %zu is %g, not %g", i, count, seen[i], value);
    free(seen);
}

void check_works(const char *file, int line, rank *me, rdl_comm *comm)
{
    enum {
        COUNT = 100
    };
    rank view = on_comm(me, comm);
    float *values = allocate_floats(me, COUNT, (float)(view.index + 1));
    check_status(file, line, "a sum", sum_floats(&view, values, COUNT), RDL_OK);
    check_status(file, line, "rdl_comm_synchronize", rdl_comm_synchronize(comm), RDL_OK);
    check_floats(file, line, me, values, COUNT, triangle(view.size));
}

rdl_unique_id agree_on_id(rank *me)
{
    rdl_unique_id id;
    CHECK_OK(rdl_unique_id_create(NULL, &id));
    void *shared = allocate_copy(me, &id, sizeof id);
    CHECK_OK(make_call(me, (call){RDL_BROADCAST, sizeof id, RDL_UINT8, .root = 1}, shared, shared));
    transfer(me, &id, shared, sizeof id);
    return id;
}

float triangle(int n)
{
    return (float)(n * (n + 1)) / 2;
}
