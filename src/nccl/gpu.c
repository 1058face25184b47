#include "gpu.h"

#include <dlfcn.h>
#include <string.h>

/* Returns whether the thread has a context. It has none if nobody has loaded the driver. */
static bool ask_the_driver(int *ordinal)
{
    void *driver = NULL;
    for (const char *const *name = gpu_vendor.drivers; *name && !driver; name++)
        driver = dlopen(*name, RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return false;
    void *symbol = dlsym(driver, gpu_vendor.get_device);
    int (*get_device)(int *) = NULL;
    memcpy(&get_device, &symbol, sizeof symbol);
    bool answered = get_device && get_device(ordinal) == 0;
    (void)dlclose(driver);
    return answered;
}

/* A thread with a context will pass device pointers, so a GPU that Roundel cannot use is an error
 * and no reason to work on the host. Without a context, the current device is the first. */
ncclResult_t gpu_current(rdl_device **device)
{
    int ordinal = 0;
    bool has_context = ask_the_driver(&ordinal);
    *device = NULL;
    if (!has_context && rdl_device_count(gpu_vendor.kind) == 0)
        return ncclSuccess;
    return result_of(rdl_device_get(gpu_vendor.kind, has_context ? ordinal : 0, device));
}
