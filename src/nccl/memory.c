/* ncclMemAlloc(), and the registration of buffers and windows. Roundel maps a buffer when a call
 * first uses it, so a registration is only a note that lets the later calls be checked. */
#include <search.h>
#include <stdlib.h>

#include "gpu.h"
#include "record.h"

/* The driver gives an allocation of whole granules an aligned mapping of its own. */
#define GRANULE ((size_t)2 << 20)

typedef struct allocation {
    void *address;
    rdl_buffer *buffer;
} allocation;

static void *allocations; /* a tsearch() tree of those on GPUs, under the records' lock */

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const allocation *)a)->address;
    uintptr_t right = (uintptr_t)((const allocation *)b)->address;
    return (left > right) - (left < right);
}

static bool remember(rdl_buffer *buffer)
{
    allocation *a = malloc(sizeof *a);
    if (!a)
        return false;
    *a = (allocation){rdl_buffer_address(buffer), buffer};
    records_lock();
    bool remembered = tsearch(a, &allocations, compare_addresses) != NULL;
    (void)records_unlock(ncclSuccess);
    if (!remembered)
        free(a);
    return remembered;
}

static rdl_buffer *forget(void *address)
{
    records_lock();
    allocation **node = tfind(&(allocation){address, NULL}, &allocations, compare_addresses);
    allocation *a = node ? *node : NULL;
    if (a)
        (void)tdelete(a, &allocations, compare_addresses);
    (void)records_unlock(ncclSuccess);
    rdl_buffer *buffer = a ? a->buffer : NULL;
    free(a);
    return buffer;
}

EXPORT(ncclResult_t, ncclMemAlloc, void **memory, size_t bytes)
{
    rdl_device *device = NULL;
    rdl_buffer *buffer = NULL;
    EXPECT(memory, "ncclMemAlloc: the place for the address is NULL");
    *memory = NULL;
    EXPECT(bytes <= SIZE_MAX - GRANULE, "ncclMemAlloc: %zu bytes are too many", bytes);
    if (bytes == 0)
        return ncclSuccess;
    PASS_ON(gpu_current(&device));
    if (!device)
        return result_of(rdl_alloc(bytes, memory));
    if (rdl_buffer_create(device, (bytes + GRANULE - 1) / GRANULE * GRANULE, &buffer) != RDL_OK)
        return report_failure(RDL_DEVICE_ERROR);
    if (!remember(buffer)) {
        (void)rdl_buffer_destroy(buffer);
        return report(ncclSystemError, "out of memory for a note of the allocation");
    }
    *memory = rdl_buffer_address(buffer);
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclMemFree, void *memory)
{
    rdl_buffer *buffer = forget(memory);
    if (buffer)
        return result_of(rdl_buffer_destroy(buffer));
    EXPECT(!memory || rdl_free(memory) == RDL_OK, "%p did not come from ncclMemAlloc, or was freed",
           memory);
    return ncclSuccess;
}

static ncclResult_t enrol(ncclComm_t handle, void *buffer, size_t bytes, void **token)
{
    record *r = NULL;
    EXPECT(token, "the place for the registration is NULL");
    *token = NULL;
    PASS_ON(record_find(handle, &r));
    if (bytes == 0)
        return ncclSuccess;
    EXPECT(buffer, "the buffer to register is NULL");
    registration *added = malloc(sizeof *added);
    if (!added)
        return report(ncclSystemError, "out of memory for a registration");
    *added = (registration){r->registrations, buffer};
    *token = r->registrations = added;
    return ncclSuccess;
}

static ncclResult_t find_link(ncclComm_t handle, const void *token, registration ***link)
{
    record *r = NULL;
    PASS_ON(record_find(handle, &r));
    for (*link = &r->registrations; **link != token; *link = &(**link)->next)
        if (!**link)
            return report(ncclInvalidUsage, "%p is not registered with this communicator", token);
    return ncclSuccess;
}

static ncclResult_t strike_out(ncclComm_t handle, void *token)
{
    registration **link = NULL;
    PASS_ON(find_link(handle, token, &link));
    if (token) {
        *link = (*link)->next;
        free(token);
    }
    return ncclSuccess;
}

EXPORT(ncclResult_t, ncclCommRegister, ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    records_lock();
    return records_unlock(enrol(comm, buffer, bytes, handle));
}

EXPORT(ncclResult_t, ncclCommDeregister, ncclComm_t comm, void *handle)
{
    records_lock();
    return records_unlock(strike_out(comm, handle));
}

EXPORT(ncclResult_t, ncclCommWindowRegister, ncclComm_t comm, void *buffer, size_t bytes,
       ncclWindow_t *window, int flags)
{
    void *token = NULL;
    (void)flags;
    EXPECT(window, "the place for the window is NULL");
    ncclResult_t result = pncclCommRegister(comm, buffer, bytes, &token);
    *window = token;
    return result;
}

EXPORT(ncclResult_t, ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t window)
{
    return pncclCommDeregister(comm, window);
}

EXPORT(ncclResult_t, ncclWinGetUserPtr, ncclComm_t comm, ncclWindow_t window, void **buffer)
{
    registration **link = NULL;
    EXPECT(window && buffer, "ncclWinGetUserPtr: `%s` is NULL", window ? "buffer" : "window");
    records_lock();
    ncclResult_t result = find_link(comm, window, &link);
    *buffer = result == ncclSuccess ? (*link)->buffer : NULL;
    return records_unlock(result);
}
