/* Finding a vendor's functions, and making a GPU ready once. */
#include <dlfcn.h>
#include <string.h>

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
