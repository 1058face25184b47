/* Finding a vendor's functions and GPUs, and making a GPU ready once. */
#include <dlfcn.h>
#include <string.h>

#include "base/error.h"
#include "device/gpu/common.h"

const char *gpu_find_functions(void *library, const gpu_symbol *symbols, size_t count, void *table)
{
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return symbols[i].name;
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}

rdl_status gpu_activate(gpu_activation *activation, rdl_status (*prepare)(rdl_device *),
                        rdl_device *device)
{
    /* Acquire and release hand the GPU's fields to threads that skip the lock. */
    if (atomic_load_explicit(&activation->done, memory_order_acquire))
        return RDL_OK;
    (void)pthread_mutex_lock(&activation->lock);
    bool done = atomic_load_explicit(&activation->done, memory_order_relaxed);
    rdl_status status = done ? RDL_OK : prepare(device);
    atomic_store_explicit(&activation->done, status == RDL_OK, memory_order_release);
    (void)pthread_mutex_unlock(&activation->lock);
    return status;
}

rdl_device *gpu_with_uuid(const device_list *list, const unsigned char uuid[16])
{
    for (int i = 0; i < list->count; i++)
        if (memcmp(list->devices[i]->uuid, uuid, sizeof list->devices[i]->uuid) == 0)
            return list->devices[i];
    return NULL;
}

rdl_status gpu_check_access(const rdl_device *device, const rdl_device *peer, int allowed)
{
    if (allowed)
        return RDL_OK;
    return error_set(RDL_UNSUPPORTED, "the driver gives GPU %d no access to GPU %d",
                     device->info.ordinal, peer->info.ordinal);
}
