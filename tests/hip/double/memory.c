/* The test double's memory. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "double.h"

typedef enum origin {
    ALLOCATED,
    POOLED,
    IMPORTED,
    PINNED
} origin;

typedef struct range {
    struct range *next;
    origin origin;
    char *base;
    char *on_gpu; /* differs from `base` where pinned memory can be mapped twice */
    size_t bytes;
    int ordinal;
    uint32_t id;
} range;

/* The cpu device's handle, and the size that an importer must know. */
typedef struct exported {
    char inner[sizeof(hip_handle) - sizeof(size_t)];
    size_t bytes;
} exported;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static range *ranges;

static int add(origin from, void *base, void *on_gpu, size_t bytes)
{
    static uint32_t ids;
    range *r = base ? malloc(sizeof *r) : NULL;
    if (!r)
        return double_result(HIP_OUT_OF_MEMORY);
    pthread_mutex_lock(&lock);
    *r = (range){ranges, from, base, on_gpu, bytes, double_device()->info.ordinal, ++ids};
    ranges = r;
    pthread_mutex_unlock(&lock);
    return HIP_OK;
}

static bool holds(const char *base, size_t bytes, const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)base < bytes;
}

/* Has no `base` if there is none. */
static range look_up(const void *pointer, bool removes)
{
    pthread_mutex_lock(&lock);
    range **link = &ranges;
    while (*link && !holds((*link)->base, (*link)->bytes, pointer) &&
           !holds((*link)->on_gpu, (*link)->bytes, pointer))
        link = &(*link)->next;
    range found = *link ? **link : (range){.ordinal = -2};
    if (*link && removes) {
        free(*link);
        *link = found.next;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static size_t offset_in(range r, const char *pointer)
{
    return (size_t)(pointer - (holds(r.base, r.bytes, pointer) ? r.base : r.on_gpu));
}

bool double_knows(const void *pointer)
{
    return look_up(pointer, false).base != NULL;
}

int hipMalloc(void **memory, size_t bytes)
{
    if (ON_CPU(alloc, bytes, memory) != HIP_OK)
        return double_result(HIP_OUT_OF_MEMORY);
    return add(ALLOCATED, *memory, *memory, bytes);
}

int hipExtMallocWithFlags(void **memory, size_t bytes, unsigned flags)
{
    return flags == HIP_FINE_GRAINED ? hipMalloc(memory, bytes) : double_result(HIP_INVALID_VALUE);
}

int hipFree(void *memory)
{
    (void)look_up(memory, true);
    return ON_CPU(free, memory);
}

int hipMallocAsync(void **memory, size_t bytes, void *stream)
{
    (void)stream;
    *memory = malloc(bytes);
    return add(POOLED, *memory, *memory, bytes);
}

int hipFreeAsync(void *memory, void *stream)
{
    int result = hipStreamSynchronize(stream);
    free(look_up(memory, true).base);
    return result;
}

int hipHostRegister(void *memory, size_t bytes, unsigned flags)
{
    if (!(flags & HIP_PIN_MAPPED) || double_knows(memory))
        return double_result(HIP_INVALID_VALUE);
    void *twin = mremap(memory, 0, bytes, MREMAP_MAYMOVE);
    return add(PINNED, memory, twin == MAP_FAILED ? memory : twin, bytes);
}

int hipHostUnregister(void *memory)
{
    range r = look_up(memory, true);
    if (r.origin != PINNED || r.base != memory)
        return double_result(HIP_INVALID_VALUE);
    if (r.on_gpu != r.base)
        munmap(r.on_gpu, r.bytes);
    return HIP_OK;
}

int hipMemAllocHost(void **memory, size_t bytes)
{
    *memory = malloc(bytes);
    return add(PINNED, *memory, *memory, bytes);
}

int hipHostFree(void *memory)
{
    free(look_up(memory, true).base);
    return HIP_OK;
}

int hipHostGetDevicePointer(void **mapped, void *memory, unsigned flags)
{
    range r = look_up(memory, false);
    if (r.origin != PINNED || flags)
        return double_result(HIP_INVALID_VALUE);
    *mapped = r.on_gpu + offset_in(r, memory);
    return HIP_OK;
}

int hipDrvPointerGetAttributes(unsigned count, int *questions, void **answers, void *pointer)
{
    if (!pointer)
        return double_result(HIP_INVALID_VALUE);
    range r = look_up(pointer, false);
    for (unsigned i = 0; i < count; i++) {
        if (questions[i] == HIP_ASK_HOST_POINTER)
            *(void **)answers[i] = r.origin == PINNED ? r.base + offset_in(r, pointer) : NULL;
        else if (questions[i] == HIP_ASK_MANAGED)
            *(bool *)answers[i] = false;
        else if (questions[i] == HIP_ASK_BUFFER_ID)
            memcpy(answers[i], &r.id, sizeof r.id);
        else if (questions[i] == HIP_ASK_ORDINAL)
            *(int *)answers[i] = r.ordinal;
    }
    return HIP_OK;
}

int hipMemGetAddressRange(void **base, size_t *bytes, void *pointer)
{
    range r = look_up(pointer, false);
    *base = r.base;
    *bytes = r.bytes;
    return r.base ? HIP_OK : double_result(HIP_NOT_FOUND);
}

int hipIpcGetMemHandle(hip_handle *handle, void *base)
{
    range r = look_up(base, false);
    if (r.base != base || r.origin != ALLOCATED)
        return double_result(HIP_INVALID_VALUE);
    int result = ON_CPU(export_memory, (uintptr_t)base, (device_handle *)handle);
    memcpy(handle->bytes + offsetof(exported, bytes), &r.bytes, sizeof r.bytes);
    return result;
}

int hipIpcOpenMemHandle(void **base, hip_handle handle, unsigned flags)
{
    exported theirs;
    uint64_t address = 0;
    memcpy(&theirs, &handle, sizeof theirs);
    if (flags != HIP_OPEN_LAZILY || ON_CPU(open_memory, (device_handle *)&handle, &address))
        return double_result(HIP_INVALID_VALUE);
    *base = (void *)address;
    return add(IMPORTED, *base, *base, theirs.bytes);
}

int hipIpcCloseMemHandle(void *base)
{
    (void)look_up(base, true);
    return ON_CPU(close_memory, (uintptr_t)base);
}

/* With pageable memory, the caller waits for the stream. */
int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    if (kind != HIP_COPY_ANY)
        return double_result(HIP_INVALID_VALUE);
    int result = ON_CPU(copy, (uintptr_t)to, (uintptr_t)from, bytes, stream);
    return result != HIP_OK || (double_knows(to) && double_knows(from))
               ? result
               : hipStreamSynchronize(stream);
}

/* It counts this process's memory only. */
int hipMemGetInfo(size_t *available, size_t *total)
{
    *available = *total = double_device()->info.memory_bytes;
    pthread_mutex_lock(&lock);
    for (const range *r = ranges; r; r = r->next)
        *available -= r->origin == ALLOCATED || r->origin == POOLED ? r->bytes : 0;
    pthread_mutex_unlock(&lock);
    return HIP_OK;
}
